// The script forgets everything but the chosen event at an empty line, so workers can take the input in blocks that end
// in one.
#include "compat/collapse.h"

#include "base/parallel.h"
#include "compat/collapse_inline.h"
#include "compat/collapse_lines.h"
#include "compat/collapsed.h"

enum { BLOCK_SIZE = 256 << 10, MOST_CACHED_LINES = 1 << 17, SHOWN_LINE_SIZE = 100 };

// A place in a block's text, and in the names of its frames.
struct place {
    uint32_t offset, name;
};

struct known_line {
    uint32_t names;     // that it stands for: 0 for none, NONE if it is no frame
    struct place after; // its last occurrence,
    uint64_t sample;    // which was in this one
};

struct line_cache {
    struct string_table lines;
    VECTOR(struct known_line) known;
};

// The first of its kind in the input.
struct example {
    uint64_t count, block;
    char *text;
};

struct collapse_worker {
    const struct collapse_options *options;
    struct collapsed *result;
    struct line_cache caches[2]; // by whether the thread is Java's
    byte_buffer block;
    uint64_t block_number;
    struct cursor event; // the one to keep
    text_buffer text;
    struct example unrecognised, skipped_event;
    int binutils_error;

    // The sample so far.
    uint32_t root; // 0 for none
    bool is_java;
    long double period;
    size_t stack_start;     // in `names`
    bool is_irregular;      // it has lines among its frames that do more than add names
    struct cursor unfilled; // names that wait for source lines, of which `text` has the part before

    // The block's samples so far. Most end as an earlier one did, and one comparison then serves for many lines.
    index_vector names;
    VECTOR(struct place) ends; // zero for a sample that cannot serve
    uint64_t first_sample;
};

struct collapser {
    struct collapse_worker *workers;
    pthread_mutex_t lock; // of all below
    struct script_input *input;
    byte_buffer rest; // of the last block, after its last empty line
    uint64_t block_count;
    text_buffer event;
};

static void note_example(struct example *example, const struct collapse_worker *worker, struct cursor text)
{
    if (example->count++ == 0) {
        example->block = worker->block_number;
        example->text = format_string("%.*s", (int)MIN(cursor_left(&text), SHOWN_LINE_SIZE), (const char *)text.next);
    }
}

static uint32_t intern_text(struct collapse_worker *worker)
{
    return intern_bytes(&worker->result->names, worker->text.items, worker->text.count);
}

static void take_header(struct collapse_worker *worker, const struct collapse_header *header)
{
    if (cursor_left(&header->event) && compare_spans(header->event, worker->event) != 0) {
        note_example(&worker->skipped_event, worker, header->event);
        return;
    }
    text_cut(&worker->text, 0);
    add_root_name(&worker->text, header, worker->options);
    worker->root = intern_text(worker);
    worker->is_java = starts_with(worker->text.items, "java");
    worker->period = cursor_left(&header->period) ? number_of(header->period) : 1;
}

static uint32_t parse_names(struct collapse_worker *worker, struct cursor line)
{
    struct collapse_frame frame;
    if (!parse_collapse_frame(line, &frame))
        return NONE;
    text_cut(&worker->text, 0);
    if (!worker->options->inlines || worker->binutils_error ||
        !add_inlined_names(&worker->text, &frame, worker->options->context, &worker->binutils_error))
        add_frame_names(&worker->text, &frame, worker->is_java, worker->options);
    return intern_text(worker);
}

static struct known_line *look_up(struct collapse_worker *worker, struct cursor line)
{
    struct line_cache *cache = &worker->caches[worker->is_java];
    if (cache->known.count == MOST_CACHED_LINES) {
        string_table_free(&cache->lines);
        cache->known.count = 0;
    }
    uint32_t number = intern_bytes(&cache->lines, line.next, cursor_left(&line));
    if (number > cache->known.count)
        vector_push(&cache->known, (struct known_line){.names = parse_names(worker, line), .sample = UINT64_MAX});
    return &cache->known.items[number - 1];
}

static struct place place_at(const struct collapse_worker *worker, const uint8_t *next)
{
    return (struct place){(uint32_t)(next - worker->block.items), (uint32_t)worker->names.count};
}

