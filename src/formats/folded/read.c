// Reads folded stacks: lines of `root;…;leaf WEIGHT`, or with two weights, from before and after a change.
#include "formats/import.h"
#include "formats/text/shards.h"
#include "formats/text/warnings.h"

#include <math.h>

enum { PROBED_LINES = 1000, HEADING_LINES = 8, PROBED_SIZE = 1 << 20, LONGEST_WEIGHT = 40, EXACT_DIGITS = 18 };

struct weight {
    uint64_t whole; // UINT64_MAX if it is too large
    uint32_t billionths;
};

// A stack's text up to one of its semicolons.
struct prefix {
    size_t length;
    uint32_t stack;
    bool truncated;
};

struct folded_worker {
    struct string_table texts;
    index_vector frames; // by text
    VECTOR(struct prefix) prefixes;
    text_buffer name;
    uint64_t sum; // of the whole parts, rounded up; it saturates
    unsigned decimals;
};

struct folded_reader {
    struct text_shard *shards;
    struct folded_worker *workers;
    unsigned columns, decimals;
};

static bool parse_real(struct cursor word, struct weight *weight)
{
    char text[LONGEST_WEIGHT + 1] = {0}, *end;
    if (cursor_left(&word) > LONGEST_WEIGHT || (!is_digit(*word.next) && *word.next != '.'))
        return false;
    memcpy(text, word.next, cursor_left(&word));
    long double value = strtold(text, &end), whole = floorl(value);
    if (end != text + cursor_left(&word) || strpbrk(text, "xX"))
        return false;
    *weight = whole < 0x1p63L ? (struct weight){(uint64_t)whole, (uint32_t)lrintl((value - whole) * 1e9L)}
                              : (struct weight){UINT64_MAX, 0};
    return true;
}

// Takes a number and the blanks before it off the end of a line that has more.
static bool take_weight(struct cursor *line, struct weight *weight)
{
    struct cursor rest = *line, word = take_last_word(&rest);
    if (!cursor_left(&rest))
        return false;
    *weight = (struct weight){0};
    if (!(cursor_left(&word) <= EXACT_DIGITS && parse_decimal(word, &weight->whole)) && !parse_real(word, weight))
        return false;
    *line = rest;
    return true;
}

// Whether a line, less its last number, is still a row of a table of numbers. A stack has a name.
static bool is_row_of_numbers(struct cursor line)
{
    struct cursor rest = line;
    struct weight weight;
    if (memchr(line.next, ';', cursor_left(&line)))
        return false;
    unsigned numbers = 0;
    while (numbers < 2 && take_weight(&rest, &weight))
        numbers++;
    if (numbers == 2)
        return true;
    while (cursor_left(&line) && (is_digit(*line.next) || strchr(" \t+-*.,%", *line.next)))
        line.next++;
    return !cursor_left(&line);
}

// How many weights the lines end in, or 0 if they are not folded stacks.
static unsigned count_columns(struct bytes text)
{
    size_t single = 0, paired = 0, nested = 0, other = 0;
    struct cursor rest = lines_of(text), line;
    while (single + paired + other < PROBED_LINES && rest.next - text.data < PROBED_SIZE && next_line(&rest, &line)) {
        struct weight weight;
        if (is_comment_line(line) || find_perf_warning(line))
            continue;
        if (memchr(line.next, 0, cursor_left(&line)) || !take_weight(&line, &weight) || is_row_of_numbers(line)) {
            other++;
            continue;
        }
        nested += memchr(line.next, ';', cursor_left(&line)) != NULL;
        (*(take_weight(&line, &weight) ? &paired : &single))++;
    }
    // Prose and logs have lines that end in a number too, but few of those have a semicolon.
    if (single + paired + 9 * nested <= 3 * other || other > single + paired + HEADING_LINES)
        return 0;
    return paired > 3 * single ? 2 : 1;
}

static bool recognises(struct bytes content)
{
    return count_columns(content) > 0;
}

