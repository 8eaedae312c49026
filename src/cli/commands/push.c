// `perflame push` stores profiles in ClickHouse.
#include "cli/pipeline.h"
#include "fleet/schema.h"

static void tell_outcome(const struct server *server, const char *name, uint64_t sample_count,
                         enum upload_outcome outcome)
{
    const char *origin = server->address.origin;
    if (outcome == UPLOAD_KNOWN)
        print_notice("%s: it is in %s already, with these labels", name, origin);
    else
        print_notice("%s: stored %s sample%s in %s%s", name, with_commas(sample_count).text, plural(sample_count),
                     origin, outcome == UPLOAD_REPLACES ? ", in place of an earlier push of it" : "");
}

static bool push(struct server *server, const char *path, const struct settings *settings, struct error *error)
{
    struct input input;
    struct profile profile;
    profile_init(&profile);
    AUTO_FREE byte_buffer batch = {0};
    struct push_options options = {&settings->load, &settings->filter, &settings->store};
    bool done = input_open(&input, path, &settings->load.progress, error) &&
                push_pack(&batch, &profile, &input, options, error);
    print_notes(&profile);
    if (done && profile.samples.count) {
        struct quality quality = profile_quality(&profile);
        warn_of_quality(&profile, &quality);
    } else if (done && settings->store.labels.count) {
        print_warning("%s: it is from a spool, and keeps the labels that it has", input.name);
    }
    profile_free(&profile);
    progress_report(&settings->load.progress, "pushing", 0, 0);
    uint64_t sample_count;
    enum upload_outcome outcome;
    done = done && push_store(server, input.name, bytes_of(&batch), &sample_count, &outcome, error);
    if (done)
        tell_outcome(server, input.name, sample_count, outcome);
    input_close(&input);
    return done;
}

static int run(struct settings *settings)
{
    if (!settings->query.url)
        return usage_error(&push_command, "name the server with --db URL");
    if (settings->load.waits != WAITS_ALONE)
        return usage_error(&push_command, "waits are stored without their wakers, so leave --wakers out");
    if (settings->load.clock != CLOCK_ON_CPU || settings->labels.grouping != GROUP_COMM || settings->query.group)
        return usage_error(&push_command,
                           "all clocks and threads are stored, so give --clock and --group to the query");
    if (!settings->operands.count)
        vector_push(&settings->operands, "perf.data");
    settings->load.progress = terminal_progress();
    struct server server = {0};
    struct error error;
    bool done = check_search_paths(&settings->load.search, &error) &&
                server_open(&server, settings->query.url, &settings->query.access, &error) &&
                schema_prepare(&server, settings->store.cluster, &error);
    for_each (path, &settings->operands)
        done = done && push(&server, *path, settings, &error);
    server_close(&server);
    return done ? EXIT_DONE : print_error("%s", error.message);
}

const struct command push_command = {
    .name = "push",
    .operands = "[INPUT…] --db URL",
    .summary = "store profiles in ClickHouse",
    .details =
        "Names the stacks here, where the binaries are, and stores all events with their times, threads and labels.\n"
        "The tables are created on first use. Each INPUT is stored whole or not at all, and counts once however\n"
        "often it is pushed with the same labels. INPUT is perf.data by default, or - for standard input.",
    .examples = "  perflame push --db http://localhost:8123 --label service=api --label version=1.4\n"
                "  perflame push node-*/perf.data --db https://ci@db.example.com:8443/nightly --lines\n"
                "  perflame flame --db http://localhost:8123 --where service=api --since 1h\n",
    .groups = {&store_options, &access_options, &sample_options, &frame_options, &name_options, &general_options},
    .run = run,
};