// If the sample goes on from this line as it did the last time, takes all of that but the empty line.
static void take_known_end(struct collapse_worker *worker, struct known_line *line, struct cursor *rest)
{
    struct place from = line->after;
    uint64_t sample = line->sample - worker->first_sample;
    line->after = place_at(worker, rest->next);
    line->sample = worker->first_sample + worker->ends.count;
    if (sample >= worker->ends.count || worker->ends.items[sample].offset <= from.offset)
        return;
    struct place to = worker->ends.items[sample];
    size_t size = to.offset - from.offset, count = to.name - from.name;
    if (size >= cursor_left(rest) || rest->next[size] != '\n' ||
        memcmp(rest->next, worker->block.items + from.offset, size) != 0)
        return;
    vector_reserve(&worker->names, count);
    memcpy(worker->names.items + worker->names.count, worker->names.items + from.name, count * sizeof(uint32_t));
    worker->names.count += count;
    rest->next += size;
}

// Moves on to the next gap for a source line, or else adds the finished names to the stack.
static void skip_to_gap(struct collapse_worker *worker)
{
    const uint8_t *gap = memchr(worker->unfilled.next, SOURCE_LINE_GAP, cursor_left(&worker->unfilled));
    add_span(&worker->text, span_of(worker->unfilled.next, gap ? gap : worker->unfilled.end));
    worker->unfilled.next = gap ? gap : worker->unfilled.end;
    if (!gap)
        vector_push(&worker->names, intern_text(worker));
}

static void take_frame(struct collapse_worker *worker, struct cursor line, struct cursor *rest)
{
    struct known_line *known = worker->root ? look_up(worker, line) : NULL;
    if (known ? known->names == NONE : !parse_collapse_frame(line, &(struct collapse_frame){0})) {
        note_example(&worker->unrecognised, worker, line);
        worker->is_irregular = true;
    } else if (known && known->names && worker->options->source_lines) {
        const struct string_table *table = &worker->result->names;
        worker->unfilled = span_of_text(string_at(table, known->names), string_length_at(table, known->names));
        text_cut(&worker->text, 0);
        skip_to_gap(worker);
    } else if (known && known->names) {
        vector_push(&worker->names, known->names);
        take_known_end(worker, known, rest);
    }
}

static void end_sample(struct collapse_worker *worker, const uint8_t *empty_line)
{
    if (!worker->root)
        return;
    bool can_serve = !worker->is_irregular && worker->block.count <= UINT32_MAX;
    vector_push(&worker->ends, can_serve ? place_at(worker, empty_line) : (struct place){0});
    vector_push(&worker->names, worker->root);
    collapsed_add(worker->result, worker->names.items + worker->stack_start, worker->names.count - worker->stack_start,
                  worker->period);
    worker->stack_start = worker->names.count;
    worker->root = 0;
    worker->is_irregular = false;
}

// Keeps only the sample that is unfinished.
static void forget_block(struct collapse_worker *worker)
{
    worker->names.count -= worker->stack_start;
    if (worker->names.count && worker->stack_start)
        memmove(worker->names.items, worker->names.items + worker->stack_start, worker->names.count * sizeof(uint32_t));
    worker->stack_start = 0;
    worker->first_sample += worker->ends.count + 1;
    worker->ends.count = 0;
}

static void take_lines(struct collapse_worker *worker)
{
    struct cursor rest = cursor_over(bytes_of(&worker->block), false);
    for (struct cursor line; next_piece(&rest, '\n', &line);) {
        struct collapse_header header;
        if (cursor_left(&worker->unfilled)) {
            worker->unfilled.next++;
            add_source_line(&worker->text, line);
            skip_to_gap(worker);
        } else if (!cursor_left(&line)) {
            end_sample(worker, line.next);
        } else if (*line.next == '#') {
            continue;
        } else if (*line.next != '\t' && parse_collapse_header(line, &header)) {
            worker->is_irregular |= worker->root != 0;
            take_header(worker, &header);
        } else {
            take_frame(worker, line, &rest);
        }
    }
    forget_block(worker);
}

static void look_for_event(struct collapser *collapser, const byte_buffer *block)
{
    struct cursor rest = cursor_over(bytes_of(block), false);
    struct collapse_header header;
    for (struct cursor line; !collapser->event.count && next_piece(&rest, '\n', &line);)
        if (!line_starts_with(line, "#") && parse_collapse_header(line, &header))
            add_span(&collapser->event, header.event);
}

// The length of the block up to its last empty line, or failing that its last whole line.
static size_t find_cut(const byte_buffer *block, size_t searched, bool *ends_sample)
{
    const uint8_t *start = block->items + searched, *last = memrchr(start, '\n', block->count - searched);
    const uint8_t *newline = last;
    while (newline && (newline == block->items || newline[-1] != '\n'))
        newline = memrchr(start, '\n', (size_t)(newline - start));
    *ends_sample = newline;
    return last ? (size_t)((newline ? newline : last) + 1 - block->items) : 0;
}

