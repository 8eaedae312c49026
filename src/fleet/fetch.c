#include "fleet/fetch.h"

#include "base/sort.h"
#include "fleet/lookup.h"
#include "fleet/repeats.h"
#include "fleet/selection.h"

#include <inttypes.h>

// One row of the server's answer. Stack and names are the lookup's numbers, and a name may be NONE.
struct sum {
    uint64_t order; // the family above the upper half of the stack's id, which is how the server sorts stacks
    uint64_t stack_id;
    uint32_t stack, jit_pid;
    uint32_t pid, tid, name, process_name;
    uint32_t group; // a string of the profile
    uint32_t event, repeat;
    struct amount amount;
};

struct fetch {
    struct profile *profile;
    const struct fleet_query *query;
    const struct load_options *options;
    struct fetch_detail detail;
    bool keeps_jit_maps;
    struct server server;
    struct selection selection;
    struct repeat_plan repeats;
    struct lookup lookup;
    VECTOR(struct sum) sums;
    uint16_t first_day, last_day;
    uint64_t lost_count;    // of samples that should be there
    uint64_t without_lines; // profiles
};

static bool check_options(const struct load_options *options, struct error *error)
{
    const struct search_options *search = &options->search;
    if (options->selection.cpus.count)
        return fail(error, "--cpu: stored samples do not say which CPU they are from. Give it to `perflame push`");
    if (options->selection.by_time)
        return fail(error, "--time counts on one recording's clock. With --db, use --since and --until");
    if (options->itrace || options->joining != JOIN_STORED || search->symfs || search->kallsyms || search->vmlinux ||
        search->debug_directories.count || search->maps.count)
        return fail(error,
                    "stored stacks have been unwound and named already, so give --symfs, --debug-dir, --kallsyms, "
                    "--vmlinux, --map, --join, --no-join and --itrace to `perflame push`");
    return true;
}

static void add_ranges(text_buffer *sql, const char *column, const number_ranges *ranges)
{
    for_each (range, ranges)
        text_format(sql, "%s(%s >= %" PRIu64 " AND %s <= %" PRIu64 ")", range == ranges->items ? " AND (" : " OR ",
                    column, range->first, column, range->last);
    text_add(sql, ranges->count ? ")" : "");
}

// The profiles to sum are listed first and sent back, since a subquery that shards share would cost the index.
struct uploads {
    byte_buffer rows;       // of UPLOAD_COLUMNS
    uint64_t inner_samples; // of those that lie wholly within the query's times
};

#define UPLOAD_COLUMNS "series UInt64, upload UInt64, label UInt32, repeat_number UInt32"

static bool list_uploads(struct fetch *fetch, const struct stored_event *event, struct uploads *uploads,
                         struct error *error)
{
    struct arena *arena = &fetch->server.arena;
    const struct fleet_query *query = fetch->query;
    struct cursor rows;
    if (!server_select(
            &fetch->server, &rows, error,
            "SELECT series, upload, %s, day, first_time, last_time, sample_count, has_lines%s FROM %s WHERE %s",
            query->group ? value_of_label(arena, query->group, strlen(query->group)) : "''",
            fetch->detail.repeat_sizes ? ", recording" : "",
            chosen_profiles(arena, query,
                            "series, upload, label_keys, label_values, day, first_time, last_time, "
                            "sample_count, has_lines, recording, " EVENT_COLUMNS),
            event->condition))
        return false;
    while (cursor_left(&rows)) {
        uint64_t series = read_u64(&rows), upload = read_u64(&rows);
        uint32_t label = read_interned(&rows, &fetch->profile->strings);
        uint16_t day = read_u16(&rows);
        uint32_t first = read_u32(&rows), last = read_u32(&rows);
        uint64_t count = read_u64(&rows);
        bool has_lines = read_u8(&rows);
        uint32_t repeat = fetch->detail.repeat_sizes ? repeat_plan_find(&fetch->repeats, read_u64(&rows)) : 0;
        if (repeat == NONE)
            continue;
        put_number(&uploads->rows, series, 8);
        put_number(&uploads->rows, upload, 8);
        put_number(&uploads->rows, label, 4);
        put_number(&uploads->rows, repeat, 4);
        fetch->first_day = MIN(fetch->first_day, day);
        fetch->last_day = MAX(fetch->last_day, day);
        uploads->inner_samples += first >= query->since && (!query->until || last < query->until) ? count : 0;
        fetch->without_lines += !has_lines;
    }
    return server_check_rows(&fetch->server, &rows, error);
}

