#include "fleet/selection.h"

#include "base/clock.h"
#include "profile/command.h"

const char *value_of_label(struct arena *arena, const char *key, size_t length)
{
    return arena_format(arena, "label_values[indexOf(label_keys, %s)]",
                        sql_literal(arena, arena_copy(arena, key, length)));
}

static void add_label_conditions(text_buffer *sql, struct arena *arena, const string_vector *where)
{
    for_each (label, where) {
        size_t length = strcspn(*label, "=");
        text_format(sql, " AND %s IN (", value_of_label(arena, *label, length));
        for_each (other, where)
            if (strncmp(*label, *other, length + 1) == 0)
                text_format(sql, "%s%s", *vector_last(sql) == '(' ? "" : ", ", sql_literal(arena, *other + length + 1));
        text_add(sql, ")");
    }
}

const char *chosen_profiles(struct arena *arena, const struct fleet_query *query, const char *columns)
{
    AUTO_FREE text_buffer sql = {0};
    text_format(&sql, "(SELECT id, %s FROM profiles WHERE 1", columns);
    add_label_conditions(&sql, arena, &query->where);
    if (query->since)
        text_format(&sql, " AND day >= toDate('%s') AND last_time >= toDateTime(%u)",
                    day_as_text((uint16_t)(query->since / SECONDS_PER_DAY)).text, query->since);
    if (query->until)
        text_format(&sql, " AND first_time < toDateTime(%u)", query->until);
    text_add(&sql, " ORDER BY revision DESC, upload DESC LIMIT 1 BY id)");
    return arena_copy_string(arena, sql.items);
}

// " with a=b, c=d since TIME", or "".
static const char *describe_query(struct arena *arena, const struct fleet_query *query)
{
    const char *text = "";
    for_each (label, &query->where)
        text = arena_format(arena, "%s%s %s", text, *text ? "," : " with", *label);
    if (query->since)
        text = arena_format(arena, "%s since %s", text, time_as_text(query->since).text);
    return query->until ? arena_format(arena, "%s before %s", text, time_as_text(query->until).text) : text;
}

bool explain_no_match(struct server *server, const struct fleet_query *query, struct error *error)
{
    return fail(error, "%s: the database %s has no samples%s. `perflame labels` lists what it has",
                server->address.origin, server->address.database, describe_query(&server->arena, query));
}

static bool list_events(event_vector *events, struct server *server, const struct fleet_query *query,
                        struct error *error)
{
    struct arena *arena = &server->arena;
    struct cursor rows;
    if (!server_select(server, &rows, error,
                       "SELECT " EVENT_COLUMNS ", sum(sample_count) FROM %s GROUP BY " EVENT_COLUMNS
                       " ORDER BY is_default DESC, event, unit, frequency",
                       chosen_profiles(arena, query, EVENT_COLUMNS ", sample_count")))
        return false;
    while (cursor_left(&rows)) {
        struct stored_event event = {.name = read_text(&rows, arena)};
        event.unit = read_text(&rows, arena);
        event.kind = read_word(&rows, &event_kinds);
        event.frequency = read_u32(&rows);
        event.is_default = read_u8(&rows);
        event.is_wall = read_u8(&rows);
        event.sample_count = read_u64(&rows);
        event.condition = arena_format(
            arena, "(event = %s AND unit = %s AND kind = '%s' AND frequency = %u AND is_default = %d AND is_wall = %d)",
            sql_literal(arena, event.name), sql_literal(arena, event.unit), event_kinds.words[event.kind],
            event.frequency, event.is_default, event.is_wall);
        vector_push(events, event);
    }
    return server_check_rows(server, &rows, error) && (events->count || explain_no_match(server, query, error));
}

// "cycles" also means "cycles:P" and "cpu_core/cycles/".
static bool is_called(const struct stored_event *event, const char *wanted, bool exactly)
{
    size_t length = strlen(wanted);
    const char *slash = strchr(event->name, '/');
    return equal_strings(event->name, wanted) ||
           (!exactly && ((starts_with(event->name, wanted) && strchr(":/", event->name[length])) ||
                         (slash && starts_with(slash + 1, wanted) && strchr(":,/", slash[1 + length]))));
}

