#include "formats/script/lines.h"

#include "base/clock.h"

// perf pads its numbers, and where a number could be one of two fields its width tells. These count the blank before.
enum { PERIOD_WIDTH = 11, ADDRESS_WIDTH = 17 };
enum { MOST_WORDS_BEFORE_TIME = 16, LONGEST_NAME = 16 };

static struct cursor between(const uint8_t *start, const uint8_t *end)
{
    struct cursor text = {.next = start, .end = end};
    skip_blanks(&text);
    trim_end(&text);
    return text;
}

static bool consists_of(struct cursor word, const char *characters)
{
    for (const uint8_t *next = word.next; next < word.end; next++)
        if (!*next || !strchr(characters, *next))
            return false;
    return cursor_left(&word) > 0;
}

static bool parse_address(struct cursor word, uint64_t *address)
{
    if (cursor_left(&word) > 2 && word.next[0] == '0' && word.next[1] == 'x')
        word.next += 2;
    *address = 0;
    for (const uint8_t *next = word.next; next < word.end; next++) {
        if (!is_hex_digit(*next))
            return false;
        *address = *address << 4 | ((*next & 15U) + 9U * (*next >> 6));
    }
    return cursor_left(&word) > 0 && cursor_left(&word) <= 16;
}

// "12.000345:"
static bool parse_seconds(struct cursor word, uint64_t *time)
{
    const uint8_t *point = line_ends_with(word, ":") ? memchr(word.next, '.', cursor_left(&word)) : NULL;
    uint64_t seconds, fraction;
    if (!point || word.end - point > 11 || !parse_decimal(between(word.next, point), &seconds) ||
        !parse_decimal(between(point + 1, word.end - 1), &fraction))
        return false;
    for (ptrdiff_t digits = word.end - point - 2; digits < 9; digits++)
        fraction *= 10;
    *time = seconds * NANOSECONDS_PER_SECOND + fraction;
    return true;
}

// A thread that has been reaped is -1.
static bool parse_id(struct cursor word, uint32_t *id)
{
    uint64_t number = NONE;
    if (!(cursor_left(&word) == 2 && line_starts_with(word, "-1")) && (!parse_decimal(word, &number) || number > NONE))
        return false;
    *id = (uint32_t)number;
    return true;
}

static unsigned parse_thread(struct cursor word, struct script_header *header)
{
    const uint8_t *slash = memchr(word.next, '/', cursor_left(&word));
    uint32_t pid, tid;
    if (!parse_id(between(word.next, slash ? slash : word.end), &pid) ||
        !parse_id(between(slash ? slash + 1 : word.next, word.end), &tid))
        return 0;
    header->pid = pid;
    header->tid = tid;
    return slash ? FIELD_THREAD | FIELD_PROCESS : FIELD_THREAD;
}

static bool parse_cpu(struct cursor word, uint32_t *cpu)
{
    return line_starts_with(word, "[") && line_ends_with(word, "]") &&
           parse_id(between(word.next + 1, word.end - 1), cpu);
}

// Walks a line from its end.
struct word_scanner {
    struct cursor line, word, rest; // `line` is `rest` and `word`
    size_t indent, width;
};

static void step_back(struct word_scanner *scanner)
{
    scanner->line = scanner->rest;
    scanner->word = take_last_word(&scanner->rest);
    scanner->width =
        (size_t)(scanner->word.end - scanner->rest.end) + (cursor_left(&scanner->rest) ? 0 : scanner->indent + 1);
}

// Names have blanks and numbers in them, so what precedes the time is read from the right. `is_anchored` says that a
// time or an event follows.
static void parse_start(struct cursor start, size_t indent, bool is_anchored, unsigned absent,
                        struct script_header *header)
{
    struct word_scanner scanner = {.rest = start, .indent = indent};
    step_back(&scanner);
    if (!(header->fields & FIELD_TIME) && scanner.width >= PERIOD_WIDTH &&
        parse_decimal(scanner.word, &header->period)) {
        header->fields |= FIELD_PERIOD;
        step_back(&scanner);
    }
    if (cursor_left(&scanner.word) > 8 && scanner.word.next[2] == ':' && consists_of(scanner.word, "0123456789:.")) {
        step_back(&scanner); // the time of day, and its date
        step_back(&scanner);
    }
    // The letters of -F misc.
    if (cursor_left(&scanner.word) && cursor_left(&scanner.word) <= 4 && cursor_left(&scanner.rest) &&
        consists_of(scanner.word, "KUHGgMESp") && (is_digit(scanner.rest.end[-1]) || scanner.rest.end[-1] == ']'))
        step_back(&scanner);
    if (parse_cpu(scanner.word, &header->cpu)) {
        header->fields |= FIELD_CPU;
        step_back(&scanner);
    }
    bool may_be_thread = !(absent & FIELD_THREAD) && (is_anchored || scanner.width >= THREAD_WIDTH);
    unsigned thread = may_be_thread ? parse_thread(scanner.word, header) : 0;
    header->thread_width = thread ? scanner.width : 0;
    header->is_thread_sure = thread && (thread & FIELD_PROCESS || scanner.width > cursor_left(&scanner.word) + 1);
    header->name = thread ? scanner.rest : scanner.line;
    header->fields |= thread | (cursor_left(&header->name) ? FIELD_NAME : 0);
}

