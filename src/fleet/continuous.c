#include "fleet/continuous.h"

#include "analysis/findings.h"
#include "base/clock.h"
#include "base/hash.h"
#include "fleet/schema.h"
#include "fleet/spool.h"
#include "symbols/symbols_folder.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define PERIOD_PREFIX "perflame-period-"

enum { DEFAULT_SPOOL_SIZE = 256 << 20, MOST_SPOOLS = 1000, MOST_WARNINGS = 100, TIMEOUT_SECONDS = 20 };

struct continuous {
    struct continuous_options options;
    struct server server;
    struct spool spool;
    struct arena arena;
    string_vector leftovers;      // the periods that a killed recorder left in the spool
    struct string_table warnings; // those that have been given
    bool in_outage, told_quality;
    uint64_t lost_periods;
};

// Most warnings about one period would repeat for every other.
static void warn_once(struct continuous *continuous, const char *text)
{
    size_t known = string_count(&continuous->warnings);
    if (known < MOST_WARNINGS && intern_string(&continuous->warnings, text) == known)
        continuous->options.warning("%s", text);
}

static void note_outage(struct continuous *continuous, const struct error *error)
{
    if (!continuous->in_outage)
        continuous->options.warning("%s. Until it is back, periods wait in %s", error->message,
                                    continuous->spool.folder);
    else if (!continuous->server.is_unavailable)
        warn_once(continuous, error->message);
    continuous->in_outage = true;
}

static bool pack(struct continuous *continuous, const char *path, byte_buffer *batch, struct error *error)
{
    struct input input;
    struct profile profile;
    profile_init(&profile);
    bool done = input_open(&input, path, &continuous->options.push.load->progress, error);
    input.name = done ? "a period" : input.name;
    done = done && push_pack(batch, &profile, &input, continuous->options.push, error);
    input_close(&input);
    for_each (note, &profile.notes)
        if (note->level == NOTE_WARNING)
            warn_once(continuous, profile_text(&profile, note->text));
    if (done && profile.samples.count && !continuous->told_quality) {
        struct quality quality = profile_quality(&profile);
        AUTO_FREE text_buffer text = {0};
        if ((continuous->told_quality = add_quality_warning(&text, &profile, &quality)))
            continuous->options.warning("%s", text.items);
    }
    profile_free(&profile);
    return done;
}

static void add_to_spool(struct continuous *continuous, struct bytes batch)
{
    size_t dropped;
    struct error error;
    if (!spool_add(&continuous->spool, batch, &dropped, &error)) {
        continuous->options.warning("a period is lost, for it cannot be spooled: %s", error.message);
        continuous->lost_periods++;
    }
    if (dropped)
        continuous->options.warning("the spool is full, so its oldest %zu period%s lost. Raise --spool-size", dropped,
                                    dropped == 1 ? " is" : "s are");
    continuous->lost_periods += dropped;
}

static void remove_period(const char *path)
{
    AUTO_FREE char *symbols = symbols_folder_path_of(path);
    remove_tree(symbols);
    unlink(path);
}

// Clears `reachable` if the upload fails. The caller removes the recording only afterwards, when its batch is safe.
static void push_or_spool(struct continuous *continuous, const char *path, bool *reachable)
{
    AUTO_FREE byte_buffer batch = {0};
    struct error error;
    uint64_t count;
    enum upload_outcome outcome;
    if (!pack(continuous, path, &batch, &error)) {
        continuous->options.warning("%s", error.message);
    } else if (*reachable && push_store(&continuous->server, path, bytes_of(&batch), &count, &outcome, &error)) {
        continuous->options.notice("stored %s sample%s in %s", with_commas(count).text, plural(count),
                                   continuous->server.address.origin);
    } else {
        if (*reachable)
            note_outage(continuous, &error);
        *reachable = false;
        add_to_spool(continuous, bytes_of(&batch));
    }
}

// A batch that cannot be read is set aside, where it still counts towards the cap.
static bool send_spooled(struct continuous *continuous, const char *path, struct error *error)
{
    AUTO_FREE byte_buffer batch = {0};
    uint64_t count = 0;
    enum upload_outcome outcome;
    bool sent = pack(continuous, path, &batch, error) &&
                push_store(&continuous->server, path, bytes_of(&batch), &count, &outcome, error);
    if (sent) {
        unlink(path);
    } else if (!count) {
        AUTO_FREE char *aside = format_string("%s.unread", path);
        continuous->options.warning("%s cannot be read, and is now %s", path,
                                    rename(path, aside) == 0 ? base_name(aside) : "skipped");
    }
    return sent || !count;
}

// Sends spooled batches until the deadline, and at least one. The newest go first, as people look at those. Returns
// how many are left.
static size_t catch_up(struct continuous *continuous, bool reachable, uint64_t deadline)
{
    AUTO_FREE string_vector paths = {0};
    CLEANUP(arena_free) struct arena arena = {0};
    spool_list(&continuous->spool, SPOOLED_BATCHES, &paths, &arena);
    size_t left = paths.count;
    struct error error;
    while (reachable && left && (left == paths.count || clock_now(CLOCK_MONOTONIC) < deadline)) {
        if ((reachable = send_spooled(continuous, paths.items[left - 1], &error)))
            left--;
        else
            note_outage(continuous, &error);
    }
    if (left < paths.count)
        continuous->options.notice("caught up on %zu period%s; %zu left in the spool", paths.count - left,
                                   plural(paths.count - left), left);
    continuous->in_outage = !reachable;
    return left;
}

