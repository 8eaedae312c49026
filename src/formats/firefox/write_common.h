// What the Processed and the Gecko format have in common.
#pragma once

#include "analysis/functions.h"
#include "analysis/numbering.h"
#include "analysis/tracks.h"
#include "base/json_writer.h"

enum { MILLISECOND_PLACES = 6 };

enum category { CATEGORY_OTHER, CATEGORY_USER, CATEGORY_KERNEL, CATEGORY_JIT, CATEGORY_OFF_CPU, CATEGORY_TRACEPOINT };

struct firefox_writer {
    struct json json;
    const struct profile *profile;
    struct tracks tracks;
    struct function *functions;
    struct numbering stacks;
    struct string_table strings;
    bool knows_cpu_use;
};

void firefox_writer_init(struct firefox_writer *writer, FILE *stream, const struct profile *profile);
void firefox_writer_finish(struct firefox_writer *writer);

// The members of `meta` that both have. `fields_key` is what a marker's schema calls its fields.
void write_common_meta(struct firefox_writer *writer, const char *fields_key);

// Begins meta.perflame, with what the formats have no place for and our reader restores.
void open_own_meta(struct firefox_writer *writer);

// A thread's names, tid and lifetime.
void write_thread_identity(struct firefox_writer *writer, const struct track *track);

// STILL_ALIVE is null.
void write_time(struct json *json, uint64_t nanoseconds);

// Writes the strings as an array, and forgets them.
void write_strings(struct firefox_writer *writer);

enum category frame_category(const struct frame *frame);
enum category marker_category(const struct firefox_writer *writer, const struct marker *marker);
uint32_t marker_name(struct firefox_writer *writer, const struct marker *marker);

// Begins the object that is a marker's data.
void open_marker_data(struct firefox_writer *writer, const struct marker *marker);

// The microseconds that the thread ran for since its previous sample.
uint64_t cpu_use(const struct firefox_writer *writer, const struct row *row);

// 0 for an instant, 1 for an interval.
static inline unsigned marker_phase(const struct marker *marker)
{
    return marker->kind != MARKER_TRACEPOINT;
}

static inline uint32_t firefox_string(struct firefox_writer *writer, uint32_t profile_string)
{
    return intern_string(&writer->strings, profile_text(writer->profile, profile_string));
}

static inline uint32_t firefox_stack(struct firefox_writer *writer, uint32_t stack)
{
    uint32_t known = writer->stacks.numbers[stack];
    return known != NONE ? known : number_stack(&writer->stacks, &writer->profile->stacks, stack);
}