// Other fields have addresses too, before and after the sample's own. Its own is the last that has a name.
static const uint8_t *find_address(struct cursor text, size_t indent)
{
    const uint8_t *last = NULL, *named = NULL, *first = text.next, *previous_end = text.next;
    for (struct cursor word; word = take_word(&text), cursor_left(&word); previous_end = word.end) {
        uint64_t address;
        size_t width = (size_t)(word.end - previous_end) + (previous_end == first ? indent : 0);
        if (line_starts_with(word, "=>"))
            break;
        if (width >= ADDRESS_WIDTH && parse_address(word, &address))
            last = word.next;
        else if (!line_starts_with(word, "|"))
            named = last;
    }
    return named ? named : last;
}

static void parse_end(struct cursor rest, struct script_header *header)
{
    const uint8_t *address = find_address(rest, 0);
    struct script_frame frame;
    if (!address && parse_script_frame(between(rest.next, rest.end), &frame) && cursor_left(&frame.module))
        address = rest.next;
    header->details = between(rest.next, address ? address : rest.end);
    header->frame = between(address ? address : rest.end, rest.end);
}

static bool is_event(struct cursor word)
{
    return cursor_left(&word) > 1 && word.end[-1] == ':' && !line_starts_with(word, "PERF_RECORD_");
}

static void parse_after_time(struct cursor rest, struct script_header *header)
{
    struct cursor after = rest, word = take_word(&after);
    if (word.end - rest.next < ADDRESS_WIDTH && parse_decimal(word, &header->period)) {
        header->fields |= FIELD_PERIOD;
        rest = after;
        word = take_word(&after);
    }
    if (is_event(word)) {
        header->fields |= FIELD_EVENT;
        header->event = between(word.next, word.end - 1);
        header->is_event_sure = true;
        rest = after;
    }
    parse_end(rest, header);
}

// A thread's name can hold what looks like a time, but perf prints six digits or more after the point.
static bool may_be_in_name(struct cursor line, struct cursor time)
{
    return time.end - line.next <= LONGEST_NAME && cursor_left(&time) < strlen("0.000000:");
}

static struct cursor find_time(struct cursor line, uint64_t *time)
{
    struct cursor rest = line, found = {0};
    for (size_t i = 0; i < MOST_WORDS_BEFORE_TIME && cursor_left(&rest); i++) {
        struct cursor word = take_word(&rest);
        if (parse_seconds(word, time) && !may_be_in_name(line, found = word))
            break;
    }
    return found;
}

// Parses a line as one without a time, whose event is this word. Returns whether a number comes before the event.
static bool parse_around_event(struct cursor line, struct cursor event, size_t indent, unsigned absent,
                               struct script_header *header)
{
    header->fields = FIELD_EVENT;
    header->event = between(event.next, event.end - 1);
    header->is_event_sure = event.end - line.next >= LONGEST_NAME;
    parse_start(between(line.next, event.next), indent, true, absent, header);
    parse_end((struct cursor){.next = event.end, .end = line.end}, header);
    return (header->fields & (FIELD_THREAD | FIELD_CPU | FIELD_PERIOD)) &&
           !memchr(header->name.next, ';', cursor_left(&header->name));
}

// A name can have a word that ends in a colon too. Then a later one has a name of a possible length before it.
static bool parse_without_time(struct cursor line, size_t indent, unsigned absent, struct script_header *header)
{
    const struct script_header blank = *header;
    const uint8_t *address = find_address(line, indent);
    struct cursor rest = line;
    bool is_sure = false;
    for (size_t i = 0; !(absent & FIELD_EVENT) && i < MOST_WORDS_BEFORE_TIME && cursor_left(&rest); i++) {
        struct cursor word = take_word(&rest);
        if (!is_event(word) || (address && address < word.next))
            continue;
        struct script_header candidate = blank;
        bool is_candidate_sure = parse_around_event(line, word, indent, absent, &candidate);
        if (!header->fields || (is_candidate_sure >= is_sure && cursor_left(&candidate.name) <= LONGEST_NAME)) {
            *header = candidate;
            is_sure = is_candidate_sure;
        }
        if (word.end - line.next > LONGEST_NAME)
            break;
    }
    if (!header->fields) {
        parse_start(between(line.next, address ? address : line.end), indent, false, absent, header);
        header->frame = between(address ? address : line.end, line.end);
    }
    return is_sure;
}

