#include "cli/continuous.h"

#include "analysis/findings.h"
#include "base/clock.h"
#include "base/hash.h"
#include "cli/read_options.h"
#include "cli/storing.h"
#include "cli/values.h"
#include "fleet/schema.h"
#include "fleet/spool.h"
#include "symbols/store.h"

#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

#define PERIOD_PREFIX "perflame-period-"

enum { DEFAULT_SPOOL_SIZE = 256 << 20, MOST_SPOOLS = 1000, MOST_REMARKS = 100, TIMEOUT_SECONDS = 20 };

struct continuous {
    struct settings *settings;
    struct server server;
    struct spool spool;
    struct arena arena;
    string_vector leftovers; // of a recorder that was killed
    struct string_table remarks;
    bool is_away, told_quality;
    uint64_t lost_periods;
};

static TAKE(take_spool)
{
    settings->store.spool = value;
    return *value || fail(error, "the name is empty");
}

static TAKE(take_spool_size)
{
    return parse_size(value, &settings->store.spool_size, error);
}

const struct option_group spool_options = {
    "With --db",
    (const struct option_spec[]){
        {"spool", 0, "DIR", "where periods wait while the server is away (default: in ~/.local/state/perflame)",
         take_spool},
        {"spool-size", 0, "SIZE", "past this, the oldest are dropped (default: 256M)", take_spool_size},
        {"lines", 0, NULL, "store each frame's file and line too", take_lines},
        {0},
    },
};

// Most of what is wrong with one period is wrong with all.
static void warn_once(struct continuous *continuous, const char *text)
{
    size_t known = string_count(&continuous->remarks);
    if (known < MOST_REMARKS && intern_string(&continuous->remarks, text) == known)
        print_warning("%s", text);
}

static void note_absence(struct continuous *continuous, const struct error *error)
{
    if (!continuous->is_away)
        print_warning("%s. Until it is back, periods wait in %s", error->message, continuous->spool.folder);
    else if (!continuous->server.is_away)
        warn_once(continuous, error->message);
    continuous->is_away = true;
}

static bool pack(struct continuous *continuous, const char *path, byte_buffer *parcel, struct error *error)
{
    struct input input;
    struct profile profile;
    profile_init(&profile);
    bool done = input_open(&input, path, error);
    input.name = done ? "a period" : input.name;
    done = done && pack_input(parcel, &profile, &input, continuous->settings, error);
    input_close(&input);
    for_each (note, &profile.notes)
        if (note->level == NOTE_WARNING)
            warn_once(continuous, profile_text(&profile, note->text));
    if (done && profile.samples.count && !continuous->told_quality) {
        struct quality quality = profile_quality(&profile);
        text_buffer text = {0};
        if ((continuous->told_quality = add_quality_warning(&text, &profile, &quality)))
            print_warning("%s", text.items);
        vector_free(&text);
    }
    profile_free(&profile);
    return done;
}

static void put_by(struct continuous *continuous, struct bytes parcel)
{
    size_t dropped;
    struct error error;
    if (!spool_add(&continuous->spool, parcel, &dropped, &error)) {
        print_warning("a period is lost, for it cannot be spooled: %s", error.message);
        continuous->lost_periods++;
    }
    if (dropped)
        print_warning("the spool is full, so its oldest %zu period%s lost. Raise --spool-size", dropped,
                      dropped == 1 ? " is" : "s are");
    continuous->lost_periods += dropped;
}

static void remove_period(const char *path)
{
    char *symbols = store_path_of(path);
    remove_tree(symbols);
    unlink(path);
    free(symbols);
}

// The recording stays until its parcel is safe.
static void deliver(struct continuous *continuous, const char *path, bool *reachable)
{
    byte_buffer parcel = {0};
    struct error error;
    uint64_t count;
    enum upload_outcome outcome;
    if (!pack(continuous, path, &parcel, &error)) {
        print_warning("%s", error.message);
    } else if (*reachable && store_parcel(&continuous->server, path, bytes_of(&parcel), &count, &outcome, &error)) {
        print_notice("stored %s sample%s in %s", with_commas(count).text, plural(count),
                     continuous->server.address.origin);
    } else {
        if (*reachable)
            note_absence(continuous, &error);
        *reachable = false;
        put_by(continuous, bytes_of(&parcel));
    }
    vector_free(&parcel);
}

// A parcel that cannot be read is set aside, where it still counts towards the cap.
static bool send_spooled(struct continuous *continuous, const char *path, struct error *error)
{
    byte_buffer parcel = {0};
    uint64_t count = 0;
    enum upload_outcome outcome;
    bool sent = pack(continuous, path, &parcel, error) &&
                store_parcel(&continuous->server, path, bytes_of(&parcel), &count, &outcome, error);
    vector_free(&parcel);
    if (sent) {
        unlink(path);
    } else if (!count) {
        char *aside = format_string("%s.unread", path);
        print_warning("%s cannot be read, and is now %s", path,
                      rename(path, aside) == 0 ? base_name(aside) : "skipped");
        free(aside);
    }
    return sent || !count;
}

// The newest first, which are those that people look at; and at least one, whatever the time. Gives how many are left.
static size_t catch_up(struct continuous *continuous, bool reachable, uint64_t deadline)
{
    string_vector paths = {0};
    struct arena arena = {0};
    spool_list(&continuous->spool, SPOOLED_PARCELS, &paths, &arena);
    size_t left = paths.count;
    struct error error;
    while (reachable && left && (left == paths.count || clock_now(CLOCK_MONOTONIC) < deadline)) {
        if ((reachable = send_spooled(continuous, paths.items[left - 1], &error)))
            left--;
        else
            note_absence(continuous, &error);
    }
    if (left < paths.count)
        print_notice("caught up on %zu period%s; %zu left in the spool", paths.count - left, plural(paths.count - left),
                     left);
    continuous->is_away = !reachable;
    vector_free(&paths);
    arena_free(&arena);
    return left;
}