static bool is_wanted(const struct stored_event *event, const struct load_options *options, bool exactly)
{
    const char *wanted = options->event;
    bool takes_all = wanted && equal_strings(wanted, "all");
    if (options->clock != CLOCK_ON_CPU)
        return event->is_wall &&
               (event->kind == EVENT_OFF_CPU ||
                (options->clock == CLOCK_WALL && (!wanted || takes_all || is_called(event, wanted, false))));
    // Times off the CPU that were worked out from switches are no event of a recording.
    return !wanted     ? event->is_default
           : takes_all ? !equal_strings(event->name, "off-cpu")
                       : is_called(event, wanted, exactly);
}

// An exact name first, so that "cycles" does not also give "cycles:k".
static void keep_wanted(event_vector *events, const struct load_options *options, text_buffer *others)
{
    enum { LONGEST_LIST = 400 };
    bool exactly = false;
    for_each (event, events)
        exactly |= is_wanted(event, options, true);
    size_t kept = 0;
    for_each (event, events) {
        if (is_wanted(event, options, exactly))
            events->items[kept++] = *event;
        else if (others->count < LONGEST_LIST)
            text_format(others, "%s%s (%s sample%s)", others->count ? ", " : "", event->name,
                        with_commas(event->sample_count).text, plural(event->sample_count));
    }
    events->count = kept;
}

// NONE unless it is samples, or fractions of them.
static uint32_t decimals_of(const char *unit)
{
    for (unsigned decimals = 0; decimals <= MOST_DECIMALS; decimals += 3)
        if (equal_strings(unit, unit_with_decimals(decimals)))
            return decimals;
    return NONE;
}

static void share_decimals(event_vector *events)
{
    uint32_t most = 0;
    for_each (event, events)
        most = MAX(most, decimals_of(event->unit));
    for_each (event, events) {
        event->scale = most == NONE ? 1 : power_of_ten(most - decimals_of(event->unit));
        event->unit = most == NONE ? event->unit : unit_with_decimals(most);
    }
}

// "a, b and c", or NULL if all have one name.
static const char *list_names(struct arena *arena, const event_vector *events)
{
    enum { MOST_NAMES = 8 };
    CLEANUP(string_table_free) struct string_table names = {0};
    for_each (event, events)
        intern_string(&names, event->name);
    size_t count = string_count(&names) - 1, shown = MIN(count, MOST_NAMES);
    const char *list = string_at(&names, count > 1);
    for (uint32_t i = 2; i <= shown; i++)
        list = arena_format(arena, "%s%s%s", list, i == count ? " and " : ", ", string_at(&names, i));
    return count > 1 ? arena_format(arena, "%s%s", list, shown < count ? " and others" : "") : NULL;
}

static bool choose_unit(event_vector *events, struct server *server, const struct load_options *options,
                        struct profile *profile, struct error *error)
{
    const char *name = server->address.origin, *several = list_names(&server->arena, events);
    share_decimals(events);
    const char *unit = events->items[0].unit, *other = NULL;
    for_each (event, events)
        other = equal_strings(event->unit, unit) ? other : event->unit;
    if (options->weighting == WEIGHT_INSTRUCTIONS && (other || !equal_strings(unit, "instructions")))
        return fail(error, "%s: --weight instructions needs the event instructions. Record it with -e instructions",
                    name);
    bool counts_samples = options->weighting == WEIGHT_SAMPLES;
    if (options->clock != CLOCK_ON_CPU) {
        unit = "nanoseconds";
    } else if (other && !counts_samples) {
        if (!options->event || !equal_strings(options->event, "all"))
            return fail(error,
                        "%s: some of these profiles count %s, and others %s. Pick one %s%s with --event, or use "
                        "--weight samples",
                        name, unit, other, several ? "of " : "event", several ? several : "");
        profile_note(profile, NOTE_NOTICE, "%s: the events have different units, so each sample weighs 1", name);
        counts_samples = true;
    }
    if (several && !options->event && options->clock == CLOCK_ON_CPU)
        profile_note(profile, NOTE_NOTICE, "%s: adding up the events %s. --event picks one", name, several);
    // On the wall clock, cycles stand for the time between their samples.
    for_each (event, events)
        event->fixed_weight = counts_samples                     ? 1
                              : equal_strings(event->unit, unit) ? 0
                                                                 : NANOSECONDS_PER_SECOND / MAX(event->frequency, 1);
    profile->unit = unit_parse(&profile->strings, counts_samples ? "samples" : unit);
    return true;
}

