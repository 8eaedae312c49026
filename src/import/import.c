#include "import/import.h"

#include "base/text.h"
#include "import/perf/load.h"
#include "perfdata/header.h"

static const struct input_format {
    bool (*recognises)(struct bytes start);
    bool (*load)(struct profile *profile, struct input *input, const struct load_options *options, struct error *error);
} formats[] = {
    {is_perf_data, load_perf_data},
};

static bool looks_like_text(struct bytes bytes)
{
    return !memchr(bytes.data, 0, MIN(bytes.size, 512));
}

static bool explain_unknown(const struct input *input, struct error *error)
{
    struct bytes bytes = input->files.items[0].bytes;
    if (input->damaged_compression && bytes.size < PIPE_HEADER_SIZE)
        return fail(error, "%s: its compressed data is damaged. Copy it again", input->name);
    if (bytes.size == 0)
        return fail(error, "%s: it is empty. The recorder may have failed to start: record again", input->name);
    if (bytes_start_with(bytes, "PERFFILE"))
        return fail(error, "%s: it is from a perf older than 3.3, whose format we do not read", input->name);
    const char *kind = bytes_start_with(bytes, ELFMAG) ? "a program (ELF)"
                       : looks_like_text(bytes)        ? "text"
                                                       : "of an unknown format";
    return fail(error, "%s: it is not a perf.data file: it is %s. Name the file that `perf record` wrote", input->name,
                kind);
}

bool import_profile(struct profile *profile, const char *path, const struct load_options *options, struct error *error)
{
    struct input input;
    bool loaded = input_open(&input, path, error);
    if (loaded) {
        const struct input_format *format = formats;
        while (format < formats + COUNT_OF(formats) && !format->recognises(input.files.items[0].bytes))
            format++;
        bool known = format < formats + COUNT_OF(formats);
        if (known && input.damaged_compression)
            profile_note(profile, NOTE_WARNING, "%s: its compressed data is damaged or cut short; using what unpacks",
                         input.name);
        loaded = known ? format->load(profile, &input, options, error) : explain_unknown(&input, error);
    }
    input_close(&input);
    return loaded;
}

bool import_set_unit(struct profile *profile, const struct input *input, const char *unit, struct error *error)
{
    if (profile->unit && !equal_strings(profile_text(profile, profile->unit), unit))
        return fail(
            error,
            "%s: it counts %s, and the inputs before it count %s. Pick one event with --event, or use --weight samples",
            input->name, unit, profile_text(profile, profile->unit));
    profile->unit = profile_string(profile, unit);
    return true;
}
