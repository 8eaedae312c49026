#include "render/text/probed_calls.h"

#include <inttypes.h>

enum { MOST_SECTIONS = 5, BAR_WIDTH = 40, POWERS = 64 };

static const char *const outcome_columns[CALL_OUTCOME_COUNT] = {
    [CALL_UNWOUND] = "unwound_calls",   [CALL_OPEN_AT_START] = "open_at_start",
    [CALL_OPEN_AT_END] = "open_at_end", [CALL_ABANDONED] = "abandoned_calls",
    [CALL_LOST] = "lost_calls",
};

void add_probed_summary(text_buffer *text, const struct profile *profile)
{
    uint64_t calls = 0;
    for_each (function, &profile->probes.functions)
        for (size_t i = 0; i < CALL_OUTCOME_COUNT; i++)
            calls += function->outcomes[i];
    text_format(text, "%s call%s in %s, timed on the wall clock", with_commas(calls).text, plural(calls),
                as_duration(profile->duration).text);
    if (profile->probes.cost)
        text_format(text, "\neach duration includes a probe, which costs at least %s",
                    as_duration(profile->probes.cost).text);
}

static void write_padded(FILE *stream, const char *text, size_t width)
{
    fprintf(stream, "%*s%s", (int)(width - MIN(count_characters(text), width)), "", text);
}

static void write_histogram(FILE *stream, const struct profile *profile, const struct probed_totals *function)
{
    static const char *const eighths[] = {"", "▏", "▎", "▍", "▌", "▋", "▊", "▉"};
    enum { TIME_WIDTH = 9 };
    uint64_t counts[POWERS], most = 0;
    call_timing_histogram(&profile->calls, function->name, counts);
    unsigned first = POWERS, end = 0;
    for (unsigned power = 0; power < POWERS; power++) {
        first = counts[power] ? MIN(first, power) : first;
        end = counts[power] ? power + 1 : end;
        most = MAX(most, counts[power]);
    }
    for (unsigned power = first; power < end; power++) {
        write_padded(stream, as_duration(UINT64_C(1) << power).text, TIME_WIDTH);
        fputs(" –", stream);
        write_padded(stream, as_duration(UINT64_C(2) << power).text, TIME_WIDTH - 1);
        write_padded(stream, with_commas(counts[power]).text, strlen(with_commas(most).text) + 2);
        // The rare slow calls are the point, so they always show.
        uint64_t length = counts[power] ? MAX(counts[power] * BAR_WIDTH * 8 / MAX(most, 1), 1) : 0;
        fputs(length ? "  " : "", stream);
        for (; length >= 8; length -= 8)
            fputs("█", stream);
        fprintf(stream, "%s\n", eighths[length]);
    }
}

static void write_slowest(FILE *stream, const struct profile *profile, const struct probed_totals *function)
{
    enum { MICROSECOND = 1000, MICROSECONDS = 1000000 };
    fputs("  slowest:\n", stream);
    for (const struct slow_call *call = function->slowest; call < function->slowest + function->slowest_count; call++) {
        const struct thread *thread = &profile->threads.items[call->thread];
        AUTO_FREE text_buffer name = {0};
        text_add_printable(&name, profile_text(profile, thread->name));
        uint64_t from = call->start / MICROSECOND, to = (call->start + call->duration) / MICROSECOND + 1;
        write_padded(stream, as_duration(call->duration).text, strlen("  999.9 ms"));
        fprintf(stream, "  --time %" PRIu64 ".%06" PRIu64 ",%" PRIu64 ".%06" PRIu64 " --tid %u  (%s)\n",
                from / MICROSECONDS, from % MICROSECONDS, to / MICROSECONDS, to % MICROSECONDS, thread->tid,
                text_string(&name));
    }
}

static void add_outcomes(text_buffer *text, const struct probed_totals *function)
{
    for (enum call_outcome outcome = CALL_UNWOUND; outcome < CALL_OUTCOME_COUNT; outcome++)
        if (function->outcomes[outcome])
            text_format(text, "%s%s %s%s", text->count ? "; " : ": ", with_commas(function->outcomes[outcome]).text,
                        call_outcome_phrase(outcome), call_is_whole(outcome) ? "" : ", not timed");
    if (function->was_stopped)
        text_format(text, "%sstopped for its cost", text->count ? "; " : ": ");
}

void write_probed_details(FILE *stream, const struct profile *profile, const struct call_row *rows, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        AUTO_FREE text_buffer outcomes = {0};
        add_outcomes(&outcomes, rows[i].probed);
        bool has_section = i < MOST_SECTIONS && rows[i].summary.finished_calls;
        if (has_section || outcomes.count)
            fprintf(stream, "\n%s%s\n", rows[i].name, text_string(&outcomes));
        if (has_section) {
            write_histogram(stream, profile, rows[i].probed);
            write_slowest(stream, profile, rows[i].probed);
        }
    }
    if (count > MOST_SECTIONS && rows[MOST_SECTIONS].summary.finished_calls)
        fputs("\nFor another function's histogram, choose it with --focus.\n", stream);
}

void write_probed_tsv_header(FILE *stream)
{
    for (enum call_outcome outcome = CALL_UNWOUND; outcome < CALL_OUTCOME_COUNT; outcome++)
        fprintf(stream, "\t%s", outcome_columns[outcome]);
    fputs("\tstopped", stream);
}

void write_probed_tsv_cells(FILE *stream, const struct probed_totals *function)
{
    for (enum call_outcome outcome = CALL_UNWOUND; outcome < CALL_OUTCOME_COUNT; outcome++)
        fprintf(stream, "\t%" PRIu64, function->outcomes[outcome]);
    fprintf(stream, "\t%d", function->was_stopped);
}

void write_probed_json(struct json *json, const struct profile *profile, const struct probed_totals *function)
{
    for (enum call_outcome outcome = CALL_UNWOUND; outcome < CALL_OUTCOME_COUNT; outcome++)
        json_number(json_key(json, outcome_columns[outcome]), function->outcomes[outcome]);
    json_raw(json_key(json, "stopped"), function->was_stopped ? "true" : "false");
    uint64_t counts[POWERS];
    call_timing_histogram(&profile->calls, function->name, counts);
    json_open(json_key(json, "histogram"), '[');
    for (unsigned power = 0; power < POWERS; power++) {
        if (!counts[power])
            continue;
        json_open(json, '{');
        json_number(json_key(json, "from_ns"), power ? UINT64_C(1) << power : 0);
        json_number(json_key(json, "below_ns"), UINT64_C(2) << power);
        json_number(json_key(json, "calls"), counts[power]);
        json_close(json, '}');
    }
    json_close(json, ']');
    json_open(json_key(json, "slowest"), '[');
    for (const struct slow_call *call = function->slowest; call < function->slowest + function->slowest_count; call++) {
        json_open(json, '{');
        json_number(json_key(json, "duration_ns"), call->duration);
        json_number(json_key(json, "start_ns"), call->start);
        json_number(json_key(json, "pid"), profile->threads.items[call->thread].pid);
        json_number(json_key(json, "tid"), profile->threads.items[call->thread].tid);
        json_close(json, '}');
    }
    json_close(json, ']');
}
