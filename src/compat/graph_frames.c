#include "compat/graph_frames.h"

#include <math.h>

enum { FEW_SAMPLES = 100 };

struct entry {
    struct cursor stack;
    double count, before;
    bool has_before;
};

struct open_frame {
    size_t from, to; // where its name lies in the current stack's text
    double start, change;
    bool has_change;
};

struct graph_builder {
    struct graph_frames *frames;
    VECTOR(struct open_frame) open; // from the root
    index_vector last_by_depth;
    struct cursor stack;
    double now, least_width;
    text_buffer text;
};

// A stack that ends in a number is taken to have two counts.
static bool parse_entry(struct cursor line, struct entry *entry)
{
    long double count, before = 0;
    if (!take_count(&line, &count))
        return false;
    bool has_before = take_count(&line, &before);
    *entry = (struct entry){line, (double)count, (double)before, has_before};
    return true;
}

static struct cursor without_empty_leaves(struct cursor stack)
{
    while (line_ends_with(stack, ";"))
        stack.end--;
    return stack;
}

static struct cursor keep_text(struct graph_builder *builder)
{
    text_buffer *text = &builder->text;
    return span_of_text(arena_copy(&builder->frames->arena, text->items, text->count), text->count);
}

static struct cursor reverse_line(struct graph_builder *builder, struct cursor line)
{
    struct entry entry;
    if (!parse_entry(line, &entry))
        return line;
    text_cut(&builder->text, 0);
    struct cursor rest = without_empty_leaves(entry.stack);
    for (const uint8_t *separator; (separator = memrchr(rest.next, ';', cursor_left(&rest))); rest.end = separator) {
        add_span(&builder->text, span_of(separator + 1, rest.end));
        text_add(&builder->text, ";");
    }
    add_span(&builder->text, rest);
    for (const uint8_t *next = entry.stack.end; next < line.end; next++)
        text_append(&builder->text, is_space(*next) ? " " : (const char *)next, 1);
    return keep_text(builder);
}

// In a chain graph, the frames above the first -- are those of wakers. A stack without one gets one.
static struct cursor mark_wakers(struct graph_builder *builder, struct cursor stack)
{
    static const char separator[] = ";--;";
    while (line_ends_with(stack, separator))
        stack.end -= strlen(separator);
    const uint8_t *next = find_in(stack, separator);
    text_cut(&builder->text, 0);
    add_span(&builder->text, span_of(stack.next, next ? next : stack.end));
    if (!next) {
        text_add(&builder->text, separator);
        return keep_text(builder);
    }
    for (bool is_first = true; next < stack.end; is_first = false) {
        size_t size = line_starts_with(span_of(next, stack.end), separator) ? strlen(separator) : 1;
        text_add(&builder->text, *next == ';' && !is_first ? "_[w]" : "");
        text_append(&builder->text, (const char *)next, size);
        next += size;
    }
    text_add(&builder->text, "_[w]");
    return keep_text(builder);
}

// The script tells frames apart by name, depth and end, so one without width takes the place of its like before it.
static void replace_like(struct graph_builder *builder, struct graph_frame *frame)
{
    struct graph_frame *list = builder->frames->list.items;
    for (uint32_t number = frame->previous; number != NONE && list[number].end == builder->now;
         number = list[number].previous) {
        if (compare_spans(list[number].name, frame->name) == 0) {
            list[number].replaced = true;
            frame->change = frame->has_change ? frame->change : list[number].change;
            frame->has_change |= list[number].has_change;
            return;
        }
    }
}

static void close_frame(struct graph_builder *builder)
{
    struct open_frame open = builder->open.items[--builder->open.count];
    uint32_t depth = (uint32_t)builder->open.count;
    struct cursor name = span_of(builder->stack.next + open.from, builder->stack.next + open.to);
    while (builder->last_by_depth.count <= depth)
        vector_push(&builder->last_by_depth, NONE);
    uint32_t *last = &builder->last_by_depth.items[depth];
    struct graph_frame frame = {name, open.start, builder->now, open.change, open.has_change, false, depth, *last};
    if (frame.start == frame.end)
        replace_like(builder, &frame);
    if (frame.end - frame.start < builder->least_width)
        return;
    *last = (uint32_t)builder->frames->list.count;
    vector_push(&builder->frames->list, frame);
}

