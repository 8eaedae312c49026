// What the writers of the Processed and the Gecko format have in common: the meta object, threads, markers and strings.
#pragma once

#include "analysis/functions.h"
#include "analysis/numbering.h"
#include "analysis/tracks.h"
#include "base/json_writer.h"

enum { MILLISECOND_PLACES = 6 };

enum firefox_category {
    CATEGORY_OTHER,
    CATEGORY_USER,
    CATEGORY_KERNEL,
    CATEGORY_JIT,
    CATEGORY_OFF_CPU,
    CATEGORY_TRACEPOINT
};

struct firefox_writer {
    struct json json;
    const struct profile *profile;
    struct tracks tracks;
    struct function *functions;
    struct numbering stacks;
    struct string_table strings;
    bool knows_cpu_use;
};

// The profile must outlive the writer. Finishing flushes the JSON and frees the writer.
void firefox_writer_init(struct firefox_writer *writer, FILE *stream, const struct profile *profile);
void firefox_writer_finish(struct firefox_writer *writer);

// Writes the members of `meta` that both formats have. `fields_key` is what a marker's schema calls its fields.
void firefox_write_meta(struct firefox_writer *writer, const char *fields_key);

// Begins meta.perflame, with what the formats have no place for and our reader restores.
void firefox_open_own_meta(struct firefox_writer *writer);

// Writes a thread's names, tid and lifetime.
void firefox_write_identity(struct firefox_writer *writer, const struct track *track);

// Writes a time in milliseconds, or null for STILL_ALIVE.
void firefox_time(struct json *json, uint64_t nanoseconds);

// Writes the strings as an array, and forgets them.
void firefox_write_strings(struct firefox_writer *writer);

enum firefox_category firefox_category(const struct frame *frame);
enum firefox_category firefox_marker_category(const struct firefox_writer *writer, const struct track_marker *marker);

// Returns the number of a marker's name in the writer's strings.
uint32_t firefox_marker_name(struct firefox_writer *writer, const struct track_marker *marker);

// Begins the object that is a marker's data.
void firefox_open_marker(struct firefox_writer *writer, const struct track_marker *marker);

// Returns the microseconds that the thread ran for since its previous sample.
uint64_t firefox_cpu_use(const struct firefox_writer *writer, const struct track_row *row);

// Returns 0 for an instant and 1 for an interval.
static inline unsigned firefox_phase(const struct track_marker *marker)
{
    return marker->kind != MARKER_TRACEPOINT;
}

// These return the output's number for one of the profile's strings or stacks. The empty stack is NONE.
static inline uint32_t firefox_string(struct firefox_writer *writer, uint32_t profile_string)
{
    return intern_string(&writer->strings, profile_text(writer->profile, profile_string));
}

static inline uint32_t firefox_stack(struct firefox_writer *writer, uint32_t stack)
{
    uint32_t known = writer->stacks.numbers[stack];
    return known != NONE ? known : number_stack(&writer->stacks, &writer->profile->stacks, stack);
}