// The marks are those of the FlameGraph scripts, and of async-profiler for the JVM's tiers.
static struct frame frame_named(struct profile *profile, struct folded_worker *worker, char *name)
{
    struct frame frame = {.module = NONE};
    size_t length = strlen(name);
    char *mark = name + length - MIN(length, strlen("_[k]"));
    if (mark > name && starts_with(mark, "_[") && strchr("kjiw01", mark[2]) && mark[3] == ']') {
        frame.kind = mark[2] == 'k' ? FRAME_KERNEL : strchr("j01", mark[2]) ? FRAME_JIT : FRAME_USER;
        frame.inlined = mark[2] == 'i';
        *mark = 0;
    }
    if (is_marker_name(name))
        frame.kind = FRAME_MARKER;
    frame.unnamed = is_placeholder_name(name);
    demangle_printed_name(name, &worker->name);
    frame.name = profile_string(profile, text_string(&worker->name));
    return frame;
}

static uint32_t frame_of(struct profile *profile, struct folded_worker *worker, const uint8_t *text, size_t length)
{
    uint32_t number = intern_bytes(&worker->texts, text, length);
    if (number > worker->frames.count) {
        AUTO_FREE char *name = copy_string(string_at(&worker->texts, number));
        struct frame frame = frame_named(profile, worker, name);
        vector_push(&worker->frames, table_intern(&profile->frames, &frame));
    }
    return worker->frames.items[number - 1];
}

// Sorted lines begin like the one before, whose prefixes are then used again.
static struct prefix read_stack(struct profile *profile, struct folded_worker *worker, struct cursor line,
                                size_t shared)
{
    while (worker->prefixes.count && vector_last(&worker->prefixes)->length > shared)
        worker->prefixes.count--;
    struct prefix prefix = worker->prefixes.count ? *vector_last(&worker->prefixes) : (struct prefix){0};
    while (prefix.length < cursor_left(&line)) {
        const uint8_t *start = line.next + prefix.length, *end = memchr(start, ';', (size_t)(line.end - start));
        size_t length = (size_t)((end ? end : line.end) - start);
        if (length) {
            uint32_t number = frame_of(profile, worker, start, length);
            const struct frame *frame = &profile->frames.items[number];
            prefix.stack = stack_push(&profile->stacks, prefix.stack, number);
            prefix.truncated |=
                frame->kind == FRAME_MARKER && equal_strings(profile_text(profile, frame->name), TRUNCATED_NAME);
        }
        prefix.length += length + 1;
        vector_push(&worker->prefixes, prefix);
    }
    return prefix;
}

static struct amount amount_of(struct folded_worker *worker, struct weight weight, unsigned decimals)
{
    uint64_t count = weight.whole + (weight.billionths > 0);
    if (__builtin_add_overflow(worker->sum, count, &worker->sum))
        worker->sum = UINT64_MAX;
    if (!weight.billionths && !decimals)
        return (struct amount){count, count};
    unsigned needed = weight.billionths % 1000 ? 9 : weight.billionths % 1000000 ? 6 : weight.billionths ? 3 : 0;
    worker->decimals = MAX(worker->decimals, needed);
    uint64_t step = power_of_ten(MOST_DECIMALS - decimals);
    return (struct amount){weight.whole * power_of_ten(decimals) + (weight.billionths + step / 2) / step, count};
}

static void read_piece(void *context, struct cursor piece, struct text_shard *shard, unsigned job)
{
    const struct folded_reader *reader = context;
    struct folded_worker *worker = &reader->workers[job];
    uint32_t thread = table_intern(&shard->profile.threads, &(struct thread){0});
    for (struct cursor line, previous = {0}; next_line(&piece, &line);) {
        struct weight weights[2];
        if (is_comment_line(line))
            continue;
        if (!take_weight(&line, &weights[reader->columns - 1]) ||
            (reader->columns == 2 && !take_weight(&line, &weights[0]))) {
            text_count_unreadable(shard, line.next);
            continue;
        }
        struct prefix whole = read_stack(&shard->profile, worker, line, shared_length(line, previous));
        previous = line;
        for (unsigned column = 0; column < reader->columns; column++) {
            struct sample sample = {
                {whole.stack, thread, (uint16_t)column, whole.truncated ? STACK_BROKEN_UNWIND : STACK_UNVERIFIED,
                 false},
                amount_of(worker, weights[column], reader->decimals),
            };
            if (sample.amount.count)
                profile_add_sample(&shard->profile, sample);
        }
    }
}

