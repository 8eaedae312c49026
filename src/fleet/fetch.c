#include "fleet/fetch.h"

#include "fleet/lookup.h"
#include "fleet/selection.h"

#include <inttypes.h>

// One row of the server's answer. Stack and names are the lookup's numbers, and a name may be NONE.
struct sum {
    uint32_t stack, jit_pid;
    uint32_t pid, tid, name, process_name;
    uint32_t group; // a string of the profile
    uint32_t event;
    struct amount amount;
};

struct fetch {
    struct profile *profile;
    const struct fleet_query *query;
    const struct load_options *options;
    struct fetch_detail detail;
    struct server server;
    event_vector events;
    struct lookup lookup;
    VECTOR(struct sum) sums;
    uint64_t lost_count; // of samples that should be there
};

static bool check_options(const struct load_options *options, struct error *error)
{
    const struct search_options *search = &options->search;
    if (options->selection.cpus.count)
        return fail(error, "--cpu: stored samples do not say which CPU they are from. Give it to `perflame push`");
    if (options->schedule_only || options->ctf)
        return fail(error, "stored profiles are sums, without single events or a schedule. Use the recording itself");
    if (options->selection.by_time)
        return fail(error, "--time counts on one recording's clock. With --db, use --since and --until");
    if (options->itrace || options->leaves_truncated || search->symfs || search->kallsyms || search->vmlinux ||
        search->debug_directories.count || search->maps.count)
        return fail(error,
                    "stored stacks have been unwound and named already, so give --symfs, --debug-dir, --kallsyms, "
                    "--vmlinux, --map, --no-join and --itrace to `perflame push`");
    return true;
}

static void add_ranges(text_buffer *sql, const char *column, const number_ranges *ranges)
{
    for_each (range, ranges)
        text_format(sql, "%s(%s >= %" PRIu64 " AND %s <= %" PRIu64 ")", range == ranges->items ? " AND (" : " OR ",
                    column, range->first, column, range->last);
    text_add(sql, ranges->count ? ")" : "");
}

static void add_conditions(text_buffer *sql, const struct fetch *fetch, const struct stored_event *event)
{
    const struct sample_selection *selection = &fetch->options->selection;
    text_format(sql, " AND day >= toDate('%s') AND day <= toDate('%s')", day_as_text(event->first_day).text,
                day_as_text(event->last_day).text);
    if (fetch->query->since)
        text_format(sql, " AND time >= toDateTime(%u)", fetch->query->since);
    if (fetch->query->until)
        text_format(sql, " AND time < toDateTime(%u)", fetch->query->until);
    add_ranges(sql, "pid", &selection->pids);
    add_ranges(sql, "tid", &selection->tids);
    for_each (name, &selection->names)
        text_format(sql, "%s%" PRIu64, name == selection->names.items ? " AND comm IN (" : ", ", id_of_name(*name));
    text_add(sql, selection->names.count ? ")" : "");
}

// GLOBAL makes the choice of profiles once, for all shards. On a single server it changes nothing.
static void write_query(text_buffer *sql, struct fetch *fetch, const struct stored_event *event)
{
    struct arena *arena = &fetch->server.arena;
    const struct fetch_detail *detail = &fetch->detail;
    const char *group = fetch->query->group;
    const char *keys = arena_format(arena, "stack%s%s%s%s",
                                    group           ? ", label"
                                    : detail->names ? ", comm"
                                                    : "",
                                    detail->processes ? ", pid, process" : "", detail->threads ? ", tid" : "",
                                    detail->jit_maps ? ", jit_pid" : "");
    text_format(sql, "SELECT %s%s, any(family), sum(sample_count)%s FROM samples", keys,
                detail->jit_maps ? "" : ", min(jit_pid)", event->fixed_weight ? "" : ", sum(weight)");
    if (group)
        text_format(sql, " GLOBAL ALL INNER JOIN (SELECT upload, %s AS label FROM %s) AS labelled USING (upload)",
                    value_of_label(arena, group, strlen(group)),
                    chosen_profiles(arena, fetch->query, "upload, label_keys, label_values"));
    text_format(sql, " WHERE (series, upload) GLOBAL IN (SELECT series, upload FROM %s WHERE %s)",
                chosen_profiles(arena, fetch->query, "series, upload, " EVENT_COLUMNS), event->condition);
    add_conditions(sql, fetch, event);
    text_format(sql, " GROUP BY %s", keys);
}

static struct sum read_sum(struct fetch *fetch, struct cursor *row, const struct stored_event *event)
{
    struct sum sum = {.name = NONE, .process_name = NONE};
    uint64_t stack = read_u64(row);
    if (fetch->query->group)
        sum.group = read_interned(row, &fetch->profile->strings);
    else if (fetch->detail.names)
        sum.name = lookup_want_name(&fetch->lookup, read_u64(row));
    if (fetch->detail.processes) {
        sum.pid = read_u32(row);
        sum.process_name = lookup_want_name(&fetch->lookup, read_u64(row));
    }
    sum.tid = fetch->detail.threads ? read_u32(row) : sum.pid;
    sum.jit_pid = read_u32(row);
    sum.stack = lookup_want_stack(&fetch->lookup, stack, read_u32(row));
    sum.amount.count = read_u64(row);
    sum.amount.weight = event->fixed_weight ? event->fixed_weight * sum.amount.count : event->scale * read_u64(row);
    return sum;
}