char *selection_condition(const struct selection *selection)
{
    text_buffer condition = {0};
    text_cut(&condition, 0);
    for_each (event, &selection->events)
        text_format(&condition, "%s%s", condition.count ? " OR " : "", event->condition);
    return condition.items;
}

static bool describe_recordings(struct selection *selection, struct server *server, const struct fleet_query *query,
                                struct profile *profile, struct error *error)
{
    AUTO_FREE char *wanted = selection_condition(selection);
    struct cursor rows;
    bool done = server_select(
        server, &rows, error,
        "SELECT used, count(), argMin(its_command, its_start), uniqExact(its_host), any(its_host), "
        "sum(its_duration), sum(its_lost), sum(its_throttles), max(its_copy) "
        "FROM (SELECT toUInt8(max(%s)) AS used, any(command) AS its_command, min(first_time) AS its_start, "
        "any(host) AS its_host, any(duration) AS its_duration, any(lost_samples) AS its_lost, "
        "any(throttles) AS its_throttles, any(stack_copy_size) AS its_copy FROM %s GROUP BY recording) "
        "GROUP BY used ORDER BY used DESC",
        wanted,
        chosen_profiles(&server->arena, query,
                        EVENT_COLUMNS ", recording, command, first_time, host, duration, lost_samples, "
                                      "throttles, stack_copy_size"));
    if (!done)
        return false;
    read_u8(&rows);
    uint64_t used = selection->recordings = read_u64(&rows);
    command_set_from_title(profile, read_interned(&rows, &profile->strings));
    if (used > FEW_RECORDINGS)
        profile->command =
            profile_string(profile, arena_format(&server->arena, "%s recordings%s", with_commas(used).text,
                                                 describe_query(&server->arena, query)));
    uint64_t hosts = read_u64(&rows);
    profile->host = read_interned(&rows, &profile->strings);
    if (hosts > 1)
        profile->host = profile_string(profile, arena_format(&server->arena, "%s hosts", with_commas(hosts).text));
    profile->duration = read_u64(&rows);
    profile->lost_samples = read_u64(&rows);
    profile->throttles = read_u64(&rows);
    profile->stack_copy_size = read_u32(&rows);
    if (cursor_left(&rows) && !read_u8(&rows)) {
        uint64_t unused = read_u64(&rows);
        profile_note(profile, NOTE_WARNING, "%s: left out %s of %s recordings, which lack that event or clock",
                     server->address.origin, with_commas(unused).text, with_commas(used + unused).text);
    }
    return server_check_rows(server, &rows, error);
}

bool select_events(struct selection *selection, struct server *server, const struct fleet_query *query,
                   const struct load_options *options, struct profile *profile, struct error *error)
{
    event_vector *events = &selection->events;
    if (!list_events(events, server, query, error))
        return false;
    const char *name = server->address.origin;
    AUTO_FREE text_buffer others = {0};
    keep_wanted(events, options, &others);
    bool has_running_time = false;
    for_each (event, events)
        has_running_time |= event->kind == EVENT_ON_CPU;
    bool found = events->count && (options->clock != CLOCK_WALL || has_running_time);
    if (!found && options->clock != CLOCK_ON_CPU)
        error_set(error, "%s: these profiles have no times %s the CPU. Record with `perflame record --off-cpu`", name,
                  events->count ? "on" : "off");
    else if (!found)
        error_set(error, "%s: these profiles have no samples of an event '%s'. They have %s", name, options->event,
                  text_string(&others));
    else if (others.count && !options->event && options->clock == CLOCK_ON_CPU)
        profile_note(profile, NOTE_NOTICE, "%s: with --event these profiles also have %s", name, others.items);
    return found && choose_unit(events, server, options, profile, error) &&
           describe_recordings(selection, server, query, profile, error);
}
