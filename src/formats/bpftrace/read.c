// Reads the maps that bpftrace prints, where a key has a stack. Each map is an event.
//
//     @name[comm,
//         leaf+25
//         main+120
//     ]: 30
#include "formats/text/listed_stacks.h"

enum { MOST_MAPS = 64, MOST_STACKS = 8 };

// A key's stacks are numbered from 0. An empty one has its number too.
struct map {
    struct cursor name;
    int64_t sides[MOST_STACKS]; // by stack: the sum of listed_frame_side() over all entries
    size_t stack_count;         // up to the last that has frames in any entry
    bool has_counts, has_summaries, is_shown;
    bool has_unknown_order;
};

// One stack of an entry's key.
struct part {
    size_t number;
    struct cursor lines;
    size_t first, end; // among the frames
    bool is_kernel;
};

enum value_kind { VALUE_UNREADABLE, VALUE_COUNT, VALUE_SUMMARY };

struct entry {
    VECTOR(struct part) parts;
    text_buffer name;   // the keys that are text
    size_t stack_count; // so far
    enum value_kind kind;
    uint64_t count;
};

struct bpftrace_reader {
    struct listed_stacks stacks;
    VECTOR(struct map) maps; // that have a stack, in the order of the text
    struct entry entry;      // the present one
};

// Returns the `@name` with which a line begins an entry, or an empty cursor.
static struct cursor map_of(struct cursor line)
{
    const uint8_t *bracket = *line.next == '@' ? memchr(line.next, '[', cursor_left(&line)) : NULL;
    return (struct cursor){.next = line.next, .end = bracket ? bracket : line.next};
}

// Takes `]: VALUE` off a line. A histogram follows on later lines, and stats() prints several numbers.
static bool take_value(struct cursor *line, struct entry *entry)
{
    const uint8_t *colon = line_ends_with(*line, "]:") ? line->end - 2 : NULL;
    colon = colon ? colon : memmem(line->next, cursor_left(line), "]: count ", strlen("]: count "));
    colon = colon ? colon : memmem(line->next, cursor_left(line), "]: {", strlen("]: {"));
    struct cursor rest = *line;
    if (parse_decimal(take_last_word(&rest), &entry->count) && line_ends_with(rest, "]:")) {
        entry->kind = VALUE_COUNT;
        line->end = rest.end - strlen("]:");
    } else if (colon) {
        entry->kind = VALUE_SUMMARY;
        line->end = colon;
    }
    return entry->kind != VALUE_UNREADABLE;
}

static bool begins_stack(struct cursor line)
{
    struct cursor map = map_of(line);
    return cursor_left(&map) && (line_ends_with(line, "[") || line_ends_with(line, ","));
}

static bool recognises(struct bytes content)
{
    enum { PROBED_SIZE = 1 << 20 };
    for (struct cursor line, rest = lines_of(bytes_slice(content, 0, MIN(content.size, PROBED_SIZE)));
         next_line(&rest, &line);)
        if (begins_stack(line))
            return true;
    return false;
}

static bool are_equal(struct cursor a, struct cursor b)
{
    return cursor_left(&a) == cursor_left(&b) && shared_length(a, b) == cursor_left(&a);
}

// The text does not say what a number is: it may be a thread's id, a CPU or a size. So only text names the thread.
static void read_keys(struct entry *entry, struct cursor keys)
{
    for (bool has_more = true; has_more;) {
        struct cursor key = {.next = keys.end, .end = keys.end};
        has_more = next_piece(&keys, ',', &key) && key.end < keys.end;
        skip_blanks(&key);
        trim_end(&key);
        if (!cursor_left(&key)) {
            entry->stack_count++;
        } else if (!parse_decimal((struct cursor){.next = key.next + (*key.next == '-'), .end = key.end},
                                  &(uint64_t){0})) {
            text_add(&entry->name, entry->name.count ? ", " : "");
            text_append(&entry->name, (const char *)key.next, cursor_left(&key));
        }
    }
}

