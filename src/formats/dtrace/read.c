// Reads the stacks that DTrace prints, and those of bcc and SystemTap, which took its form: indented frames, and then
// the count on a line of its own. bcc has the thread before the count.
//
//         libc.so.1`read+0x15            vfs_read
//         bash`main+0x4a                 --
//           30                           read
//                                        -                bash (4711)
//                                            30
#include "formats/text/listed_stacks.h"

struct listed_line {
    struct cursor text;
    size_t indent;
    bool follows_blank;
};

static bool next_listed_line(struct cursor *rest, struct listed_line *line)
{
    const uint8_t *previous_end = rest->next;
    if (!next_line(rest, &line->text))
        return false;
    const uint8_t *start = line->text.next;
    while (start > previous_end && start[-1] != '\n')
        start--;
    line->indent = (size_t)(line->text.next - start);
    line->follows_blank = start > previous_end;
    return true;
}

static bool has_module(struct cursor line)
{
    return memchr(line.next, '`', cursor_left(&line)) || line_starts_with(line, "0x");
}

static bool is_numbers(struct cursor line)
{
    for (struct cursor word; word = take_word(&line), cursor_left(&word);)
        if (!parse_decimal(word, &(uint64_t){0}))
            return false;
    return true;
}

// Most lines must be indented, and lead up to a count that ends a paragraph.
static bool recognises(struct bytes content)
{
    enum { PROBED_SIZE = 1 << 20, HEADING_LINES = 8 };
    struct cursor rest = lines_of(bytes_slice(content, 0, MIN(content.size, PROBED_SIZE)));
    size_t lines = 0, pending = 0, in_stacks = 0;
    bool has_key = false;
    for (struct listed_line line; next_listed_line(&rest, &line); lines++) {
        bool is_number = parse_decimal(line.text, &(uint64_t){0}) || (pending && is_numbers(line.text));
        if (is_number && line.indent) {
            in_stacks += pending ? has_key + pending + 1 : 0;
            has_key = !pending;
        }
        pending = line.indent && !is_number ? pending + 1 : 0;
    }
    return in_stacks && (in_stacks + pending + HEADING_LINES) * 4 >= lines * 3;
}

// bcc's forms are "- NAME (ID)", "NAME [ID]" and "target: NAME ID".
static bool read_thread(struct listed_stacks *stacks, struct cursor line)
{
    struct cursor name = line, id = take_last_word(&name), rest = name, mark = take_word(&rest);
    bool is_marked = (cursor_left(&mark) == 1 && *mark.next == '-') || line_starts_with(line, "target: ");
    bool is_bracketed =
        cursor_left(&id) > 2 && (*id.next == '(' ? is_marked : *id.next == '[' && line_ends_with(id, "]"));
    uint64_t number;
    if (!(is_marked || is_bracketed) ||
        !parse_decimal((struct cursor){.next = id.next + is_bracketed, .end = id.end - is_bracketed}, &number))
        return false;
    name = is_marked ? rest : name;
    skip_blanks(&name);
    if (line_starts_with(name, "b'") && line_ends_with(name, "'") && cursor_left(&name) > 2)
        name = (struct cursor){.next = name.next + 2, .end = name.end - 1};
    listed_stacks_set_thread(stacks, name, (uint32_t)number);
    return true;
}

// DTrace prints an aggregation's other keys, such as `execname`, less indented than its frames: above them, or below
// them and with the count.
static bool is_key(const struct listed_line *line, struct cursor rest, size_t frame_indent)
{
    struct listed_line next;
    if (has_module(line->text))
        return false;
    return frame_indent ? line->indent < frame_indent
                        : next_listed_line(&rest, &next) && !next.follows_blank && has_module(next.text) &&
                              next.indent > line->indent;
}

// DTrace sets its keys apart with several blanks. Those that are text name the thread. A number could be anything.
static void read_keys(struct listed_stacks *stacks, struct cursor keys)
{
    AUTO_FREE text_buffer name = {0};
    for (skip_blanks(&keys); cursor_left(&keys); skip_blanks(&keys)) {
        const uint8_t *gap = memmem(keys.next, cursor_left(&keys), "  ", 2);
        struct cursor key = {.next = keys.next, .end = gap ? gap : keys.end};
        keys.next = key.end;
        if (is_numbers(key))
            continue;
        text_add(&name, name.count ? ", " : "");
        text_append(&name, (const char *)key.next, cursor_left(&key));
    }
    if (name.count)
        listed_stacks_set_thread(stacks, cursor_over((struct bytes){(uint8_t *)name.items, name.count}, false), 0);
}

