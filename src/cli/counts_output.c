#include "cli/counts_output.h"

#include "base/json_writer.h"

struct rate {
    double value;
    const char *unit; // NULL if there is none
};

static const char *const state_names[] = {
    [COUNTED] = "counted",
    [NOT_SUPPORTED] = "not supported",
    [NOT_PERMITTED] = "not permitted",
    [NOT_COUNTED] = "not counted",
};

static bool is(const struct event_count *count, uint32_t type, uint64_t config)
{
    return count->type == type && count->config == config;
}

static bool has_own_unit(const struct event_count *count)
{
    return count->unit || count->is_fractional;
}

static bool is_clock(const struct event_count *count)
{
    return count->type == PERF_TYPE_SOFTWARE && count->config <= PERF_COUNT_SW_TASK_CLOCK && !has_own_unit(count);
}

// 0 if it was not counted.
static double value_of(const struct event_counts *counts, uint32_t type, uint64_t config)
{
    for_each (count, &counts->events)
        if (is(count, type, config) && count->state == COUNTED)
            return count->value;
    return 0;
}

static struct rate rate_of(const struct event_counts *counts, const struct event_count *count)
{
    double busy = MAX(value_of(counts, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_TASK_CLOCK),
                      value_of(counts, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK));
    double cycles = value_of(counts, PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES);
    double branches = value_of(counts, PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_INSTRUCTIONS);
    if (count->state != COUNTED || counts->seconds <= 0)
        return (struct rate){0};
    if (has_own_unit(count))
        return (struct rate){count->value / counts->seconds, "per second"};
    if (is_clock(count))
        return (struct rate){count->value / 1e9 / counts->seconds, "CPUs utilised"};
    if (is(count, PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES) && busy > 0)
        return (struct rate){count->value / busy, "GHz"};
    if (is(count, PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS) && cycles > 0)
        return (struct rate){count->value / cycles, "per cycle"};
    if (is(count, PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_MISSES) && branches > 0)
        return (struct rate){100 * count->value / branches, "% of branches"};
    return busy > 0 ? (struct rate){count->value / busy * 1e9, "per CPU second"}
                    : (struct rate){count->value / counts->seconds, "per second"};
}

static void write_spread(FILE *stream, const struct event_counts *counts, double value, double spread)
{
    if (counts->runs > 1 && value > 0)
        fprintf(stream, "  ± %.2f%%", 100 * spread / value);
}

static void write_count(FILE *stream, const struct event_counts *counts, const struct event_count *count)
{
    AUTO_FREE text_buffer name = {0};
    if (count->unit && count->state == COUNTED) {
        text_add_printable(&name, count->unit);
        text_add(&name, "  ");
    }
    text_add_printable(&name, count->name);
    if (count->state != COUNTED)
        fprintf(stream, "%18s     %s\n", state_names[count->state], name.items);
    else if (is_clock(count))
        fprintf(stream, "%18.2f ms  %-20s", count->value / 1e6, name.items);
    else if (has_own_unit(count))
        fprintf(stream, count->unit ? "%18.2f %-24s" : "%18.2f     %-20s", count->value, name.items);
    else
        fprintf(stream, "%18s     %-20s", with_commas((uint64_t)(count->value + 0.5)).text, name.items);
    if (count->state != COUNTED)
        return;
    struct rate rate = rate_of(counts, count);
    if (rate.unit && rate.value >= 1000)
        fprintf(stream, " %14s %s", with_commas((uint64_t)rate.value).text, rate.unit);
    else if (rate.unit)
        fprintf(stream, " %14.3f %s", rate.value, rate.unit);
    write_spread(stream, counts, count->value, count->spread);
    if (count->running < 0.9999)
        fprintf(stream, "  (scaled from %.1f%% of the time)", 100 * count->running);
    fputs("\n", stream);
}

void write_counts(FILE *stream, const struct event_counts *counts)
{
    if (counts->ends_at > 0)
        fprintf(stream, "at %.3f s\n", counts->ends_at);
    for_each (count, &counts->events)
        write_count(stream, counts, count);
    if (counts->ends_at > 0)
        return;
    fprintf(stream, "\n%18.6f s   elapsed", counts->seconds);
    if (counts->runs > 1)
        fprintf(stream, ", the mean of %u runs", counts->runs);
    write_spread(stream, counts, counts->seconds, counts->seconds_spread);
    fputs("\n", stream);
}

static void write_count_json(struct json *json, const struct event_counts *counts, const struct event_count *count)
{
    json_open(json, '{');
    json_string(json_key(json, "name"), count->name);
    json_string(json_key(json, "state"), state_names[count->state]);
    json_string(json_key(json, "unit"), count->unit ? count->unit : is_clock(count) ? "nanoseconds" : "events");
    if (count->state == COUNTED) {
        json_fixed(json_key(json, "value"), count->value, count->is_fractional ? 9 : 0);
        json_fixed(json_key(json, "spread"), count->spread, count->is_fractional ? 9 : 3);
        json_fixed(json_key(json, "running"), count->running, 4);
    } else {
        json_raw(json_key(json, "value"), "null");
    }
    struct rate rate = rate_of(counts, count);
    if (rate.unit) {
        json_fixed(json_key(json, "rate"), rate.value, 6);
        json_string(json_key(json, "rate_unit"), rate.unit);
    }
    json_close(json, '}');
}

void write_counts_json(FILE *stream, const struct event_counts *counts)
{
    struct json *json = JSON_FOR_REPORTS(stream);
    json_open(json, '{');
    json_fixed(json_key(json, "seconds"), counts->seconds, 9);
    json_fixed(json_key(json, "seconds_spread"), counts->seconds_spread, 9);
    json_number(json_key(json, "runs"), MAX(counts->runs, 1));
    if (counts->ends_at > 0)
        json_fixed(json_key(json, "ends_at"), counts->ends_at, 9);
    json_open(json_key(json, "events"), '[');
    for_each (count, &counts->events)
        write_count_json(json, counts, count);
    json_close(json, ']');
    json_close(json, '}');
    json_end(json);
}
