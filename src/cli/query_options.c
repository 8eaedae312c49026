#include "cli/query_options.h"

#include "base/clock.h"
#include "cli/read_options.h"
#include "cli/values.h"

TAKE(take_url)
{
    settings->query.url = value;
    return *value || fail(error, "the URL is empty. Give one such as http://localhost:8123");
}

bool check_label(const char *text, struct error *error)
{
    return (strchr(text, '=') && *text != '=') || fail(error, "'%s' is not KEY=VALUE", text);
}

static TAKE(take_where)
{
    vector_push(&settings->query.where, value);
    return check_label(value, error);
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
        URL_OPTION("ask this ClickHouse server: http[s]://[USER@]HOST:PORT[/DATABASE]"),
        {"where", 0, "KEY=VALUE", "only profiles with this label; values of one key are alternatives", take_where},
        {"since", 0, "TIME", "only from then on: 2h (ago), 2026-03-01, '2026-03-01 14:30Z'", take_since},
        {"until", 0, "TIME", "only before then", take_until},
        {0},
    },
};

static TAKE(take_password_file)
{
    settings->query.access.password_file = value;
    return true;
}

static TAKE(take_ca_file)
{
    settings->query.access.ca_file = value;
    return true;
}

static TAKE(take_timeout)
{
    return parse_time(value, &settings->query.access.timeout, error) &&
           (settings->query.access.timeout || fail(error, "it must be more than 0"));
}

const struct option_group access_options = {
    "Reaching the server",
    (const struct option_spec[]){
        {"password-file", 0, "FILE", "holds the password (default: $PERFLAME_DB_PASSWORD)", take_password_file},
        {"ca-file", 0, "FILE", "the certificates to trust, in place of the system's", take_ca_file},
        {"db-timeout", 0, "TIME", "give up on a silent server after this (default: 60s; 20s for record)", take_timeout},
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
    return !query->until || query->since < query->until || fail(error, "--until must be later than --since");
}
