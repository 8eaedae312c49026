#include "cli/read_options.h"
#include "cli/values.h"
#include "fleet/retention.h"
#include "fleet/schema.h"

static struct expiry expiry;

static bool keep_from(const char *text, struct error *error)
{
    uint32_t time;
    bool valid = parse_date(text, ROUND_DOWN, &time, error);
    expiry.first_kept_day = (uint16_t)MAX(time / SECONDS_PER_DAY, 1);
    return valid;
}

static TAKE(take_keep)
{
    uint64_t length;
    bool has_unit = value[strspn(value, "0123456789.")];
    return (has_unit && parse_time(value, &length, error) && keep_from(value, error)) ||
           fail(error, "'%s' is not a time with a unit, such as 30d", value);
}

static TAKE(take_before)
{
    return keep_from(value, error);
}

static TAKE(take_dry_run)
{
    expiry.only_counts = true;
    return true;
}

static int run(struct settings *settings)
{
    if (!settings->query.url || !expiry.first_kept_day || settings->operands.count)
        return usage_error(&expire_command, "give --db URL, and --keep or --before");
    struct error error;
    if (!expire_profiles(settings->query.url, &settings->query.access, &expiry, &error))
        return print_error("%s", error.message);
    print_notice("%s %s recording%s that ended before %s", expiry.only_counts ? "would drop" : "dropped",
                 with_commas(expiry.recordings).text, plural(expiry.recordings),
                 time_as_text((uint32_t)expiry.first_kept_day * SECONDS_PER_DAY).text);
    return EXIT_DONE;
}

static const struct option_group own_options = {
    "What to drop",
    (const struct option_spec[]){
        URL_OPTION("the server: http[s]://[USER@]HOST:PORT[/DATABASE]"),
        {"keep", 0, "TIME", "keep at least the last TIME: 30d", take_keep},
        {"before", 0, "DATE", "keep all from then on: 2026-03-01", take_before},
        {"dry-run", 'n', NULL, "only say how much that is", take_dry_run},
        QUIET_OPTION,
        {0},
    },
};

const struct command expire_command = {
    .name = "expire",
    .operands = "--db URL --keep TIME",
    .summary = "drop old profiles from ClickHouse",
    .details = "Drops old profiles for good, on all shards, in whole days of UTC. Run it daily.",
    .examples = "  perflame expire --db http://localhost:8123 --keep 30d\n"
                "  perflame expire --db http://localhost:8123 --before 2026-03-01 --dry-run\n",
    .groups = {&own_options, &access_options},
    .run = run,
};