bool parse_script_header(struct cursor line, size_t indent, unsigned absent, struct script_header *header)
{
    struct cursor empty = {.next = line.end, .end = line.end};
    struct script_header timed = {.event = empty, .details = empty, .frame = empty, .cpu = NONE, .period = 1};
    *header = timed;
    struct cursor time = find_time(line, &timed.time);
    if (!cursor_left(&time) || ((absent & FIELD_TIME) && may_be_in_name(line, time)))
        return parse_without_time(line, indent, absent, header);
    if (may_be_in_name(line, time) && parse_without_time(line, indent, absent, header) && header->name.end > time.end)
        return true;
    *header = timed;
    header->fields = FIELD_TIME;
    parse_start(between(line.next, time.next), indent, true, absent, header);
    parse_after_time((struct cursor){.next = time.end, .end = line.end}, header);
    return true;
}

// The bracket that closes the one at `open`, or NULL.
static const uint8_t *find_closing(const uint8_t *open, const uint8_t *end)
{
    for (size_t depth = 0; open < end; open++)
        if ((depth += (size_t)((*open == '(') - (*open == ')'))) == 0)
            return open;
    return NULL;
}

// Symbols have brackets and blanks too, paths have "(deleted)", and more fields may follow. So it is the last bracket
// that holds a path or a [name], or else one word in brackets at the end. `text` follows the address.
static struct cursor find_module(struct cursor text)
{
    enum { LONGEST_PATH = 4096 };
    struct cursor word = {.next = text.end, .end = text.end};
    for (const uint8_t *open = text.end; (open = memrchr(text.next, '(', (size_t)(open - text.next)));) {
        if (text.end - open > LONGEST_PATH)
            break;
        const uint8_t *close = open > text.next && is_blank(open[-1]) ? find_closing(open, text.end) : NULL;
        if (!close || (close + 1 < text.end && !is_blank(close[1])))
            continue;
        struct cursor inside = {.next = open + 1, .end = close};
        if (open[1] == '/' || open[1] == '[' || line_starts_with(inside, "./") ||
            (cursor_left(&inside) == strlen("inlined") && line_starts_with(inside, "inlined")))
            return inside;
        if (close + 1 == text.end && !memchr(open, ' ', (size_t)(close - open)))
            word = inside;
    }
    return word;
}

static struct cursor without_offset(struct cursor text)
{
    const uint8_t *plus = cursor_left(&text) ? memrchr(text.next, '+', cursor_left(&text)) : NULL;
    struct cursor rest = {.next = plus ? plus + 1 : text.end, .end = text.end};
    uint64_t offset;
    if (plus && line_starts_with(rest, "0x") && parse_address(take_word(&rest), &offset))
        text.end = plus;
    return text;
}

bool parse_script_frame(struct cursor line, struct script_frame *frame)
{
    if (!parse_address(take_word(&line), &frame->address))
        return false;
    const uint8_t *arrow = memmem(line.next, cursor_left(&line), " => ", 4);
    uint64_t target;
    if (arrow && parse_address(take_word(&(struct cursor){.next = arrow + 3, .end = line.end}), &target))
        line.end = arrow;
    struct cursor module = find_module(line);
    frame->symbol = without_offset(between(line.next, module.next < line.end ? module.next - 1 : line.end));
    frame->inlined = cursor_left(&module) == strlen("inlined") && line_starts_with(module, "inlined");
    frame->module = frame->inlined ? between(line.end, line.end) : without_offset(module);
    return true;
}

bool parse_script_source(struct cursor line, struct script_source *source)
{
    *source = (struct script_source){.file = between(line.end, line.end), .inlined = line_ends_with(line, "(inlined)")};
    for (struct cursor rest = line, word; word = take_word(&rest), cursor_left(&word);) {
        const uint8_t *colon = memrchr(word.next, ':', cursor_left(&word));
        const uint8_t *bracket = memrchr(word.next, '[', cursor_left(&word));
        uint64_t address;
        if (colon && parse_id(between(colon + 1, word.end), &source->line)) {
            source->file = source->line ? between(line.next, colon) : source->file;
            return true;
        }
        if (line_starts_with(word, "??:") || (bracket && bracket > word.next && word.end[-1] == ']' &&
                                              parse_address(between(bracket + 1, word.end - 1), &address)))
            return true;
    }
    return false;
}

bool is_script_field_line(struct cursor line)
{
    if (parse_script_source(line, &(struct script_source){0}))
        return false;
    for (struct cursor word; word = take_word(&line), cursor_left(&word);)
        if (!consists_of(word, "0123456789abcdef") && !consists_of(word, "0123456789KMGTN/A") && *word.next != '/')
            return false;
    return true;
}

bool is_script_trailer(struct cursor line)
{
    static const char *const starts[] = {"ABI:", "AX:", "ilen:", "insn:", "IPC:", "metric:", "=>", "PERF_RECORD_"};
    for (size_t i = 0; i < COUNT_OF(starts); i++)
        if (line_starts_with(line, starts[i]))
            return true;
    struct cursor word = take_word(&line);
    bool is_source_code = *word.next == '|' && cursor_left(&word) > 1 && is_digit(word.next[1]);
    size_t slashes = 0;
    for (const uint8_t *next = word.next; next < word.end; next++)
        slashes += *next == '/';
    bool is_branch = slashes >= 5 && (memmem(word.next, cursor_left(&word), "/-/", 3) != NULL);
    return is_source_code || is_branch;
}
