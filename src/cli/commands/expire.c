// `perflame expire` drops old profiles from ClickHouse.
#include "cli/fleet_options.h"
#include "cli/values.h"
#include "fleet/schema.h"

static TAKE(take_before)
{
    uint32_t time;
    bool valid = parse_date(value, ROUND_DOWN, &time, error);
    settings->expiry.first_kept_day = (uint16_t)MAX(time / SECONDS_PER_DAY, 1);
    return valid;
}

static TAKE(take_keep)
{
    uint64_t length;
    bool has_unit = value[strspn(value, "0123456789.")];
    return (has_unit && parse_time(value, &length, error) && take_before(settings, option, value, error)) ||
           fail(error, "'%s' is not a time with a unit, such as 30d", value);
}

static int run(struct settings *settings)
{
    struct expiry expiry = settings->expiry;
    if (!settings->query.url || !expiry.first_kept_day || settings->operands.count)
        return usage_error(&expire_command, "give --db URL, and --keep or --before");
    struct error error;
    if (!expire_profiles(settings->query.url, &settings->query.access, &expiry, &error))
        return print_error("%s", error.message);
    print_notice("%s %s recording%s that ended before %s", expiry.is_dry_run ? "would drop" : "dropped",
                 with_commas(expiry.recordings).text, plural(expiry.recordings),
                 time_as_text((uint32_t)expiry.first_kept_day * SECONDS_PER_DAY).text);
    return EXIT_DONE;
}

static const struct option_group own_options = {
    "What to drop",
    (const struct option_spec[]){
        {"db", 0, "URL", "the server: http[s]://[USER@]HOST:PORT[/DATABASE]", .take = take_url},
        {"keep", 0, "TIME", "drop profiles older than TIME, such as 30d", .take = take_keep},
        {"before", 0, "DATE", "drop profiles that ended before DATE, such as 2026-03-01", .take = take_before},
        {"dry-run", 'n', NULL, "count the recordings that would be dropped, and drop nothing", SET(expiry.is_dry_run)},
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