static void add_frame_line(struct entry *entry, struct cursor line)
{
    size_t number = MAX(entry->stack_count, 1) - 1;
    if (!entry->parts.count || vector_last(&entry->parts)->number != number)
        vector_push(&entry->parts, (struct part){number, .lines = line});
    vector_last(&entry->parts)->lines.end = line.end;
}

// Parses the entry that begins with `line`. The text is left at the entry's end.
static void parse_entry(struct entry *entry, struct cursor line, struct cursor *text)
{
    text_cut(&entry->name, 0);
    entry->parts.count = entry->stack_count = 0;
    entry->kind = VALUE_UNREADABLE;
    line.next = map_of(line).end; // The bracket, like a comma, comes before a key.
    for (bool has_keys = true;; has_keys = *line.next == ',') {
        bool is_last = take_value(&line, entry);
        if (has_keys && cursor_left(&line))
            read_keys(entry, (struct cursor){.next = line.next + 1, .end = line.end});
        else if (cursor_left(&line))
            add_frame_line(entry, line);
        struct cursor rest = *text;
        if (is_last || !next_line(&rest, &line) || *line.next == '@')
            return;
        *text = rest;
    }
}

static struct map *find_map(const struct bpftrace_reader *reader, struct cursor line)
{
    struct cursor name = map_of(line);
    for_each (map, &reader->maps)
        if (are_equal(name, map->name))
            return map;
    return NULL;
}

// Lists the maps, with what all their entries show.
static void survey_maps(struct bpftrace_reader *reader, struct cursor text)
{
    for (struct cursor line; next_line(&text, &line);) {
        if (begins_stack(line) && !find_map(reader, line) && reader->maps.count < MOST_MAPS)
            vector_push(&reader->maps, (struct map){.name = map_of(line)});
        struct map *map = find_map(reader, line);
        if (!map)
            continue;
        parse_entry(&reader->entry, line, &text);
        map->has_counts |= reader->entry.kind == VALUE_COUNT;
        map->has_summaries |= reader->entry.kind == VALUE_SUMMARY;
        for_each (part, &reader->entry.parts) {
            map->stack_count = MAX(map->stack_count, part->number + 1);
            for (struct cursor frame; part->number < MOST_STACKS && next_line(&part->lines, &frame);)
                map->sides[part->number] += listed_frame_side(frame);
        }
    }
}

// Shows the maps that --event names, or else the first that has counts.
static void choose_maps(struct bpftrace_reader *reader)
{
    struct exchange *exchange = reader->stacks.exchange;
    const char *wanted = exchange->options->event, *summary = NULL;
    bool wants_all = wanted && equal_strings(wanted, "all");
    AUTO_FREE text_buffer others = {0};
    for_each (map, &reader->maps) {
        const char *name = profile_text(exchange->profile, intern_cursor(exchange->profile, map->name));
        bool is_wanted = !wanted || wants_all || equal_strings(wanted, name) || equal_strings(wanted, name + 1);
        if (map->has_summaries && !map->has_counts) {
            summary = is_wanted && !summary ? name : summary;
        } else if (is_wanted && (wants_all || !exchange->event)) {
            exchange->event = exchange->event ? exchange->event : name;
            map->is_shown = true;
        } else {
            text_format(&others, "%s%s", others.count ? ", " : "", name);
        }
    }
    if (!exchange->event && summary)
        exchange_fail(exchange, ERROR_NOT_A_PROFILE,
                      "its map %s holds histograms or statistics, and we read only count() and sum(). Trace again with "
                      "one of those",
                      summary);
    else if (!exchange->event)
        exchange_fail(exchange, ERROR_INVALID_OPTION, "it has no map '%s'. It has %s", wanted,
                      others.count ? others.items : "only histograms or statistics");
    else if (summary)
        profile_note(exchange->profile, NOTE_NOTICE, "%s: leaving out the map %s: we read only count() and sum()",
                     exchange->input->name, summary);
    if (exchange->event && !wanted && others.count)
        profile_note(exchange->profile, NOTE_NOTICE, "%s: showing the map %s. With --event it also has %s",
                     exchange->input->name, exchange->event, others.items);
}

