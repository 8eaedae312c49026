#include "cli/fleet_options.h"

#include "base/clock.h"
#include "cli/values.h"

TAKE(take_url)
{
    settings->query.url = value;
    return *value || fail(error, "the URL is empty. Give one such as http://localhost:8123");
}

static TAKE(take_since)
{
    return parse_date(value, ROUND_DOWN, &settings->query.since, error);
}

static TAKE(take_until)
{
    bool valid = parse_date(value, ROUND_UP, &settings->query.until, error);
    settings->query.until = MAX(settings->query.until, 1);
    return valid;
}

const struct option_group query_options = {
    "Stored profiles",
    (const struct option_spec[]){
        {"db", 0, "URL", "ask this ClickHouse server: http[s]://[USER@]HOST:PORT[/DATABASE]", .take = take_url},
        {"where", 0, "KEY=VALUE", "only profiles with this label; repeat a key to accept any of its values",
         SET_LABEL(query.where)},
        {"since", 0, "TIME", "only samples from TIME on: 2h (ago), 2026-03-01, '2026-03-01 14:30Z'",
         .take = take_since},
        {"until", 0, "TIME", "only samples before TIME", .take = take_until},
        {0},
    },
};

static TAKE(take_cluster)
{
    settings->store.cluster = value;
    return is_plain_name(value) || fail(error, "its name may have only letters, digits and _-. in it");
}

static TAKE(take_resolution)
{
    uint64_t time;
    if (!parse_time(value, &time, error))
        return false;
    settings->store.resolution = (uint32_t)MIN(time / NANOSECONDS_PER_SECOND, UINT32_MAX);
    return (time && time % NANOSECONDS_PER_SECOND == 0) || fail(error, "it must be a whole number of seconds");
}

const struct option_group store_options = {
    "Storing in ClickHouse",
    (const struct option_spec[]){
        {"db", 0, "URL", "the server: http[s]://[USER@]HOST:PORT[/DATABASE]", .take = take_url},
        {"label", 0, "KEY=VALUE", "a label to find the profile by; host and build_id are set by default",
         SET_LABEL(store.labels)},
        {"cluster", 0, "NAME", "on first use, create sharded tables on this cluster", .take = take_cluster},
        {"resolution", 0, "TIME", "round the samples' times to this; a longer TIME takes less space (default: 1s)",
         .take = take_resolution},
        {0},
    },
};

const struct option_group access_options = {
    "Reaching the server",
    (const struct option_spec[]){
        {"password-file", 0, "FILE", "read the password from FILE (default: $PERFLAME_DB_PASSWORD)",
         SET(query.access.password_file)},
        {"ca-file", 0, "FILE", "the certificates to trust, in place of the system's", SET(query.access.ca_file)},
        {"db-timeout", 0, "TIME", "give up on a silent server after this (default: 60s; 20s for record)",
         SET_POSITIVE_TIME(query.access.timeout)},
        {0},
    },
};

bool check_query(const struct settings *settings, struct error *error)
{
    const struct fleet_query *query = &settings->query;
    if (query->url && settings->operands.count)
        return fail(error, "give --db or an INPUT such as %s, not both", settings->operands.items[0]);
    if (!query->url && (query->where.count || query->since || query->until))
        return fail(error, "--where, --since and --until choose among stored profiles, so they need --db URL. For a "
                           "part of a file, use --time");
    if (!query->url && query->group)
        return fail(error, "--group label:%s needs --db URL: only stored profiles have labels", query->group);
    const struct load_options *load = &settings->load;
    if (load->selection.calls.functions && !load->selection.calls.is_given)
        return fail(error, "--calls-of needs --slower-than. For all calls of a function, give --slower-than 0");
    if (load->selection.calls.is_given && query->url)
        return fail(error, "stored profiles have no calls. Give --slower-than to `perflame push` instead");
    if (load->waits != WAITS_ALONE && query->url)
        return fail(error, "stored profiles have no wake-ups or locks. Name a recording instead of --db");
    if (load->waits != WAITS_ALONE && (load->clock == CLOCK_ON_CPU || load->weighting != WEIGHT_PERIOD))
        return fail(error,
                    "--wakers and --by lock weigh time off the CPU, so they do not go with --clock cpu or --weight");
    return !query->until || query->since < query->until || fail(error, "--until must be later than --since");
}