void continuous_push_period(void *context, const char *path, uint64_t samples)
{
    struct continuous *continuous = context;
    // The next period cannot end before this returns.
    uint64_t deadline = clock_now(CLOCK_MONOTONIC) + continuous->options.period / 4 * 3;
    struct error error;
    bool reachable = schema_prepare(&continuous->server, continuous->options.push.store->cluster, &error);
    if (!reachable)
        note_outage(continuous, &error);
    for_each (leftover, &continuous->leftovers) {
        push_or_spool(continuous, *leftover, &reachable);
        remove_period(*leftover);
    }
    vector_free(&continuous->leftovers);
    if (samples)
        push_or_spool(continuous, path, &reachable);
    if (!continuous->options.keeps_recordings)
        remove_period(path);
    catch_up(continuous, reachable, deadline);
}

// Returns NULL if there is no folder that is safe to use.
static const char *find_state_folder(struct arena *arena)
{
    const char *state = getenv("XDG_STATE_HOME"), *home = getenv("HOME");
    if (state && *state)
        return arena_format(arena, "%s/perflame", state);
    if (home && *home)
        return arena_format(arena, "%s/.local/state/perflame", home);
    // Another user could have created this folder.
    const char *shared = arena_format(arena, "/var/tmp/perflame-%u", geteuid());
    struct stat status;
    mkdir(shared, S_IRWXU);
    bool is_ours = lstat(shared, &status) == 0 && S_ISDIR(status.st_mode) && status.st_uid == geteuid() &&
                   !(status.st_mode & (S_IRWXG | S_IRWXO));
    return is_ours ? shared : NULL;
}

// Each server and set of labels has its own spool. Recorders that share both take numbered ones.
static bool open_default_spool(struct continuous *continuous, uint64_t cap, struct error *error)
{
    const struct address *address = &continuous->server.address;
    const char *state = find_state_folder(&continuous->arena);
    if (!state)
        return fail(error, "HOME is not set, so there is no folder to spool in. Give --spool DIR");
    const char *destination =
        arena_format(&continuous->arena, "%s%s %s", address->origin, address->path, address->database);
    for_each (label, &continuous->options.push.store->labels)
        destination = arena_format(&continuous->arena, "%s %s", destination, *label);
    enum spool_state outcome = SPOOL_TAKEN;
    for (unsigned i = 1; outcome == SPOOL_TAKEN && i <= MOST_SPOOLS; i++)
        outcome = spool_open(&continuous->spool,
                             arena_format(&continuous->arena, "%s/spool-%08" PRIx32 "-%u", state,
                                          (uint32_t)XXH3_64bits(destination, strlen(destination)), i),
                             cap, error);
    return outcome == SPOOL_OPEN;
}

static bool open_spool(struct continuous *continuous, struct error *error)
{
    const struct store_options *options = continuous->options.push.store;
    uint64_t cap = options->spool_size ? options->spool_size : DEFAULT_SPOOL_SIZE;
    if (options->spool ? spool_open(&continuous->spool, options->spool, cap, error) != SPOOL_OPEN
                       : !open_default_spool(continuous, cap, error))
        return false;
    AUTO_FREE string_vector paths = {0};
    spool_list(&continuous->spool, PERIOD_PREFIX "*", &paths, &continuous->arena);
    for_each (path, &paths)
        if (!ends_with(*path, ".symbols"))
            vector_push(&continuous->leftovers, *path);
    return true;
}

static void continuous_free(struct continuous *continuous)
{
    if (continuous->spool.folder)
        spool_close(&continuous->spool);
    server_close(&continuous->server);
    vector_free(&continuous->leftovers);
    string_table_free(&continuous->warnings);
    arena_free(&continuous->arena);
    free(continuous);
}

struct continuous *continuous_start(struct continuous_options options, struct error *error)
{
    struct continuous *continuous = allocate(1, sizeof *continuous);
    continuous->options = options;
    struct access_options *access = &continuous->options.access;
    access->timeout = access->timeout ? access->timeout : TIMEOUT_SECONDS * NANOSECONDS_PER_SECOND;
    bool ready = server_open(&continuous->server, options.url, access, error);
    bool reachable = ready && schema_prepare(&continuous->server, options.push.store->cluster, error);
    struct error outage = *error;
    if (!ready || !(reachable || continuous->server.is_unavailable) || !open_spool(continuous, error)) {
        continuous_free(continuous);
        return NULL;
    }
    if (!reachable)
        note_outage(continuous, &outage);
    return continuous;
}

const char *continuous_recording_path(struct continuous *continuous)
{
    return arena_format(&continuous->arena, "%s/" PERIOD_PREFIX "%" PRIu64, continuous->spool.folder,
                        clock_now(CLOCK_REALTIME));
}

bool continuous_finish(struct continuous *continuous)
{
    size_t left = catch_up(continuous, !continuous->in_outage, UINT64_MAX);
    if (left)
        continuous->options.warning(
            "%zu period%s not stored yet. The next run sends %s, and so does: perflame push --db URL "
            "%s/" SPOOLED_BATCHES,
            left, left == 1 ? " is" : "s are", left == 1 ? "it" : "them", continuous->spool.folder);
    bool is_whole = !continuous->lost_periods;
    continuous_free(continuous);
    return is_whole;
}
