#include "fleet/push.h"

#include "base/hash.h"
#include "formats/import.h"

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

// The events that are not shown are stored too, but they are no part of the profile's total.
static bool check_event_totals(const struct profile *profile, const char *name, struct error *error)
{
    AUTO_FREE struct amount *totals = allocate(profile->events.count, sizeof *totals);
    for_each (sample, &profile->timeline.samples) {
        amount_add(&totals[sample->event], (struct amount){sample->weight, 1});
        if (!amount_fits(totals[sample->event]))
            return fail_as(error, ERROR_DAMAGED,
                           "%s: the weights of %s add up to more than 2^63. Store another event alone, with --event",
                           name, profile_text(profile, profile->events.items[sample->event].key.name));
    }
    return true;
}

bool push_pack(byte_buffer *batch, struct profile *profile, struct input *input, struct push_options options,
               struct error *error)
{
    struct bytes content = input->files.items[0].bytes;
    if (bytes_start_with(content, UPLOAD_BATCH_KIND)) {
        put_bytes(batch, content.data, content.size);
        return !input->damaged_compression || fail(error, "%s: it is damaged", input->name);
    }
    struct load_options load = *options.load;
    load.timeline = true;
    load.min_duration = UINT64_MAX;
    // All events are stored anyway, each in its own unit.
    load.event = load.event && equal_strings(load.event, "all") ? NULL : load.event;
    if (!import_input(profile, input, &load, error))
        return false;
    if (!profile->samples.count)
        return fail(error, "%s: no sample is left after --pid, --tid, --comm, --cpu and --time", input->name);
    bool only_shown = load.event != NULL;
    if (!profile_filter(profile, options.filter, error) ||
        (!only_shown && !check_event_totals(profile, input->name, error)))
        return false;
    struct upload_batch_source source = {
        .fingerprint = fingerprint_of(input),
        .written = date_of(input),
        .labels = options.store->labels,
        .resolution = MAX(options.store->resolution, 1),
        .has_lines = load.lines,
        .only_shown = only_shown,
    };
    upload_batch_pack(batch, profile, &source);
    return true;
}

bool push_store(struct server *server, const char *name, struct bytes batch, uint64_t *sample_count,
                enum upload_outcome *outcome, struct error *error)
{
    struct upload_batch parsed;
    bool done =
        upload_batch_read(&parsed, batch) || fail(error, "%s: it is damaged, or a newer perflame spooled it", name);
    *sample_count = 0;
    for_each (event, &parsed.events)
        *sample_count += done ? event->sample_count : 0;
    done = done && upload_batch_send(server, &parsed, outcome, error);
    vector_free(&parsed.events);
    return done;
}