// A change goes to a line's leaf only if the line begins that frame.
static void take_entry(struct graph_builder *builder, const struct entry *entry, struct cursor stack)
{
    size_t shared = shared_length(stack, builder->stack), length = cursor_left(&stack);
    while (builder->open.count > 1) {
        size_t end = vector_last(&builder->open)->to;
        if (end <= shared && (end == length ? length > 0 : stack.next[end] == ';'))
            break;
        close_frame(builder);
    }
    builder->stack = stack;
    size_t kept = builder->open.count;
    struct open_frame frame = {.start = builder->now, .has_change = entry->has_before};
    if (!kept)
        vector_push(&builder->open, frame);
    for (frame.from = kept > 1 ? vector_last(&builder->open)->to + 1 : 0; frame.from < length;
         frame.from = frame.to + 1) {
        const uint8_t *end = memchr(stack.next + frame.from, ';', length - frame.from);
        frame.to = end ? (size_t)(end - stack.next) : length;
        vector_push(&builder->open, frame);
    }
    if (builder->open.count > kept && entry->has_before)
        vector_last(&builder->open)->change = entry->count - entry->before;
    builder->now += entry->count;
}

typedef VECTOR(struct entry) entry_vector;

static entry_vector read_entries(struct graph_builder *builder, struct bytes text, const struct graph_options *options,
                                 struct remarks *remarks)
{
    AUTO_FREE VECTOR(struct cursor) lines = {0};
    for (struct cursor rest = cursor_over(text, false), line; next_piece(&rest, '\n', &line);)
        vector_push(&lines, options->reverse ? reverse_line(builder, line) : line);
    if (!options->chart)
        sort_spans(lines.items, lines.count);
    entry_vector entries = {0};
    struct entry entry;
    for_each (line, &lines)
        if (parse_entry(*line, &entry))
            vector_push(&entries, entry);
    size_t ignored = lines.count - entries.count;
    if (ignored)
        add_remark(remarks,
                   "ignored %s line%s that end%s in no count, as the script does; `perflame flame` may read more",
                   with_commas(ignored).text, plural(ignored), ignored == 1 ? "s" : "");
    return entries;
}

void graph_frames_build(struct graph_frames *frames, struct bytes text, const struct graph_options *options,
                        struct remarks *remarks)
{
    *frames = (struct graph_frames){.greatest_change = 1};
    struct graph_builder builder = {.frames = frames, .stack = span_of_text("", 0)};
    AUTO_FREE entry_vector entries = read_entries(&builder, text, options, remarks);
    for_each (entry, &entries) {
        frames->sum += entry->count;
        if (entry->has_before)
            frames->greatest_change = MAX(frames->greatest_change, fabs(entry->count - entry->before));
    }
    if (frames->sum > 0 && frames->sum < FEW_SAMPLES && equal_strings(options->count_name, "samples"))
        add_remark(remarks, "the counts add up to only %g, which is few to go by", frames->sum);
    if (options->total != 0 && options->total < frames->sum)
        add_remark(remarks, "ignored --total %.15g, for the counts add up to %.15g", options->total, frames->sum);
    frames->total = MAX(options->total, frames->sum);
    builder.least_width = options->least_width_is_share
                              ? frames->total * options->least_width / 100
                              : options->least_width / (((double)options->width - 2 * GRAPH_MARGIN) / frames->total);
    bool is_chain = equal_strings(options->palette, "chain");
    for_each (entry, &entries)
        take_entry(&builder, entry,
                   without_empty_leaves(is_chain ? mark_wakers(&builder, entry->stack) : entry->stack));
    while (builder.open.count)
        close_frame(&builder);
    for_each (frame, &frames->list)
        frames->depth = frame->replaced ? frames->depth : MAX(frames->depth, frame->depth);
    vector_free(&builder.open);
    vector_free(&builder.last_by_depth);
    vector_free(&builder.text);
}

void graph_frames_free(struct graph_frames *frames)
{
    vector_free(&frames->list);
    arena_free(&frames->arena);
}
