#include "compat/collapse_lines.h"

static const uint8_t *skip_forward(const uint8_t *next, const uint8_t *end, bool (*skips)(uint8_t))
{
    while (next < end && skips(*next))
        next++;
    return next;
}

static const uint8_t *skip_back(const uint8_t *start, const uint8_t *end, bool (*skips)(uint8_t))
{
    while (end > start && skips(end[-1]))
        end--;
    return end;
}

static bool is_slash(uint8_t byte)
{
    return byte == '/';
}

static bool is_not_space(uint8_t byte)
{
    return !is_space(byte);
}

static bool is_lower_hex(uint8_t byte)
{
    return is_digit(byte) || (byte >= 'a' && byte <= 'f');
}

static bool is_word_byte(uint8_t byte)
{
    return is_digit(byte) || (uint8_t)((byte | 0x20) - 'a') < 26 || byte == '_';
}

static bool is_text(struct cursor span, const char *text)
{
    return cursor_left(&span) == strlen(text) && line_starts_with(span, text);
}

// An event counts only at the end of the line, and after another field that ends in a colon.
static void parse_event(struct cursor line, struct collapse_header *header)
{
    const uint8_t *end = skip_back(line.next, line.end, is_space), *event = skip_back(line.next, end, is_not_space);
    const uint8_t *period_end = skip_back(line.next, event, is_space);
    const uint8_t *period = skip_back(line.next, period_end, is_digit), *colon = skip_back(line.next, period, is_space);
    bool found = end - event > 1 && end[-1] == ':' && colon > line.next && colon[-1] == ':';
    header->event = span_of(event, found ? end - 1 : event);
    header->period = span_of(period, found && !is_text(span_of(period, period_end), "0") ? period_end : period);
}

// The name has two bytes at least, and ends before the first number that stands alone.
bool parse_collapse_header(struct cursor line, struct collapse_header *header)
{
    if (cursor_left(&line) < 2 || is_space(*line.next))
        return false;
    for (const uint8_t *end = line.next + 2; (end = skip_forward(end, line.end, is_not_space)) < line.end;) {
        const uint8_t *first = skip_forward(end, line.end, is_space),
                      *first_end = skip_forward(first, line.end, is_digit);
        const uint8_t *second = skip_forward(first_end, line.end, is_slash);
        const uint8_t *second_end = skip_forward(second, line.end, is_digit);
        if (first_end == first || second_end == line.end || !is_space(*second_end)) {
            end = first;
            continue;
        }
        bool has_both = second_end > second && !is_text(span_of(second, second_end), "0");
        header->name = span_of(line.next, end);
        header->pid = span_of(first, has_both ? first_end : first);
        header->tid = has_both ? span_of(second, second_end) : span_of(first, first_end);
        parse_event(line, header);
        return true;
    }
    return false;
}

void add_root_name(text_buffer *text, const struct collapse_header *header, const struct collapse_options *options)
{
    size_t start = text->count;
    add_span(text, header->name);
    for (char *next = text->items + start; next < text->items + text->count; next++)
        if (*next == ' ')
            *next = '_';
    if (options->pid || options->tid) {
        text_add(text, cursor_left(&header->pid) ? "-" : "-?");
        add_span(text, header->pid);
    }
    if (options->tid) {
        text_add(text, "/");
        add_span(text, header->tid);
    }
}

// The module is between the last bracket that closes and the last before it that opens after a space. A line without
// a symbol gives up the byte before that.
bool parse_collapse_frame(struct cursor line, struct collapse_frame *frame)
{
    const uint8_t *address = skip_forward(line.next, line.end, is_space);
    const uint8_t *address_end = skip_forward(address, line.end, is_word_byte);
    const uint8_t *close = memrchr(address, ')', (size_t)(line.end - address)), *open = close;
    while (open && (open = memrchr(address, '(', (size_t)(open - address))) && (open == address || open[-1] != ' '))
        continue;
    if (!open || address_end == address || open - address < 3)
        return false;
    const uint8_t *symbol = MIN(skip_forward(address_end, line.end, is_space), open - 2);
    *frame = (struct collapse_frame){span_of(address, MIN(address_end, symbol)), span_of(symbol, open - 1),
                                     span_of(open + 1, close)};
    return true;
}

struct cursor bare_symbol(struct cursor symbol)
{
    struct cursor rest = span_of(symbol.next, skip_back(symbol.next, symbol.end, is_lower_hex));
    return rest.end < symbol.end && line_ends_with(rest, "+0x") ? span_of(rest.next, rest.end - strlen("+0x")) : symbol;
}