// Gives the decimals that the weights need and 63 bits have room for, or NONE if even their whole parts overflow.
static unsigned read_shards(struct folded_reader *reader, const struct input *input, const struct load_options *options)
{
    reader->workers = allocate(options->jobs, sizeof *reader->workers);
    reader->shards = text_read_shards(input, options, (struct text_reader){NULL, read_piece, reader});
    unsigned decimals = reader->decimals;
    long double sum = 0;
    for (struct folded_worker *worker = reader->workers; worker < reader->workers + options->jobs; worker++) {
        decimals = MAX(decimals, worker->decimals);
        sum += worker->sum;
        string_table_free(&worker->texts);
        vector_free(&worker->frames);
        vector_free(&worker->prefixes);
        vector_free(&worker->name);
    }
    free(reader->workers);
    while (decimals && sum * power_of_ten(decimals) >= 0x1p63L)
        decimals -= 3;
    return sum < 0x1p63L ? decimals : NONE;
}

static bool check_options(const struct input *input, const struct load_options *options, unsigned columns,
                          struct error *error)
{
    const char *event = options->event ? options->event : "all";
    if (!selects_everything(&options->selection))
        return fail_as(error, ERROR_INVALID_OPTION,
                       "%s: folded stacks have no threads, CPUs or times for " CLI_OR(
                           "--pid, --tid, --comm, --cpu and --time",
                           "choosing samples") ". Use " OPTION("focus") ", or name the recording",
                       input->name);
    if (options->clock != CLOCK_ON_CPU || options->weighting == WEIGHT_INSTRUCTIONS || options->itrace)
        return fail_as(error, ERROR_INVALID_OPTION,
                       "%s: folded stacks have one weight, so " OPTION("clock") ", " OPTION("itrace") " and " OPTION(
                           "weight") " instructions cannot apply",
                       input->name);
    if (equal_strings(event, "all") ||
        (columns == 2 && (equal_strings(event, "before") || equal_strings(event, "after"))))
        return true;
    return fail_as(error, ERROR_INVALID_OPTION, "%s: it has no samples of an event '%s'. %s", input->name, event,
                   columns == 2 ? "Its columns are before and after" : "Folded stacks do not name their event");
}

static void choose_columns(struct profile *profile, const struct input *input, const char *wanted,
                           struct event_use uses[2])
{
    static const char *const names[] = {"before", "after"};
    if (!wanted)
        profile_note(profile, NOTE_NOTICE,
                     "%s: it has two weights a line; showing the second. --event before shows the first, and "
                     "`perflame diff %s` the change",
                     input->name, input->path ? input->path : "-");
    wanted = wanted ? wanted : "after";
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        bool shown = equal_strings(wanted, names[i]) || equal_strings(wanted, "all");
        uses[i].event = shown ? profile_event(profile, names[i], 0, EVENT_OTHER) : NONE;
    }
}

static bool adopt_shards(struct profile *profile, const struct folded_reader *reader, const struct input *input,
                         const struct load_options *options, struct error *error)
{
    text_warn_of_unreadable(profile, input, reader->shards, options->jobs);
    text_warn_of_unused_search(profile, input, options);
    profile_raise_decimals(profile, reader->decimals);
    if (!import_set_unit(profile, input, unit_with_decimals(reader->decimals), error))
        return false;
    struct event_use uses[2] = {0};
    if (reader->columns == 2)
        choose_columns(profile, input, options->event, uses);
    else
        uses[0].event = profile_event(profile, FOLDED_EVENT_NAME, 0, EVENT_OTHER);
    for (unsigned i = 0; i < options->jobs; i++)
        text_merge_shard(profile, &reader->shards[i].profile, uses);
    return profile->samples.count ||
           fail_as(error, ERROR_NO_SAMPLES, "%s: it has no samples: all of its weights are 0", input->name);
}

static bool load(struct profile *profile, struct input *input, const struct load_options *options, struct error *error)
{
    struct folded_reader reader = {.columns = count_columns(input->files.items[0].bytes),
                                   .decimals = profile->unit.decimals};
    if (!check_options(input, options, reader.columns, error))
        return false;
    unsigned decimals = read_shards(&reader, input, options);
    if (decimals != NONE && decimals != reader.decimals) {
        text_shards_free(reader.shards, options->jobs);
        reader.decimals = decimals;
        read_shards(&reader, input, options);
    }
    bool loaded = decimals == NONE ? fail_as(error, ERROR_DAMAGED,
                                             "%s: its weights add up to more than 2^63. Divide them", input->name)
                                   : adopt_shards(profile, &reader, input, options, error);
    text_shards_free(reader.shards, options->jobs);
    return loaded;
}

const struct format_reader folded_format = {recognises, load};
