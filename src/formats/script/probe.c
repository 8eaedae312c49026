// Tells the text of `perf script` from other text, and finds out how its samples begin.
#include "formats/script/read.h"
#include "formats/text/warnings.h"

enum { PROBED_LINES = 2000, PROBED_SIZE = 4 << 20, LONGEST_VAGUE_NAME = 64, PADDED_NAME_WIDTH = 16 };

static bool is_frame(const struct script_line *line)
{
    struct script_frame frame;
    return parse_script_frame(line->text, &frame) && (line->has_tab || cursor_left(&frame.module));
}

static bool has_frame_next(struct cursor rest)
{
    enum { MOST_WARNINGS = 8 };
    struct script_line next;
    for (size_t i = 0; i < MOST_WARNINGS && next_script_line(&rest, &next); i++)
        if (!find_perf_warning(next.text))
            return next.has_tab && is_frame(&next);
    return false;
}

bool script_begins_sample(enum script_layout layout, unsigned absent, const struct script_line *line,
                          struct cursor rest, struct script_header *header)
{
    if (layout == LAYOUT_CALLCHAINS || is_comment_line(line->text))
        return false;
    if (parse_script_header(line->text, line->indent, absent, header))
        return true;
    if (layout == LAYOUT_HEADERS || line->has_tab || cursor_left(&header->name) > LONGEST_VAGUE_NAME)
        return false;
    // A folded stack's weight can be as long as an address. But perf pads a name, and would not end with that.
    if (layout == LAYOUT_ADDRESSES)
        return cursor_left(&header->frame) > 0 &&
               (line->indent || !parse_decimal(header->frame, &(uint64_t){0}) || header->fields != FIELD_NAME) &&
               !memchr(header->name.next, ';', cursor_left(&header->name));
    // Only perf's padding of the name tells such a line from a folded stack and its weight.
    if (layout == LAYOUT_THREADS)
        return line->indent && line->indent + cursor_left(&header->name) == PADDED_NAME_WIDTH &&
               (header->fields & FIELD_THREAD) && !memchr(header->name.next, ';', cursor_left(&header->name));
    // Source lines and trailers are indented, and names are not.
    return (!line->indent || (header->fields & ~(unsigned)FIELD_NAME)) && has_frame_next(rest);
}

struct line_counts {
    size_t lines, details; // all that are not comments or warnings; those that belong to a sample
    size_t callchains;
    size_t tracer_frames; // in DTrace's or SystemTap's form
    bool has_tabs;
    struct candidate {
        size_t headers, named, timed;
        unsigned fields;
    } layouts[LAYOUT_THREADS + 1];
};

static void count_line(struct line_counts *counts, struct script_probe *probe, const struct script_line *line,
                       struct cursor rest)
{
    static const enum script_layout layouts[] = {LAYOUT_HEADERS, LAYOUT_VAGUE_HEADERS, LAYOUT_ADDRESSES,
                                                 LAYOUT_THREADS};
    struct script_header header;
    struct cursor words = line->text, first = take_word(&words);
    counts->lines++;
    counts->tracer_frames += line_starts_with(first, "0x") || memchr(first.next, '`', cursor_left(&first));
    for (size_t i = 0; i < COUNT_OF(layouts) && !(line->has_tab && is_frame(line)); i++) {
        if (!script_begins_sample(layouts[i], 0, line, rest, &header))
            continue;
        counts->layouts[layouts[i]].headers++;
        counts->layouts[layouts[i]].named += (header.fields & (FIELD_NAME | FIELD_EVENT)) != 0;
        counts->layouts[layouts[i]].timed += (header.fields & FIELD_TIME) != 0;
        counts->layouts[layouts[i]].fields |= header.fields;
        if (!probe->first_time && !line_starts_with(header.details, "PERF_RECORD_"))
            probe->first_time = header.time;
        return;
    }
    counts->has_tabs |= line->has_tab;
    counts->callchains += line->has_tab && line->follows_blank && is_frame(line);
    counts->details += is_frame(line) || is_script_trailer(line->text) ||
                       (line->indent && is_script_field_line(line->text) && counts->has_tabs) ||
                       (line->indent && parse_script_source(line->text, &(struct script_source){0}));
}

// Without a time, a header that seems sure may owe that to its name, as "Worker 1 cycles:" does. Then the layout must
// be the one that admits the other headers too.
static enum script_layout choose_layout(const struct line_counts *counts)
{
    const struct candidate *sure = &counts->layouts[LAYOUT_HEADERS], *addresses = &counts->layouts[LAYOUT_ADDRESSES];
    size_t vague = counts->layouts[LAYOUT_VAGUE_HEADERS].headers, threads = counts->layouts[LAYOUT_THREADS].headers;
    if (sure->timed > vague + addresses->named + threads)
        return LAYOUT_HEADERS;
    if ((sure->headers && (vague || counts->has_tabs)) || vague * 2 > counts->callchains)
        return LAYOUT_VAGUE_HEADERS;
    if (counts->callchains)
        return LAYOUT_CALLCHAINS;
    // A tracer pads its counts as perf does its addresses.
    if (sure->headers ? addresses->named * 2 > addresses->headers : addresses->headers > counts->tracer_frames * 2)
        return LAYOUT_ADDRESSES;
    if (threads && (threads + sure->headers) * 2 > counts->lines)
        return LAYOUT_THREADS;
    return sure->headers ? LAYOUT_HEADERS : LAYOUT_UNKNOWN;
}

struct script_probe script_probe_text(struct bytes text)
{
    struct cursor rest = lines_of(bytes_slice(text, 0, MIN(text.size, PROBED_SIZE)));
    struct script_probe probe = {.comments = rest};
    struct line_counts counts = {0};
    for (struct script_line line; counts.lines < PROBED_LINES && next_script_line(&rest, &line);) {
        if (is_comment_line(line.text) || find_perf_warning(line.text))
            continue;
        if (!counts.lines)
            probe.comments.end = line.text.next;
        count_line(&counts, &probe, &line, rest);
    }
    size_t sure = counts.layouts[LAYOUT_HEADERS].headers, vague = counts.layouts[LAYOUT_VAGUE_HEADERS].headers,
           addresses = counts.layouts[LAYOUT_ADDRESSES].headers, threads = counts.layouts[LAYOUT_THREADS].headers;
    // A shell's prompt and a few remarks may stand around a short text.
    if ((sure + vague + addresses + threads + counts.details) * 3 <= counts.lines)
        return probe;
    probe.layout = choose_layout(&counts);
    probe.absent = probe.layout == LAYOUT_HEADERS ? 0 : FIELD_TIME;
    probe.fields = (counts.layouts[probe.layout].fields | counts.layouts[LAYOUT_HEADERS].fields) & ~probe.absent;
    return probe;
}

struct cursor script_comment(const struct script_probe *probe, const char *start)
{
    for (struct cursor line, rest = probe->comments; next_line(&rest, &line);)
        if (line_starts_with(line, start))
            return (struct cursor){.next = line.next + strlen(start), .end = line.end};
    return cursor_over((struct bytes){0}, false);
}