bool has_numbered(struct cursor text, const char *before, const char *after)
{
    for (const uint8_t *found; (found = find_in(text, before)); text.next = found + 1) {
        const uint8_t *digits = found + strlen(before), *next = skip_forward(digits, text.end, is_digit);
        size_t matched = 0;
        while (after[matched] && next + matched < text.end &&
               (after[matched] == '?' || (uint8_t)after[matched] == next[matched]))
            matched++;
        if (next > digits && !after[matched])
            return true;
    }
    return false;
}

static void add_unknown_name(text_buffer *text, const struct collapse_frame *frame, bool with_address)
{
    const uint8_t *slash = memrchr(frame->module.next, '/', cursor_left(&frame->module));
    text_add(text, "[");
    if (is_text(frame->module, "[unknown]"))
        text_add(text, "unknown");
    else
        add_span(text, span_of(slash ? slash + 1 : frame->module.next, frame->module.end));
    if (with_address) {
        text_add(text, " <");
        add_span(text, frame->address);
        text_add(text, ">");
    }
    text_add(text, "]");
}

// A name is cut at its first bracket, unless it looks like a Go method: package.(Type).Method.
static struct cursor without_arguments(struct cursor name)
{
    const uint8_t *receiver = find_in(name, ".(");
    if (receiver && find_in(span_of(receiver + 2, name.end), ")."))
        return name;
    for (const uint8_t *open = name.next; (open = memchr(open, '(', (size_t)(name.end - open))); open++)
        if (!line_starts_with(span_of(open, name.end), "(anonymous namespace)"))
            return span_of(name.next, open);
    return name;
}

// In place, from `start` on.
static void tidy_name(text_buffer *text, size_t start, bool is_java)
{
    struct cursor name = without_arguments(span_of_text(text->items + start, text->count - start));
    bool drops_letter = is_java && find_in(name, "/");
    char *out = text->items + start;
    for (const uint8_t *next = name.next; next < name.end; next++) {
        if (*next == '"' || *next == '\'')
            continue;
        if (!drops_letter || *next != 'L')
            *out++ = (char)(*next == ';' ? ':' : *next);
        drops_letter = false;
    }
    text_cut(text, (size_t)(out - text->items));
}

static const char *mark_of(struct cursor module, const struct collapse_options *options)
{
    if ((options->kernel || options->all) && (line_starts_with(module, "[") || line_ends_with(module, "vmlinux")) &&
        !find_in(module, "unknown"))
        return "_[k]";
    return (options->jit || options->all) && has_numbered(module, "/tmp/perf-", ".map") ? "_[j]" : "";
}

// perf-map-agent joins inlined methods with ->, so every name is split there.
void add_frame_names(text_buffer *text, const struct collapse_frame *frame, bool is_java,
                     const struct collapse_options *options)
{
    struct cursor rest = bare_symbol(frame->symbol);
    if (line_starts_with(rest, "("))
        return;
    while (line_ends_with(rest, "->"))
        rest.end -= strlen("->");
    bool has_source = options->source_lines;
    for (bool is_first = true; cursor_left(&rest); is_first = false) {
        const uint8_t *arrow = find_in(rest, "->");
        struct cursor name = span_of(rest.next, arrow ? arrow : rest.end);
        rest.next = arrow ? arrow + strlen("->") : rest.end;
        text_add(text, ";");
        size_t start = text->count;
        if (is_text(name, "[unknown]"))
            add_unknown_name(text, frame, options->addresses);
        else
            add_span(text, name);
        tidy_name(text, start, is_java);
        bool is_marked = find_in(span_of_text(text->items + start, text->count - start), "_[i]");
        text_add(text, is_first ? mark_of(frame->module, options) : is_marked ? "" : "_[i]");
        has_source &= !is_text(name, "[unknown]") || !is_text(frame->module, "[unknown]");
        if (has_source)
            text_append(text, &(char){SOURCE_LINE_GAP}, 1);
    }
}

// Without what stands in square brackets, which is the address where perf knows no line.
void add_source_line(text_buffer *text, struct cursor line)
{
    AUTO_FREE text_buffer kept = {0};
    for (const uint8_t *open, *close; (open = find_in(line, "[")) && (close = find_in(span_of(open, line.end), "]"));
         line.next = close + 1)
        add_span(&kept, span_of(line.next, open));
    add_span(&kept, line);
    line = span_of_text(kept.items, kept.count);
    line.next = skip_forward(line.next, line.end, is_space);
    line.end = skip_back(line.next, line.end, is_space);
    text_add(text, cursor_left(&line) ? ":" : "");
    add_span(text, line);
}