static void take_period(void *context, const char *path, uint64_t samples)
{
    struct continuous *continuous = context;
    const struct settings *settings = continuous->settings;
    // The next period cannot end before this returns.
    uint64_t deadline = clock_now(CLOCK_MONOTONIC) + settings->record.every / 4 * 3;
    struct error error;
    bool reachable = schema_prepare(&continuous->server, settings->store.cluster, &error);
    if (!reachable)
        note_absence(continuous, &error);
    for_each (leftover, &continuous->leftovers) {
        deliver(continuous, *leftover, &reachable);
        remove_period(*leftover);
    }
    vector_free(&continuous->leftovers);
    if (samples)
        deliver(continuous, path, &reachable);
    if (!settings->output)
        remove_period(path);
    catch_up(continuous, reachable, deadline);
}

// NULL if there is none.
static const char *find_state_folder(struct arena *arena)
{
    const char *state = getenv("XDG_STATE_HOME"), *home = getenv("HOME");
    if (state && *state)
        return arena_format(arena, "%s/perflame", state);
    if (home && *home)
        return arena_format(arena, "%s/.local/state/perflame", home);
    // Anyone could have made this one.
    const char *shared = arena_format(arena, "/var/tmp/perflame-%u", geteuid());
    struct stat status;
    mkdir(shared, S_IRWXU);
    bool is_ours = lstat(shared, &status) == 0 && S_ISDIR(status.st_mode) && status.st_uid == geteuid() &&
                   !(status.st_mode & (S_IRWXG | S_IRWXO));
    return is_ours ? shared : NULL;
}

// Each destination and set of labels has its own, and recorders that share those take one each.
static bool open_default_spool(struct continuous *continuous, uint64_t cap, struct error *error)
{
    const struct address *address = &continuous->server.address;
    const char *state = find_state_folder(&continuous->arena);
    if (!state)
        return fail(error, "HOME is not set, so there is no folder to spool in. Give --spool DIR");
    const char *purpose =
        arena_format(&continuous->arena, "%s%s %s", address->origin, address->path, address->database);
    for_each (label, &continuous->settings->store.labels)
        purpose = arena_format(&continuous->arena, "%s %s", purpose, *label);
    enum spool_state outcome = SPOOL_TAKEN;
    for (unsigned i = 1; outcome == SPOOL_TAKEN && i <= MOST_SPOOLS; i++)
        outcome = spool_open(&continuous->spool,
                             arena_format(&continuous->arena, "%s/spool-%08" PRIx32 "-%u", state,
                                          (uint32_t)XXH3_64bits(purpose, strlen(purpose)), i),
                             cap, error);
    return outcome == SPOOL_OPEN;
}

static bool open_spool(struct continuous *continuous, struct error *error)
{
    const struct store_options *options = &continuous->settings->store;
    uint64_t cap = options->spool_size ? options->spool_size : DEFAULT_SPOOL_SIZE;
    if (options->spool ? spool_open(&continuous->spool, options->spool, cap, error) != SPOOL_OPEN
                       : !open_default_spool(continuous, cap, error))
        return false;
    string_vector paths = {0};
    spool_list(&continuous->spool, PERIOD_PREFIX "*", &paths, &continuous->arena);
    for_each (path, &paths)
        if (!ends_with(*path, ".symbols"))
            vector_push(&continuous->leftovers, *path);
    vector_free(&paths);
    return true;
}

static void continuous_free(struct continuous *continuous)
{
    if (continuous->spool.folder)
        spool_close(&continuous->spool);
    server_close(&continuous->server);
    vector_free(&continuous->leftovers);
    string_table_free(&continuous->remarks);
    arena_free(&continuous->arena);
    free(continuous);
}

struct continuous *continuous_start(struct settings *settings, struct error *error)
{
    struct continuous *continuous = allocate(1, sizeof *continuous);
    continuous->settings = settings;
    struct access_options *access = &settings->query.access;
    access->timeout = access->timeout ? access->timeout : TIMEOUT_SECONDS * NANOSECONDS_PER_SECOND;
    bool ready = server_open(&continuous->server, settings->query.url, access, error);
    bool reachable = ready && schema_prepare(&continuous->server, settings->store.cluster, error);
    struct error interval = *error;
    if (!ready || !(reachable || continuous->server.is_away) || !open_spool(continuous, error)) {
        continuous_free(continuous);
        return NULL;
    }
    if (!reachable)
        note_absence(continuous, &interval);
    unsetenv(PASSWORD_VARIABLE); // it is not for the recorded command
    settings->load.jobs = 1;     // nor are the cores for us
    if (!settings->output)
        settings->record.output = arena_format(&continuous->arena, "%s/" PERIOD_PREFIX "%" PRIu64,
                                               continuous->spool.folder, clock_now(CLOCK_REALTIME));
    settings->record.on_period = take_period;
    settings->record.context = continuous;
    return continuous;
}

bool continuous_finish(struct continuous *continuous)
{
    size_t left = catch_up(continuous, !continuous->is_away, UINT64_MAX);
    if (left)
        print_warning("%zu period%s not stored yet. The next run sends %s, and so does: perflame push --db URL "
                      "%s/" SPOOLED_PARCELS,
                      left, left == 1 ? " is" : "s are", left == 1 ? "it" : "them", continuous->spool.folder);
    bool is_whole = !continuous->lost_periods;
    continuous_free(continuous);
    return is_whole;
}