static void add_conditions(text_buffer *sql, const struct fetch *fetch)
{
    const struct sample_selection *selection = &fetch->options->selection;
    text_format(sql, " AND day >= toDate('%s') AND day <= toDate('%s')", day_as_text(fetch->first_day).text,
                day_as_text(fetch->last_day).text);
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

// Returns the columns that tell the sums of one stack apart, in the order in which read_sum() reads them.
static string_vector list_keys(const struct fetch *fetch)
{
    const struct fetch_detail *detail = &fetch->detail;
    string_vector keys = {0};
    if (fetch->query->group || detail->names)
        vector_push(&keys, fetch->query->group ? "label" : "comm");
    if (detail->processes) {
        vector_push(&keys, "pid");
        vector_push(&keys, "process");
    }
    if (detail->threads)
        vector_push(&keys, "tid");
    if (fetch->keeps_jit_maps)
        vector_push(&keys, "jit_pid");
    if (detail->repeat_sizes)
        vector_push(&keys, "repeat_number");
    return keys;
}

// Returns what to group by. ClickHouse groups by one number twice as fast as by two, so a single key is mixed into the
// stack's id, and taken out again after the sum. That id is a hash, so the mixture is as unique as the id itself.
static const char *select_keys(text_buffer *sql, struct fetch *fetch)
{
    struct arena *arena = &fetch->server.arena;
    AUTO_FREE string_vector keys = list_keys(fetch);
    if (keys.count == 1) {
        const char *key = keys.items[0], *mixture = arena_format(arena, "bitXor(stack, %s)", key);
        text_format(sql, "SELECT bitXor(%s, any(%s)), any(%s)", mixture, key, key);
        return mixture;
    }
    const char *columns = "stack";
    for_each (key, &keys)
        columns = arena_format(arena, "%s, %s", columns, *key);
    text_format(sql, "SELECT %s", columns);
    return columns;
}

static void write_query(text_buffer *sql, struct fetch *fetch, const struct stored_event *event)
{
    const char *keys = select_keys(sql, fetch);
    text_format(sql, ", any(family), sum(sample_count)%s FROM samples", event->fixed_weight ? "" : ", sum(weight)");
    if (fetch->query->group || fetch->detail.repeat_sizes)
        text_add(sql, " ANY LEFT JOIN (SELECT upload, label, repeat_number FROM wanted) AS labelled USING (upload)");
    text_add(sql, " WHERE (series, upload) IN (SELECT series, upload FROM wanted)");
    add_conditions(sql, fetch);
    text_format(sql, " GROUP BY %s", keys);
}

static struct sum read_sum(struct fetch *fetch, struct cursor *row, const struct stored_event *event)
{
    struct sum sum = {.name = NONE, .process_name = NONE};
    sum.stack_id = read_u64(row);
    if (fetch->query->group && (sum.group = read_u32(row)) >= string_count(&fetch->profile->strings))
        cursor_fail(row);
    if (!fetch->query->group && fetch->detail.names)
        sum.name = lookup_want_name(&fetch->lookup, read_u64(row));
    if (fetch->detail.processes) {
        sum.pid = read_u32(row);
        sum.process_name = lookup_want_name(&fetch->lookup, read_u64(row));
    }
    sum.tid = fetch->detail.threads ? read_u32(row) : sum.pid;
    sum.jit_pid = fetch->keeps_jit_maps ? read_u32(row) : 0;
    if (fetch->detail.repeat_sizes && (sum.repeat = read_u32(row)) >= fetch->repeats.sizes.count)
        cursor_fail(row);
    sum.order = (uint64_t)read_u32(row) << 32 | sum.stack_id >> 32;
    sum.amount.count = read_u64(row);
    sum.amount.weight = event->fixed_weight ? saturating_product(sum.amount.count, event->fixed_weight)
                                            : saturating_product(read_u64(row), event->scale);
    return sum;
}

static bool fetch_sums(struct fetch *fetch, const struct stored_event *event, struct error *error)
{
    struct uploads uploads = {0};
    bool done = list_uploads(fetch, event, &uploads, error);
    AUTO_FREE text_buffer sql = {0};
    write_query(&sql, fetch, event);
    struct cursor rows;
    done = done && server_look_up(&fetch->server, sql.items, UPLOAD_COLUMNS, bytes_of(&uploads.rows), &rows, error);
    vector_free(&uploads.rows);
    uint32_t number = profile_event(fetch->profile, event->name, event->frequency, event->kind);
    uint64_t count = 0;
    while (done && cursor_left(&rows)) {
        struct sum sum = read_sum(fetch, &rows, event);
        sum.event = number;
        count += sum.amount.count;
        vector_push(&fetch->sums, sum);
    }
    if (count < uploads.inner_samples && !selects_threads(&fetch->options->selection))
        fetch->lost_count += uploads.inner_samples - count;
    return done && server_check_rows(&fetch->server, &rows, error);
}

// In the server's order, each batch of the lookup reads a range of its own, and stacks that share frames come together.
static void want_stacks(struct fetch *fetch)
{
    vector_sort_by_number(&fetch->sums);
    for_each (sum, &fetch->sums)
        sum->stack = lookup_want_stack(&fetch->lookup, sum->stack_id, (uint32_t)(sum->order >> 32));
}

static int compare_jit_pids(const void *first, const void *second)
{
    const struct sum *a = first, *b = second;
    return a->jit_pid != b->jit_pid ? COMPARE(a->jit_pid, b->jit_pid) : COMPARE(a->stack, b->stack);
}

static void add_samples(struct fetch *fetch)
{
    struct profile *profile = fetch->profile;
    const char *group = fetch->query->group;
    uint32_t nameless = profile_string(profile, group ? arena_format(&fetch->server.arena, "[no %s]", group) : "all");
    uint64_t stackless = 0;
    if (fetch->keeps_jit_maps)
        vector_sort(&fetch->sums, compare_jit_pids);
    table_reserve(&profile->samples, fetch->sums.count);
    for_each (sum, &fetch->sums) {
        struct thread thread = {.pid = sum->pid, .tid = sum->tid, .name = sum->group ? sum->group : nameless};
        thread.pid = fetch->detail.repeat_sizes ? sum->repeat : thread.pid;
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

// A few recordings come exactly as their files would. Of many, that would be a row for each stack of each thread.
static void settle_detail(struct fetch *fetch)
{
    struct fetch_detail *detail = &fetch->detail;
    bool are_few = fetch->selection.recordings <= FEW_RECORDINGS;
    if (detail->threads_of_few && are_few)
        detail->names = detail->processes = detail->threads = true;
    else if (detail->threads_of_few && !detail->processes)
        profile_note(fetch->profile, NOTE_NOTICE,
                     "of more than %d recordings, threads of one name are shown as one. "
                     "--group thread keeps them apart",
                     FEW_RECORDINGS);
    fetch->keeps_jit_maps = detail->processes || are_few;
}

static bool plan_repeats(struct fetch *fetch, struct error *error)
{
    AUTO_FREE char *condition = selection_condition(&fetch->selection);
    if (!repeat_plan_make(&fetch->repeats, &fetch->server, fetch->query, condition, error))
        return false;
    for_each (size, &fetch->repeats.sizes)
        vector_push(fetch->detail.repeat_sizes, *size);
    return true;
}

static bool fetch_events(struct fetch *fetch, struct error *error)
{
    const char *name = fetch->server.address.origin;
    settle_detail(fetch);
    progress_report(&fetch->options->progress, "asking the server", 0, 0);
    for_each (event, &fetch->selection.events)
        if (!fetch_sums(fetch, event, error))
            return false;
    if (fetch->lost_count)
        profile_note(fetch->profile, NOTE_WARNING,
                     "%s: it has lost %s samples of these profiles, or its settings cut the "
                     "answer short. Pushing their recordings again mends a loss",
                     name, with_commas(fetch->lost_count).text);
    if (fetch->without_lines && fetch->detail.lines)
        profile_note(fetch->profile, NOTE_WARNING,
                     "%s: %s of these profiles %s no lines. Give --lines to `perflame push` too", name,
                     with_commas(fetch->without_lines).text, fetch->without_lines == 1 ? "has" : "have");
    if (!fetch->sums.count && selects_threads(&fetch->options->selection))
        return fail(
            error,
            "%s: no sample is left after --pid, --tid and --comm. `perflame report --by thread` lists the threads",
            name);
    if (!fetch->sums.count)
        return explain_no_match(&fetch->server, fetch->query, error);
    progress_report(&fetch->options->progress, "fetching stacks", 0, 0);
    want_stacks(fetch);
    if (!lookup_fetch(&fetch->lookup, &fetch->server, fetch->first_day, fetch->last_day, error))
        return false;
    add_samples(fetch);
    return profile_check_total(fetch->profile, name, error);
}

bool fetch_profile(struct profile *profile, const struct fleet_query *query, const struct load_options *options,
                   struct fetch_detail detail, struct error *error)
{
    struct fetch fetch = {
        .profile = profile,
        .query = query,
        .options = options,
        .detail = detail,
        .first_day = UINT16_MAX,
        .lookup = {.profile = profile, .inlined = options->inlined, .lines = options->lines},
    };
    const char *cluster;
    profile->lacks_times = true;
    bool done = check_options(options, error) && server_open(&fetch.server, query->url, &query->access, error) &&
                schema_open(&fetch.server, &cluster, error) &&
                select_events(&fetch.selection, &fetch.server, query, options, profile, error) &&
                (!detail.repeat_sizes || plan_repeats(&fetch, error)) && fetch_events(&fetch, error);
    server_close(&fetch.server);
    repeat_plan_free(&fetch.repeats);
    lookup_free(&fetch.lookup);
    vector_free(&fetch.selection.events);
    vector_free(&fetch.sums);
    return done;
}