// Call it under the lock. False at the end of the input.
static bool take_block(struct collapser *collapser, struct collapse_worker *worker, bool *ends_sample)
{
    byte_buffer *block = &worker->block;
    size_t cut = 0;
    block->count = 0;
    put_bytes(block, collapser->rest.items, collapser->rest.count);
    *ends_sample = true;
    for (size_t searched = block->count; !cut; searched = block->count) {
        bool has_more = script_input_read(collapser->input, block, BLOCK_SIZE);
        if (!has_more && !block->count)
            return false;
        cut = has_more ? find_cut(block, searched, ends_sample) : block->count;
    }
    collapser->rest.count = 0;
    put_bytes(&collapser->rest, block->items + cut, block->count - cut);
    block->count = cut;
    worker->block_number = collapser->block_count++;
    look_for_event(collapser, block);
    // Once it is set, it stays where it is.
    worker->event = span_of_text(collapser->event.count ? collapser->event.items : "", collapser->event.count);
    return true;
}

static void work(void *context, size_t index, unsigned unused)
{
    (void)unused;
    struct collapser *collapser = context;
    struct collapse_worker *worker = &collapser->workers[index];
    pthread_mutex_lock(&collapser->lock);
    for (bool ends_sample; take_block(collapser, worker, &ends_sample);) {
        // Whoever has the start of a sample must get its end too.
        if (ends_sample)
            pthread_mutex_unlock(&collapser->lock);
        take_lines(worker);
        if (ends_sample)
            pthread_mutex_lock(&collapser->lock);
    }
    pthread_mutex_unlock(&collapser->lock);
}

static void merge_example(struct example *sum, struct example *part)
{
    if (part->count && (!sum->count || part->block < sum->block)) {
        free(sum->text);
        *sum = (struct example){sum->count, part->block, part->text};
    } else {
        free(part->text);
    }
    sum->count += part->count;
}

static void finish_workers(struct collapser *collapser, unsigned jobs, bool has_own_event)
{
    struct remarks *remarks = collapser->input->remarks;
    struct example unrecognised = {0}, skipped = {0};
    for (struct collapse_worker *worker = collapser->workers; worker < collapser->workers + jobs; worker++) {
        merge_example(&unrecognised, &worker->unrecognised);
        merge_example(&skipped, &worker->skipped_event);
        if (worker->binutils_error)
            add_remark(remarks, "--inline cannot run addr2line: %s. Install binutils",
                       strerror(worker->binutils_error));
        for (size_t i = 0; i < COUNT_OF(worker->caches); i++) {
            string_table_free(&worker->caches[i].lines);
            vector_free(&worker->caches[i].known);
        }
        vector_free(&worker->block);
        vector_free(&worker->text);
        vector_free(&worker->names);
        vector_free(&worker->ends);
    }
    if (unrecognised.count)
        add_remark(remarks,
                   "skipped %s unrecognised line%s, as the script does; `perflame fold` may read more. The first: %s",
                   with_commas(unrecognised.count).text, plural(unrecognised.count), unrecognised.text);
    if (skipped.count && !has_own_event)
        add_remark(remarks, "kept only the event %s. --event-filter picks another, such as %s", collapser->event.items,
                   skipped.text);
    free(unrecognised.text);
    free(skipped.text);
}

void collapse_perf(FILE *stream, struct script_input *input, const struct collapse_options *options)
{
    // A source line may be an empty one, and --inline is to ask of each address once.
    unsigned jobs = options->source_lines || options->inlines ? 1 : options->jobs;
    AUTO_FREE struct collapsed *results = allocate(jobs, sizeof *results);
    struct collapser collapser = {allocate(jobs, sizeof *collapser.workers), PTHREAD_MUTEX_INITIALIZER, .input = input};
    text_add(&collapser.event, options->event ? options->event : "");
    bool has_own_event = collapser.event.count;
    for (unsigned i = 0; i < jobs; i++)
        collapser.workers[i] = (struct collapse_worker){.options = options, .result = &results[i]};
    parallel_for(jobs, jobs, work, &collapser);
    finish_workers(&collapser, jobs, has_own_event);
    write_collapsed(stream, results, jobs);
    for (unsigned i = 0; i < jobs; i++)
        collapsed_free(&results[i]);
    free(collapser.workers);
    vector_free(&collapser.rest);
    vector_free(&collapser.event);
}
