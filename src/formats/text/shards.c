#include "formats/text/shards.h"

#include "base/parallel.h"

enum { PIECE_SIZE = 1 << 20, SHOWN_LINE_SIZE = 100 };

void text_shards_free(struct text_shard *shards, unsigned jobs)
{
    for (unsigned i = 0; i < jobs; i++)
        profile_free(&shards[i].profile);
    free(shards);
}

struct text_reading {
    const struct file *file;
    const struct progress *progress;
    struct text_reader reader;
    struct text_shard *shards;
};

// The first place from `offset` on, and below `limit`, where a piece may begin; else `limit`.
static size_t find_start(const struct text_reading *reading, size_t offset, size_t limit)
{
    struct bytes text = reading->file->bytes;
    for (; offset < limit; offset++) {
        const uint8_t *newline = memchr(text.data + offset - 1, '\n', limit - offset);
        if (!newline)
            break;
        offset = (size_t)(newline - text.data) + 1;
        if (!reading->reader.can_start || reading->reader.can_start(reading->reader.context, text, offset))
            return offset;
    }
    return limit;
}

static void read_piece(void *context, size_t index, unsigned worker)
{
    const struct text_reading *reading = context;
    struct bytes text = reading->file->bytes;
    size_t limit = MIN((index + 1) * PIECE_SIZE, text.size);
    size_t start = index ? find_start(reading, index * PIECE_SIZE, limit) : (size_t)(lines_of(text).next - text.data);
    if (start == limit || !progress_report(reading->progress, "reading", start, text.size))
        return;
    struct bytes piece = {text.data + start, find_start(reading, limit, text.size) - start};
    reading->reader.read_piece(reading->reader.context, cursor_over(piece, false), &reading->shards[worker], worker);
    // A fault maps the pages around it too, and so brings back some of the pieces before.
    size_t behind = MIN(start, 4 * PIECE_SIZE);
    file_release(reading->file, (struct bytes){piece.data - behind, piece.size + behind});
}

struct text_shard *text_read_shards(const struct input *input, const struct load_options *options,
                                    struct text_reader reader)
{
    struct text_reading reading = {input->files.items, &options->progress, reader,
                                   allocate(options->jobs, sizeof *reading.shards)};
    for (unsigned job = 0; job < options->jobs; job++)
        profile_init(&reading.shards[job].profile);
    parallel_for(options->jobs, (reading.file->bytes.size + PIECE_SIZE - 1) / PIECE_SIZE, read_piece, &reading);
    return reading.shards;
}

void text_count_unreadable(struct text_shard *shard, const uint8_t *line)
{
    if (shard->unreadable_count++ == 0)
        shard->first_unreadable = line;
}

static uint64_t line_number_at(const struct file *file, const uint8_t *place)
{
    uint64_t number = 1;
    for (const uint8_t *start = file->bytes.data; start < place; start += PIECE_SIZE) {
        struct bytes piece = {start, MIN((size_t)(place - start), PIECE_SIZE)};
        for (const uint8_t *next = start; (next = memchr(next, '\n', (size_t)(start + piece.size - next))); next++)
            number++;
        file_release(file, piece);
    }
    return number;
}

void text_warn_of_unreadable(struct profile *profile, const struct input *input, const struct text_shard *shards,
                             unsigned jobs)
{
    uint64_t count = 0;
    const uint8_t *first = NULL;
    for (const struct text_shard *shard = shards; shard < shards + jobs; shard++) {
        count += shard->unreadable_count;
        if (shard->unreadable_count && (!first || shard->first_unreadable < first))
            first = shard->first_unreadable;
    }
    if (!first)
        return;
    const struct file *file = input->files.items;
    struct cursor rest = {.next = first, .end = file->bytes.data + file->bytes.size}, line = rest;
    next_line(&rest, &line);
    profile_note(profile, NOTE_WARNING, "%s: skipped %s line%s that cannot be read. %s line %llu: %.*s%s", input->name,
                 with_commas(count).text, plural(count), count == 1 ? "It is" : "The first is",
                 (unsigned long long)line_number_at(file, first), (int)MIN(cursor_left(&line), SHOWN_LINE_SIZE),
                 (const char *)line.next, cursor_left(&line) > SHOWN_LINE_SIZE ? "…" : "");
}

// The profile's numbers, indexed by the shard's.
struct translation {
    uint32_t *strings, *stacks, *threads;
};

