// Reads the maps that bpftrace prints, where a key has a stack. Each map is an event.
//
//     @name[comm,
//         leaf+25
//         main+120
//     ]: 30
#include "formats/text/listed_stacks.h"

#define NO_COUNT UINT64_MAX

struct bpftrace_reader {
    struct listed_stacks stacks;
    VECTOR(struct cursor) maps; // their names, in the order of the text
    struct cursor shown;
    text_buffer name; // the keys of the present entry that are text
    uint32_t id;      // the first that is a number
    size_t part;      // where its last stack begins among the frames
};

// Returns the `@name` with which a line begins an entry, or an empty cursor.
static struct cursor map_of(struct cursor line)
{
    const uint8_t *bracket = *line.next == '@' ? memchr(line.next, '[', cursor_left(&line)) : NULL;
    return (struct cursor){.next = line.next, .end = bracket ? bracket : line.next};
}

// Takes `]: COUNT` off a line. A map of histograms has NO_COUNT.
static bool take_end(struct cursor *line, uint64_t *count)
{
    struct cursor rest = *line;
    *count = NO_COUNT;
    if (!line_ends_with(rest, "]:") && !(parse_decimal(take_last_word(&rest), count) && line_ends_with(rest, "]:")))
        return false;
    line->end = rest.end - strlen("]:");
    return true;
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

// Shows the map that --event names, or else the first that has a stack.
static void choose_map(struct bpftrace_reader *reader, struct cursor text)
{
    enum { MOST_MAPS = 64 };
    struct exchange *exchange = reader->stacks.exchange;
    const char *wanted = exchange->options->event;
    AUTO_FREE text_buffer others = {0};
    for (struct cursor line; reader->maps.count < MOST_MAPS && next_line(&text, &line);) {
        struct cursor map = map_of(line);
        if (!begins_stack(line) || (reader->maps.count && are_equal(map, *vector_last(&reader->maps))))
            continue;
        bool is_new = true;
        for_each (known, &reader->maps)
            is_new &= !are_equal(map, *known);
        if (!is_new)
            continue;
        vector_push(&reader->maps, map);
        const char *name = profile_text(exchange->profile, intern_cursor(exchange->profile, map));
        if (!exchange->event && (!wanted || equal_strings(wanted, "all") || equal_strings(wanted, name) ||
                                 equal_strings(wanted, name + 1))) {
            exchange->event = name;
            reader->shown = map;
        } else {
            text_format(&others, "%s%s", others.count ? ", " : "", name);
        }
    }
    if (!exchange->event)
        exchange_fail(exchange, ERROR_INVALID_OPTION, "it has no map '%s'. It has %s", wanted, others.items);
    else if (!wanted && others.count)
        profile_note(exchange->profile, NOTE_NOTICE, "%s: showing the map %s. With --event it also has %s",
                     exchange->input->name, exchange->event, others.items);
}

static bool is_shown(const struct bpftrace_reader *reader, struct cursor map)
{
    const char *wanted = reader->stacks.exchange->options->event;
    for_each (known, &reader->maps)
        if (wanted && equal_strings(wanted, "all") && are_equal(map, *known))
            return true;
    return are_equal(map, reader->shown);
}

// Keys may list the user's stack before the kernel's, which it called.
static void end_part(struct bpftrace_reader *reader)
{
    struct listed_stacks *stacks = &reader->stacks;
    size_t before = reader->part, count = stacks->frames.count - before;
    if (listed_stacks_mark_kernel(stacks, before) && before) {
        vector_reserve(&stacks->frames, before);
        memcpy(stacks->frames.items + before + count, stacks->frames.items, before * sizeof(struct frame));
        memmove(stacks->frames.items, stacks->frames.items + before, (before + count) * sizeof(struct frame));
    }
    reader->part = stacks->frames.count;
}

static void read_keys(struct bpftrace_reader *reader, struct cursor keys)
{
    end_part(reader);
    for (struct cursor key; next_piece(&keys, ',', &key);) {
        uint64_t number;
        skip_blanks(&key);
        trim_end(&key);
        if (parse_decimal(key, &number)) {
            reader->id = reader->id ? reader->id : (uint32_t)number;
        } else if (cursor_left(&key)) {
            text_add(&reader->name, reader->name.count ? ", " : "");
            text_append(&reader->name, (const char *)key.next, cursor_left(&key));
        }
    }
}

// `line` is what follows the entry's bracket. The text is left at the entry's end.
static void read_entry(struct bpftrace_reader *reader, struct cursor line, struct cursor *text)
{
    const uint8_t *place = line.next;
    uint64_t count;
    text_cut(&reader->name, 0);
    reader->part = reader->id = 0;
    for (bool has_keys = true; !take_end(&line, &count); has_keys = *line.next == ',') {
        if (has_keys)
            read_keys(reader, line);
        else
            listed_stacks_add_frame(&reader->stacks, line);
        struct cursor rest = *text;
        if (!next_line(&rest, &line) || *line.next == '@') {
            line.end = line.next = place;
            count = NO_COUNT;
            break;
        }
        *text = rest;
    }
    if (count == NO_COUNT)
        text_count_unreadable(&reader->stacks.skipped, place);
    read_keys(reader, line);
    listed_stacks_set_thread(&reader->stacks,
                             cursor_over((struct bytes){(uint8_t *)reader->name.items, reader->name.count}, false),
                             reader->id);
    listed_stacks_end(&reader->stacks, count == NO_COUNT ? 0 : count);
}

static void read_maps(struct exchange *exchange)
{
    struct bpftrace_reader reader = {.stacks.exchange = exchange};
    struct cursor text = lines_of(exchange->input->files.items[0].bytes), line;
    choose_map(&reader, text);
    while (!exchange->failed && next_line(&text, &line)) {
        struct cursor map = map_of(line);
        if (cursor_left(&map) && is_shown(&reader, map))
            read_entry(&reader, (struct cursor){.next = map.end + 1, .end = line.end}, &text);
    }
    listed_stacks_finish(&reader.stacks);
    vector_free(&reader.maps);
    vector_free(&reader.name);
}

static bool load(struct profile *profile, struct input *input, const struct load_options *options, struct error *error)
{
    return exchange_load(profile, input, options, read_maps, error);
}

const struct format_reader bpftrace_format = {recognises, load};