struct dtrace_reader {
    struct listed_stacks stacks;
    bool has_paragraphs;  // Blank lines set the stacks apart. SystemTap's scripts print none.
    bool is_dtrace;       // A frame has DTrace's form.
    const uint8_t *first; // the present stack's first line
    size_t frame_indent;  // if its frames are DTrace's
};

static void survey(struct dtrace_reader *reader, struct cursor text)
{
    bool follows_number = false;
    for (struct listed_line line; next_listed_line(&text, &line);) {
        reader->is_dtrace |= line.indent && memchr(line.text.next, '`', cursor_left(&line.text));
        reader->has_paragraphs |= line.follows_blank && (follows_number || reader->is_dtrace);
        follows_number = parse_decimal(line.text, &(uint64_t){0});
        if (line.indent && line_starts_with(line.text, "waker: "))
            exchange_fail(reader->stacks.exchange, ERROR_NOT_A_PROFILE,
                          "it has the stacks of wakers, as bcc's offwaketime and wakeuptime list them, which we do "
                          "not read. Run the tool with -f, which writes folded stacks");
    }
}

// Whether a line of numbers holds only keys, such as `pid`, and no count.
static bool lacks_count(const struct dtrace_reader *reader, const struct listed_line *line, struct cursor rest)
{
    enum { INTEGER_KEY_WIDTH = 9 }; // DTrace's counts are wider.
    struct listed_line next;
    if (!next_listed_line(&rest, &next) || !next.indent)
        return false;
    if (next.follows_blank) // An empty stack may follow the key.
        return reader->is_dtrace && !reader->first && line->indent + cursor_left(&line->text) == INTEGER_KEY_WIDTH;
    if (reader->first)
        return reader->has_paragraphs && reader->is_dtrace && has_module(next.text);
    return reader->has_paragraphs || !memmem(next.text.next, cursor_left(&next.text), " : ", 3);
}

static void end_stack(struct dtrace_reader *reader, uint64_t count)
{
    listed_stacks_mark_kernel(&reader->stacks, 0, reader->stacks.frames.count);
    listed_stacks_end(&reader->stacks, count);
    reader->first = NULL;
    reader->frame_indent = 0;
}

// bcc puts one between the kernel's frames and the user's.
static bool is_delimiter(struct cursor line)
{
    return cursor_left(&line) <= 2 && *line.next == '-' && line.end[-1] == '-';
}

static void read_line(struct dtrace_reader *reader, const struct listed_line *line, struct cursor rest)
{
    struct listed_stacks *stacks = &reader->stacks;
    struct cursor keys = line->text;
    uint64_t count = 0;
    bool ends_in_number = parse_decimal(take_last_word(&keys), &count);
    if (is_numbers(line->text) && (line->indent || !cursor_left(&keys))) {
        if (!lacks_count(reader, line, rest))
            end_stack(reader, count);
        return;
    }
    if (!line->indent)
        return;
    reader->first = reader->first ? reader->first : line->text.next;
    if (read_thread(stacks, line->text) || is_delimiter(line->text))
        return;
    if (!is_key(line, rest, reader->frame_indent)) {
        if (memchr(line->text.next, '`', cursor_left(&line->text)))
            reader->frame_indent = line->indent;
        listed_stacks_add_frame(stacks, line->text);
    } else if (reader->frame_indent && ends_in_number && !lacks_count(reader, line, rest)) {
        read_keys(stacks, keys);
        end_stack(reader, count);
    } else {
        read_keys(stacks, line->text);
    }
}

static void read_stacks(struct exchange *exchange)
{
    struct dtrace_reader reader = {.stacks.exchange = exchange};
    struct cursor text = lines_of(exchange->input->files.items[0].bytes);
    survey(&reader, text);
    for (struct listed_line line; !exchange->failed && next_listed_line(&text, &line);) {
        // Only DTrace has a blank line within a stack, after the kernel's part. Anything else before one is a heading.
        if (!line.indent || (line.follows_blank && !reader.frame_indent)) {
            if (reader.first && exchange->rows.count)
                text_count_unreadable(&reader.stacks.skipped, reader.first);
            end_stack(&reader, 0);
        }
        read_line(&reader, &line, text);
    }
    if (reader.first)
        text_count_unreadable(&reader.stacks.skipped, reader.first);
    exchange->event = "counted stacks";
    exchange_check_event(exchange);
    listed_stacks_finish(&reader.stacks);
}

static bool load(struct profile *profile, struct input *input, const struct load_options *options, struct error *error)
{
    return exchange_load(profile, input, options, read_stacks, error);
}

const struct format_reader dtrace_format = {recognises, load};