static uint32_t *translate_frames(struct profile *profile, const struct profile *shard, const uint32_t *strings)
{
    AUTO_FREE uint32_t *modules = allocate(shard->modules.count, sizeof *modules);
    for (size_t i = 0; i < shard->modules.count; i++) {
        const struct module *source = &shard->modules.items[i];
        modules[i] = table_intern(&profile->modules, &(struct module_key){.path = strings[source->key.path]});
        struct module *module = &profile->modules.items[modules[i]];
        module->name = strings[source->name];
        module->kind = MAX(module->kind, source->kind);
        module->has_symbols |= source->has_symbols;
    }
    uint32_t *frames = allocate(shard->frames.count, sizeof *frames);
    for (size_t i = 0; i < shard->frames.count; i++) {
        struct frame frame = shard->frames.items[i];
        frame.name = strings[frame.name];
        frame.file = strings[frame.file];
        frame.module = frame.module == NONE ? NONE : modules[frame.module];
        frames[i] = table_intern(&profile->frames, &frame);
    }
    return frames;
}

static struct translation translate(struct profile *profile, const struct profile *shard)
{
    struct translation to = {allocate(string_count(&shard->strings), sizeof(uint32_t)),
                             allocate(shard->stacks.nodes.count, sizeof(uint32_t)),
                             allocate_nones(shard->threads.count)};
    for (uint32_t i = 1; i < string_count(&shard->strings); i++)
        to.strings[i] = intern_bytes(&profile->strings, profile_text(shard, i), string_length_at(&shard->strings, i));
    AUTO_FREE uint32_t *frames = translate_frames(profile, shard, to.strings);
    for (uint32_t stack = 1; stack < shard->stacks.nodes.count; stack++) {
        struct stack_node node = stack_at(&shard->stacks, stack);
        to.stacks[stack] = stack_push(&profile->stacks, to.stacks[node.caller], frames[node.frame]);
    }
    return to;
}

// Threads are added on demand, so that one whose samples are all dropped does not appear.
static uint32_t translate_thread(struct profile *profile, const struct profile *shard, const struct translation *to,
                                 uint32_t number)
{
    if (to->threads[number] == NONE) {
        struct thread thread = shard->threads.items[number];
        thread.name = to->strings[thread.name];
        thread.process_name = to->strings[thread.process_name];
        to->threads[number] = table_intern(&profile->threads, &thread);
    }
    return to->threads[number];
}

void text_merge_shard(struct profile *profile, const struct profile *shard, const struct event_use *uses)
{
    struct translation to = translate(profile, shard);
    for_each (source, &shard->samples) {
        struct event_use use = uses[source->key.event];
        if (use.event == NONE || !profile->events.items[use.event].shown)
            continue;
        struct sample sample = *source;
        sample.key.stack = to.stacks[sample.key.stack];
        sample.key.thread = translate_thread(profile, shard, &to, sample.key.thread);
        sample.key.event = (uint16_t)use.event;
        sample.amount.weight = use.fixed_weight ? sample.amount.count : sample.amount.weight;
        profile_add_sample(profile, sample);
    }
    for_each (source, &shard->timeline.samples) {
        struct event_use use = uses[source->event];
        if (use.event == NONE)
            continue;
        struct timed_sample sample = *source;
        sample.stack = to.stacks[sample.stack];
        sample.thread = translate_thread(profile, shard, &to, sample.thread);
        sample.event = (uint16_t)use.event;
        sample.weight = use.fixed_weight ? 1 : sample.weight;
        vector_push(&profile->timeline.samples, sample);
    }
    for_each (source, &shard->timeline.marks) {
        struct mark mark = *source;
        mark.thread = translate_thread(profile, shard, &to, mark.thread);
        mark.name = to.strings[mark.name];
        mark.fields = to.strings[mark.fields];
        vector_push(&profile->timeline.marks, mark);
    }
    profile->lost_samples += shard->lost_samples;
    free(to.strings);
    free(to.stacks);
    free(to.threads);
}

void text_warn_of_unused_search(struct profile *profile, const struct input *input, const struct load_options *options)
{
    const struct search_options *search = &options->search;
    if (search->symfs || search->kallsyms || search->vmlinux || search->debug_directories.count || search->maps.count)
        profile_note(
            profile, NOTE_WARNING,
            "%s: a text has its names already, so " OPTION("symfs") ", " OPTION("debug-dir") ", " OPTION(
                "kallsyms") ", " OPTION("vmlinux") " and " OPTION("map") " do nothing. Name the perf.data instead",
            input->name);
}
