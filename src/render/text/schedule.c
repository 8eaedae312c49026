#include "render/text/schedule.h"

#include "render/escape.h"

#include <inttypes.h>

enum figure { RUN, WAIT, LONGEST_WAIT, BLOCKED, SWITCHES, PREEMPTIONS, UNSEEN_WAKEUPS, FIGURE_COUNT };

static const char *const figure_names[FIGURE_COUNT] = {
    "run_ns", "wait_ns", "longest_wait_ns", "blocked_ns", "switches", "preemptions", "unseen_wakeups",
};

struct row {
    struct row_key {
        uint32_t pid, tid;
    } key;
    uint32_t name; // the last that it had
    uint64_t figures[FIGURE_COUNT];
};

typedef TABLE(struct row) row_table;

struct last_activity {
    struct row_key key;
    const struct activity *activity;
};

bool has_thread_schedule(const struct profile *profile)
{
    for_each (activity, &profile->timeline.schedule)
        if (activity->thread != NONE)
            return true;
    return false;
}

// `before` is what the thread did until then, or NULL.
static void add_activity(struct row *row, const struct activity *activity, const struct activity *before)
{
    uint64_t *figures = row->figures, duration = activity->end - activity->start;
    figures[activity->kind == ACTIVITY_RUNNING ? RUN : activity->kind == ACTIVITY_WAITING ? WAIT : BLOCKED] += duration;
    if (activity->kind == ACTIVITY_WAITING)
        figures[LONGEST_WAIT] = MAX(figures[LONGEST_WAIT], duration);
    if (!before || before->end != activity->start)
        return;
    figures[SWITCHES] += before->kind == ACTIVITY_RUNNING && activity->kind != ACTIVITY_RUNNING;
    figures[PREEMPTIONS] += before->kind == ACTIVITY_RUNNING && activity->kind == ACTIVITY_WAITING;
    figures[UNSEEN_WAKEUPS] += before->kind == ACTIVITY_BLOCKED && activity->kind == ACTIVITY_RUNNING;
}

static int compare_rows(const void *first, const void *second)
{
    const struct row *a = first, *b = second;
    if (a->figures[RUN] != b->figures[RUN])
        return COMPARE(b->figures[RUN], a->figures[RUN]);
    return a->key.pid != b->key.pid ? COMPARE(a->key.pid, b->key.pid) : COMPARE(a->key.tid, b->key.tid);
}

// The table's index is of no use afterwards.
static void build_rows(row_table *rows, const struct profile *profile, bool by_process)
{
    AUTO_FREE_TABLE TABLE(struct last_activity) lasts = {0};
    for_each (activity, &profile->timeline.schedule) {
        if (activity->thread == NONE)
            continue;
        const struct thread *thread = &profile->threads.items[activity->thread];
        struct row_key key = {thread->pid, thread->tid};
        struct last_activity *last = table_entry(&lasts, &key);
        key.tid = by_process ? key.pid : key.tid;
        struct row *row = table_entry(rows, &key);
        row->name = by_process ? thread->process_name : thread->name;
        add_activity(row, activity, last->activity);
        last->activity = activity;
    }
    vector_sort(rows, compare_rows);
}

static void write_tsv(FILE *stream, const struct profile *profile, const struct row *rows, size_t count,
                      bool by_process)
{
    fputs(by_process ? "name\tpid" : "name\tpid\ttid", stream);
    for (size_t i = 0; i < FIGURE_COUNT; i++)
        fprintf(stream, "\t%s", figure_names[i]);
    for (const struct row *row = rows; row < rows + count; row++) {
        fputc('\n', stream);
        write_printable(stream, "", profile_text(profile, row->name), "");
        fprintf(stream, "\t%u", row->key.pid);
        if (!by_process)
            fprintf(stream, "\t%u", row->key.tid);
        for (size_t i = 0; i < FIGURE_COUNT; i++)
            fprintf(stream, "\t%" PRIu64, row->figures[i]);
    }
    fputc('\n', stream);
}

static void write_json(FILE *stream, const struct profile *profile, const struct row *rows, size_t count,
                       bool by_process)
{
    struct json *json = JSON_FOR_REPORTS(stream);
    json_open(json, '{');
    json_string(json_key(json, "by"), by_process ? "process" : "thread");
    json_open(json_key(json, "rows"), '[');
    for (const struct row *row = rows; row < rows + count; row++) {
        json_open(json_new_line(json, 2), '{');
        json_string(json_key(json, "name"), profile_text(profile, row->name));
        json_number(json_key(json, "pid"), row->key.pid);
        if (!by_process)
            json_number(json_key(json, "tid"), row->key.tid);
        for (size_t i = 0; i < FIGURE_COUNT; i++)
            json_number(json_key(json, figure_names[i]), row->figures[i]);
        json_close(json, '}');
    }
    end_json_table(json);
}

static void write_table(FILE *stream, const struct profile *profile, const row_table *rows, size_t count,
                        bool by_process)
{
    uint64_t switches = 0, unseen = 0;
    for_each (row, rows) {
        switches += row->figures[SWITCHES];
        unseen += row->figures[UNSEEN_WAKEUPS];
    }
    const char *noun = by_process ? "process" : "thread";
    fprintf(stream, "%s %s%s, %s switch%s\n\n", with_commas(rows->count).text, noun,
            by_process && rows->count != 1 ? "es" : plural(rows->count), with_commas(switches).text,
            switches == 1 ? "" : "es");
    fprintf(stream, "%9s  %9s  %12s  %9s  %9s  %9s  %s\n", "run", "wait", "longest wait", "blocked", "switches",
            "preempted", noun);
    for (const struct row *row = rows->items; row < rows->items + count; row++) {
        for (size_t i = RUN; i <= PREEMPTIONS; i++) {
            struct short_text text =
                i <= BLOCKED && row->figures[i] ? as_duration(row->figures[i]) : with_commas(row->figures[i]);
            size_t wider = strlen(text.text) - count_characters(text.text);
            fprintf(stream, "%*s  ", (i == LONGEST_WAIT ? 12 : 9) + (int)wider, text.text);
        }
        write_printable(stream, "", profile_text(profile, row->name), "");
        fprintf(stream, "-%u", row->key.pid);
        if (!by_process)
            fprintf(stream, "/%u", row->key.tid);
        fputc('\n', stream);
    }
    if (count < rows->count)
        fprintf(stream, "\n… and %s more. --limit 0 shows all.\n", with_commas(rows->count - count).text);
    if (unseen)
        fprintf(stream,
                "\nWake-ups that were not recorded: %s. The wait for a CPU after each counts as "
                "blocked.\n`perflame record --sched -a` sees wake-ups from other programs and from interrupts too.\n",
                with_commas(unseen).text);
}

void write_schedule(FILE *stream, const struct profile *profile, struct report_options options)
{
    bool by_process = options.by == BY_PROCESS;
    AUTO_FREE_TABLE row_table rows = {0};
    build_rows(&rows, profile, by_process);
    size_t count = limited_row_count(options, rows.count);
    if (options.format == FORMAT_TSV)
        write_tsv(stream, profile, rows.items, count, by_process);
    else if (options.format == FORMAT_JSON)
        write_json(stream, profile, rows.items, count, by_process);
    else
        write_table(stream, profile, &rows, count, by_process);
}
