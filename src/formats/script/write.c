#include "formats/script/write.h"

#include "base/clock.h"

#include <inttypes.h>

struct printer {
    const struct profile *profile;
    bool lines, counts_samples;
    bool has_counts; // weights count samples, and some are not 1
    struct frame_text {
        size_t start, length; // in `frames`; 0 until it is needed
    } * frame_texts;
    text_buffer frames;
};

// Readers of this text know a module by its slash or its brackets, and some take no blanks in it.
static void add_module(text_buffer *text, const struct profile *profile, const struct module *module)
{
    const char *path = module ? profile_text(profile, module->key.path) : "";
    if (!*path || !module->is_runtime || *path == '[') {
        text_add_printable(text, *path ? path : "[unknown]");
        return;
    }
    size_t start = text->count;
    text_add(text, "[");
    text_add_printable(text, path);
    text_add(text, "]");
    for (char *blank = text->items + start; (blank = strchr(blank, ' '));)
        *blank = '_';
}

static void add_frame(struct printer *printer, const struct frame *frame)
{
    const struct profile *profile = printer->profile;
    text_buffer *text = &printer->frames;
    text_format(text, "\t%16" PRIx64 " ", frame->address);
    text_add_printable(text, profile_text(profile, frame->name));
    text_add(text, " (");
    if (frame->inlined)
        text_add(text, "inlined");
    else
        add_module(text, profile, frame->module == NONE ? NULL : &profile->modules.items[frame->module]);
    text_add(text, ")\n");
    if (printer->lines && frame->file) {
        text_add(text, "  ");
        text_add_printable(text, profile_text(profile, frame->file));
        text_format(text, ":%u\n", frame->line);
    }
}

static void add_stack(struct printer *printer, uint32_t stack, text_buffer *text)
{
    const struct profile *profile = printer->profile;
    for (; stack != EMPTY_STACK; stack = stack_at(&profile->stacks, stack).caller) {
        struct frame_text *known = &printer->frame_texts[stack_at(&profile->stacks, stack).frame];
        if (!known->length) {
            known->start = printer->frames.count;
            add_frame(printer, profile_top_frame(profile, stack));
            known->length = printer->frames.count - known->start;
        }
        text_append(text, printer->frames.items + known->start, known->length);
    }
}

// The fields of the tracepoint that this is a sample of, or NULL.
static const char *fields_of(const struct profile *profile, const struct timed_sample *sample)
{
    const struct mark *marks = profile->timeline.marks.items;
    size_t count = profile->timeline.marks.count;
    const char *event = profile_text(profile, profile->events.items[sample->event].key.name);
    for (size_t i = count_below(marks, count, sizeof *marks, sample->time); i < count && marks[i].time == sample->time;
         i++) {
        const char *name = profile_text(profile, marks[i].name);
        if (marks[i].cpu == sample->cpu && starts_with(event, name) && strchr(":/", event[strlen(name)]))
            return profile_text(profile, marks[i].fields);
    }
    return NULL;
}

static void add_sample(struct printer *printer, const struct timed_sample *sample, text_buffer *text)
{
    const struct profile *profile = printer->profile;
    const struct thread *thread = &profile->threads.items[sample->thread];
    text_add_printable(text, thread->name ? profile_text(profile, thread->name) : "[unknown]");
    text_format(text, " %7d/%-7d ", (int)thread->pid, (int)thread->tid);
    if (sample->cpu != NONE)
        text_format(text, "[%03u] ", sample->cpu);
    text_format(text, "%5" PRIu64 ".%09" PRIu64 ": ", sample->time / NANOSECONDS_PER_SECOND,
                sample->time % NANOSECONDS_PER_SECOND);
    const char *fields = fields_of(profile, sample);
    // A period would be taken to be in the event's own unit, so counts are called that.
    if (sample->weight != 1 || printer->has_counts || !(printer->counts_samples || fields))
        text_format(text, "%10" PRIu64 " ", sample->weight);
    size_t start = text->count;
    uint32_t event = profile->events.items[sample->event].key.name;
    text_add_printable(text, printer->has_counts ? "count" : profile_text(profile, event ? event : profile->unit.name));
    for (char *blank = text->items + start; (blank = strchr(blank, ' '));)
        *blank = '_';
    text_add(text, ": ");
    text_add_printable(text, fields ? fields : "");
    text_add(text, "\n");
    add_stack(printer, sample->stack, text);
    text_add(text, "\n");
}

static void write_timed_samples(FILE *stream, struct printer *printer)
{
    const struct profile *profile = printer->profile;
    AUTO_FREE text_buffer text = {0};
    for_each (sample, &profile->timeline.samples) {
        if (!profile->events.items[sample->event].shown)
            continue;
        text_cut(&text, 0);
        add_sample(printer, sample, &text);
        fwrite_unlocked(text.items, 1, text.count, stream);
    }
}

static void write_sums(FILE *stream, struct printer *printer)
{
    CLEANUP(arena_free) struct arena arena = {0};
    AUTO_FREE string_vector records = {0};
    AUTO_FREE text_buffer text = {0};
    for_each (sum, &printer->profile->samples) {
        text_cut(&text, 0);
        add_sample(printer,
                   &(struct timed_sample){0, sum->amount.weight, sum->key.stack, sum->key.thread, NONE,
                                          .event = sum->key.event},
                   &text);
        vector_push(&records, arena_copy_string(&arena, text.items));
    }
    vector_sort(&records, compare_strings);
    for_each (record, &records)
        fputs(*record, stream);
}

void write_script(FILE *stream, const struct profile *profile, struct write_options options)
{
    struct printer printer = {
        .profile = profile,
        .lines = options.labels.lines,
        .counts_samples = profile->unit.kind == UNIT_SAMPLES,
        .frame_texts = allocate(profile->frames.count, sizeof *printer.frame_texts),
    };
    bool is_timed = false, has_weights = false;
    for_each (sample, &profile->timeline.samples) {
        is_timed |= profile->events.items[sample->event].shown;
        has_weights |= profile->events.items[sample->event].shown && sample->weight != 1;
    }
    printer.has_counts = printer.counts_samples && (has_weights || !is_timed);
    (is_timed ? write_timed_samples : write_sums)(stream, &printer);
    free(printer.frame_texts);
    vector_free(&printer.frames);
}
