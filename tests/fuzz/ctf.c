#include "harness.h"

#include "formats/ctf/decoder.h"
#include "formats/ctf/salvage.h"

#include <fcntl.h>
#include <unistd.h>

// The input holds two traces, ours and perf's, which share the file as their stream.
void try_salvaging(const struct trial *trial)
{
    char *trace = format_string("%s/%s", trial->input, trial->data.size & 1 ? "ours" : "perf");
    struct ctf_salvage salvage;
    ctf_salvage_trace(&salvage, trace);
    scratch_folder_remove(&salvage.folder);
    free(trace);
}

// In place of libbabeltrace2, the bytes say what it would have found. seeds_ctf.py writes them.
static void read_description(struct cursor *bytes, struct ctf_description *description)
{
    description->stream_count = read_u8(bytes);
    for (unsigned left = read_u8(bytes); left > 0; left--) {
        struct ctf_setting setting = {.key = read_string(bytes)};
        if (read_u8(bytes))
            setting.text = read_string(bytes);
        else
            setting.number = read_uleb(bytes);
        vector_push(&description->environment, setting);
    }
    for (unsigned id = 0, count = read_u8(bytes); id < count; id++) {
        struct ctf_class class = {.id = id, .name = read_string(bytes)};
        for (unsigned left = read_u8(bytes); left > 0; left--) {
            const char *name = read_string(bytes);
            unsigned traits = read_u8(bytes);
            vector_push(&class.fields, (struct ctf_field){name, traits & 3, traits & 4, traits & 8});
        }
        vector_push(&description->classes, class);
    }
}

static void read_value(struct cursor *bytes, const struct ctf_field *field, struct ctf_value *value)
{
    enum { MOST_NUMBERS = 10000 };
    value->number = field->kind == CTF_NUMBER ? read_uleb(bytes) : 0;
    value->text = field->kind == CTF_TEXT ? read_string(bytes) : "";
    value->numbers.count = 0;
    // The last may be repeated, which makes a deep stack of a few bytes.
    for (unsigned left = field->kind == CTF_NUMBERS ? read_u8(bytes) : 0; left > 0; left--) {
        uint64_t number = read_uleb(bytes), times = left == 1 ? read_uleb(bytes) % MOST_NUMBERS : 1;
        while (times-- > 0)
            vector_push(&value->numbers, number);
    }
}

static void decode_events(struct cursor *bytes, const struct ctf_description *description, struct ctf_decoder *decoder)
{
    struct ctf_value values[UINT8_MAX] = {0};
    for (struct ctf_event event = {.values = values}; cursor_left(bytes);) {
        event.class = (uint32_t)(read_u8(bytes) % description->classes.count);
        event.cpu = (uint32_t)read_uleb(bytes);
        event.time += (uint32_t)read_uleb(bytes);
        const struct ctf_class *class = &description->classes.items[event.class];
        for (size_t i = 0; i < class->fields.count; i++)
            read_value(bytes, &class->fields.items[i], &values[i]);
        ctf_decode_event(decoder, &event);
    }
    for (size_t i = 0; i < COUNT_OF(values); i++)
        vector_free(&values[i].numbers);
}

// The input is the perf.data that they are decoded to.
void try_decoding(const struct trial *trial)
{
    struct cursor bytes = cursor_over(trial->data, false);
    struct ctf_description description = {0};
    struct ctf_findings findings = {0};
    struct ctf_decoder decoder = {.descriptor = open(trial->input, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600),
                                  .most_events = UINT64_MAX,
                                  .findings = &findings};
    struct error error;
    read_description(&bytes, &description);
    if (ctf_decode_classes(&decoder, &description, &error))
        decode_events(&bytes, &description, &decoder);
    if (ctf_decode_finish(&decoder) != 0 || close(decoder.descriptor) != 0)
        abort();
    for_each (class, &description.classes)
        vector_free(&class->fields);
    vector_free(&description.classes);
    vector_free(&description.environment);
    try_reading(trial);
}
