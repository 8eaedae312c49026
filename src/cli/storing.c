#include "cli/storing.h"

#include "base/clock.h"
#include "base/hash.h"
#include "cli/read_options.h"
#include "cli/values.h"
#include "formats/import.h"

static TAKE(take_label)
{
    vector_push(&settings->store.labels, value);
    return check_label(value, error);
}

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
        URL_OPTION("the server: http[s]://[USER@]HOST:PORT[/DATABASE]"),
        {"label", 0, "KEY=VALUE", "a label to find it by; host and build_id are set by default", take_label},
        {"cluster", 0, "NAME", "on first use, create sharded tables on this cluster", take_cluster},
        {"resolution", 0, "TIME", "how exactly to keep the samples' times; coarser is smaller (default: 1s)",
         take_resolution},
        {0},
    },
};

static uint64_t fingerprint_of(const struct input *input)
{
    enum { PIECE_SIZE = 1 << 24 };
    uint64_t hash = 0;
    for_each (file, &input->files) {
        for (size_t done = 0; done < file->bytes.size; done += PIECE_SIZE) {
            struct bytes piece = bytes_slice(file->bytes, done, MIN(file->bytes.size - done, PIECE_SIZE));
            hash = XXH3_64bits_withSeed(piece.data, piece.size, hash);
            file_release(file, piece);
        }
    }
    return hash;
}

static uint32_t date_of(const struct input *input)
{
    struct stat status;
    bool is_file = input->path && stat(input->path, &status) == 0;
    return (uint32_t)(is_file ? MIN(MAX(status.st_mtime, 0), UINT32_MAX) : time(NULL));
}

bool pack_input(byte_buffer *parcel, struct profile *profile, struct input *input, const struct settings *settings,
                struct error *error)
{
    struct bytes content = input->files.items[0].bytes;
    if (bytes_start_with(content, PARCEL_KIND)) {
        put_bytes(parcel, content.data, content.size);
        return !input->damaged_compression || fail(error, "%s: it is damaged", input->name);
    }
    struct load_options options = settings->load;
    options.timeline = true;
    options.min_duration = UINT64_MAX;
    // Each is stored in its own unit anyway.
    options.event = options.event && equal_strings(options.event, "all") ? NULL : options.event;
    if (!import_input(profile, input, &options, error))
        return false;
    if (!profile->samples.count)
        return fail(error, "%s: no sample is left after --pid, --tid, --comm, --cpu and --time", input->name);
    if (!profile_filter(profile, &settings->filter, error))
        return false;
    struct parcel_source source = {
        .fingerprint = fingerprint_of(input),
        .written = date_of(input),
        .labels = settings->store.labels,
        .resolution = MAX(settings->store.resolution, 1),
        .has_lines = options.lines,
        .only_shown = options.event != NULL,
    };
    parcel_pack(parcel, profile, &source);
    return true;
}

bool store_parcel(struct server *server, const char *name, struct bytes bytes, uint64_t *sample_count,
                  enum upload_outcome *outcome, struct error *error)
{
    struct parcel parcel;
    bool done = parcel_read(&parcel, bytes) || fail(error, "%s: it is damaged, or a newer perflame spooled it", name);
    *sample_count = 0;
    for_each (event, &parcel.events)
        *sample_count += done ? event->sample_count : 0;
    done = done && upload_parcel(server, &parcel, outcome, error);
    vector_free(&parcel.events);
    return done;
}
