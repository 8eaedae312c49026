// Reads the stacks that DTrace prints, and those of bcc's tools, which took its form: indented frames, and then the
// count on a line of its own. bcc has the thread before the count.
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

// Most lines must be indented, and lead up to a count that ends a paragraph.
static bool recognises(struct bytes content)
{
    enum { PROBED_SIZE = 1 << 20, HEADING_LINES = 8 };
    struct cursor rest = lines_of(bytes_slice(content, 0, MIN(content.size, PROBED_SIZE)));
    size_t lines = 0, pending = 0, in_stacks = 0;
    uint64_t count;
    for (struct listed_line line; next_listed_line(&rest, &line); lines++) {
        if (parse_decimal(line.text, &count) && line.indent)
            in_stacks += pending ? pending + 1 : 0;
        pending = line.indent && !parse_decimal(line.text, &count) ? pending + 1 : 0;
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

static void read_stacks(struct exchange *exchange)
{
    struct listed_stacks stacks = {.exchange = exchange};
    struct cursor text = lines_of(exchange->input->files.items[0].bytes);
    const uint8_t *first = NULL; // the present stack's first line
    size_t frame_indent = 0;     // if its frames are DTrace's
    for (struct listed_line line; next_listed_line(&text, &line);) {
        uint64_t count = 0;
        // Only DTrace has a blank line within a stack, after the kernel's part. Anything else before one is a heading.
        if (!line.indent || (line.follows_blank && !frame_indent)) {
            if (first && exchange->rows.count)
                text_count_unreadable(&stacks.skipped, first);
            listed_stacks_end(&stacks, 0);
            first = NULL;
            frame_indent = 0;
        }
        bool ends = parse_decimal(line.text, &count);
        if (!line.indent && !ends)
            continue;
        first = first ? first : line.text.next;
        bool is_taken = ends || read_thread(&stacks, line.text) ||
                        (cursor_left(&line.text) == 2 && line_starts_with(line.text, "--"));
        if (!is_taken && is_key(&line, text, frame_indent)) {
            struct cursor name = line.text;
            ends = frame_indent && parse_decimal(take_last_word(&name), &count);
            listed_stacks_set_thread(&stacks, ends ? name : line.text, 0);
        } else if (!is_taken) {
            frame_indent = memchr(line.text.next, '`', cursor_left(&line.text)) ? line.indent : frame_indent;
            listed_stacks_add_frame(&stacks, line.text);
        }
        if (ends) {
            listed_stacks_mark_kernel(&stacks, 0);
            listed_stacks_end(&stacks, count);
            first = NULL;
            frame_indent = 0;
        }
    }
    if (first)
        text_count_unreadable(&stacks.skipped, first);
    exchange->event = "counted stacks";
    exchange_check_event(exchange);
    listed_stacks_finish(&stacks);
}

static bool load(struct profile *profile, struct input *input, const struct load_options *options, struct error *error)
{
    return exchange_load(profile, input, options, read_stacks, error);
}

const struct format_reader dtrace_format = {recognises, load};