static bool selects_threads(const struct sample_selection *selection)
{
    return selection->pids.count || selection->tids.count || selection->names.count;
}

static bool fetch_sums(struct fetch *fetch, const struct stored_event *event, struct error *error)
{
    text_buffer sql = {0};
    write_query(&sql, fetch, event);
    struct cursor rows;
    bool done = server_select(&fetch->server, &rows, error, "%s", sql.items);
    vector_free(&sql);
    uint32_t number = profile_event(fetch->profile, event->name, event->frequency, event->kind);
    uint64_t count = 0;
    while (done && cursor_left(&rows)) {
        struct sum sum = read_sum(fetch, &rows, event);
        sum.event = number;
        count += sum.amount.count;
        vector_push(&fetch->sums, sum);
    }
    // More is no fault: profiles keep arriving.
    if (count < event->inner_count && !selects_threads(&fetch->options->selection))
        fetch->lost_count += event->inner_count - count;
    return done && server_check_rows(&fetch->server, &rows, error);
}

static void add_samples(struct fetch *fetch)
{
    struct profile *profile = fetch->profile;
    const char *group = fetch->query->group;
    uint32_t nameless = profile_string(profile, group ? arena_format(&fetch->server.arena, "[no %s]", group) : "all");
    uint64_t stackless = 0;
    for_each (sum, &fetch->sums) {
        struct thread thread = {.pid = sum->pid, .tid = sum->tid, .name = sum->group ? sum->group : nameless};
        thread.name = sum->name == NONE ? thread.name : lookup_take_name(&fetch->lookup, sum->name);
        thread.process_name =
            sum->process_name == NONE ? thread.name : lookup_take_name(&fetch->lookup, sum->process_name);
        struct sample sample = {{.thread = table_intern(&profile->threads, &thread), .event = (uint16_t)sum->event},
                                sum->amount};
        stackless += lookup_take_stack(&fetch->lookup, sum->stack, sum->jit_pid, &sample.key) ? 0 : sum->amount.count;
        profile_add_sample(profile, sample);
    }
    if (stackless)
        profile_note(profile, NOTE_WARNING,
                     "%s: it has lost the stacks of %s samples. Pushing their recordings again mends that",
                     fetch->server.address.origin, with_commas(stackless).text);
}

static bool fetch_events(struct fetch *fetch, struct error *error)
{
    const char *name = fetch->server.address.origin;
    uint16_t first_day = UINT16_MAX, last_day = 0;
    uint64_t without_lines = 0;
    for_each (event, &fetch->events) {
        if (!fetch_sums(fetch, event, error))
            return false;
        first_day = MIN(first_day, event->first_day);
        last_day = MAX(last_day, event->last_day);
        without_lines += event->without_lines;
    }
    if (fetch->lost_count)
        profile_note(fetch->profile, NOTE_WARNING,
                     "%s: it has lost %s samples of these profiles, or its settings cut the "
                     "answer short. Pushing their recordings again mends a loss",
                     name, with_commas(fetch->lost_count).text);
    if (without_lines && fetch->detail.lines)
        profile_note(fetch->profile, NOTE_WARNING,
                     "%s: %s of these profiles %s no lines. Give --lines to `perflame push` too", name,
                     with_commas(without_lines).text, without_lines == 1 ? "has" : "have");
    if (!fetch->sums.count && selects_threads(&fetch->options->selection))
        return fail(
            error,
            "%s: no sample is left after --pid, --tid and --comm. `perflame report --by thread` lists the threads",
            name);
    if (!fetch->sums.count)
        return explain_no_match(&fetch->server, fetch->query, error);
    report_progress(&fetch->options->progress, "fetching stacks", 0, 0);
    if (!lookup_fetch(&fetch->lookup, &fetch->server, first_day, last_day, error))
        return false;
    add_samples(fetch);
    return true;
}

bool fetch_profile(struct profile *profile, const struct fleet_query *query, const struct load_options *options,
                   struct fetch_detail detail, struct error *error)
{
    struct fetch fetch = {
        .profile = profile,
        .query = query,
        .options = options,
        .detail = detail,
        .lookup = {.profile = profile, .inlined = options->inlined, .lines = options->lines},
    };
    const char *cluster;
    profile->lacks_times = true;
    bool done = check_options(options, error) && server_open(&fetch.server, query->url, &query->access, error) &&
                schema_open(&fetch.server, &cluster, error) &&
                select_events(&fetch.events, &fetch.server, query, options, profile, error) &&
                fetch_events(&fetch, error);
    server_close(&fetch.server);
    lookup_free(&fetch.lookup);
    vector_free(&fetch.events);
    vector_free(&fetch.sums);
    return done;
}