// Of two stacks, one that shows nothing is what the other is not.
static bool is_kernel_stack(const struct map *map, size_t number)
{
    if (number >= MOST_STACKS)
        return false;
    return map->sides[number] > 0 || (!map->sides[number] && map->stack_count == 2 && map->sides[1 - number] < 0);
}

// An entry of the kernel settles which part is the kernel's. Otherwise the whole map does. Returns how many parts are.
static size_t find_kernel_parts(struct bpftrace_reader *reader, const struct map *map)
{
    size_t count = 0;
    for_each (part, &reader->entry.parts) {
        part->is_kernel = listed_stacks_mark_kernel(&reader->stacks, part->first, part->end);
        count += part->is_kernel;
    }
    if (count)
        return count;
    for_each (part, &reader->entry.parts) {
        part->is_kernel = is_kernel_stack(map, part->number);
        count += part->is_kernel;
        for (size_t i = part->first; part->is_kernel && i < part->end; i++)
            reader->stacks.frames.items[i].kind = FRAME_KERNEL;
    }
    return count;
}

// User code calls the kernel, in whichever order the key lists them.
static void put_kernel_innermost(struct bpftrace_reader *reader)
{
    AUTO_FREE VECTOR(struct frame) listed = {0};
    vector_append(&listed, reader->stacks.frames.items, reader->stacks.frames.count);
    reader->stacks.frames.count = 0;
    for (int is_kernel = 1; is_kernel >= 0; is_kernel--)
        for_each (part, &reader->entry.parts)
            if (part->is_kernel == is_kernel)
                vector_append(&reader->stacks.frames, listed.items + part->first, part->end - part->first);
}

static void add_entry(struct bpftrace_reader *reader, struct map *map)
{
    struct listed_stacks *stacks = &reader->stacks;
    struct entry *entry = &reader->entry;
    for_each (part, &entry->parts) {
        part->first = stacks->frames.count;
        for (struct cursor line; next_line(&part->lines, &line);)
            listed_stacks_add_frame(stacks, line);
        part->end = stacks->frames.count;
    }
    size_t kernel_parts = find_kernel_parts(reader, map);
    if (entry->parts.count > 1) {
        map->has_unknown_order |= entry->parts.count > 2 || kernel_parts != 1;
        put_kernel_innermost(reader);
    }
    listed_stacks_set_thread(stacks,
                             cursor_over((struct bytes){(uint8_t *)entry->name.items, entry->name.count}, false), 0);
    listed_stacks_end(stacks, entry->count);
}

static void read_maps(struct exchange *exchange)
{
    struct bpftrace_reader reader = {.stacks.exchange = exchange};
    struct cursor text = lines_of(exchange->input->files.items[0].bytes), line;
    survey_maps(&reader, text);
    choose_maps(&reader);
    while (!exchange->failed && next_line(&text, &line)) {
        struct map *map = find_map(&reader, line);
        if (!map || !map->is_shown)
            continue;
        parse_entry(&reader.entry, line, &text);
        if (reader.entry.kind == VALUE_COUNT)
            add_entry(&reader, map);
        else
            text_count_unreadable(&reader.stacks.skipped, line.next);
    }
    for_each (map, &reader.maps)
        if (map->has_unknown_order)
            profile_note(exchange->profile, NOTE_WARNING,
                         "%s: nothing shows which stack of the map %s called which, so an earlier one is drawn as "
                         "called by a later one. That is right for the key [kstack, ustack]: use that order",
                         exchange->input->name,
                         profile_text(exchange->profile, intern_cursor(exchange->profile, map->name)));
    listed_stacks_finish(&reader.stacks);
    vector_free(&reader.maps);
    vector_free(&reader.entry.parts);
    vector_free(&reader.entry.name);
}

static bool load(struct profile *profile, struct input *input, const struct load_options *options, struct error *error)
{
    return exchange_load(profile, input, options, read_maps, error);
}

const struct format_reader bpftrace_format = {recognises, load};
