// Reads a text on all cores. Each thread builds a profile of its own, a shard, and the shards are merged by content.
#pragma once

#include "base/lines.h"
#include "formats/event_choice.h"
#include "formats/text/names.h"

// Whether a line is a # alone, or starts with a # and a blank. The line must be trimmed and not empty.
static inline bool is_comment_line(struct cursor line)
{
    return *line.next == '#' && (cursor_left(&line) == 1 || is_blank(line.next[1]));
}

struct text_shard {
    struct profile profile;
    uint64_t unreadable_count;       // how many lines were skipped
    const uint8_t *first_unreadable; // points into the input
};

// What a format of text provides.
struct text_reader {
    // Whether a piece may begin with the line at `offset`. NULL if any line will do.
    bool (*can_start)(const void *context, struct bytes text, size_t offset);
    // Adds whole lines to the job's shard. Several threads call it at once.
    void (*read_piece)(void *context, struct cursor piece, struct text_shard *shard, unsigned job);
    void *context;
};

// Reads the input's first file in pieces, which leave resident memory once they are read. Returns an array of
// `options->jobs` shards, which the caller frees with text_shards_free(). It cannot fail, but if the load is cancelled
// the remaining pieces are skipped, and import_input() reports that.
struct text_shard *text_read_shards(const struct input *input, const struct load_options *options,
                                    struct text_reader reader);
void text_shards_free(struct text_shard *shards, unsigned jobs);

// Counts a line that the reader has skipped.
void text_count_unreadable(struct text_shard *shard, const uint8_t *line);

// Notes how many lines were skipped, and shows the first with its number.
void text_warn_of_unreadable(struct profile *profile, const struct input *input, const struct text_shard *shards,
                             unsigned jobs);

// Copies a shard's samples and marks into the profile, which keeps no pointer into the shard. `uses` has an entry for
// each of the shard's events; a fixed weight there must be 0 or 1.
void text_merge_shard(struct profile *profile, const struct profile *shard, const struct event_use *uses);

// Warns if the options name places to look for symbols, because a text has its names already.
void text_warn_of_unused_search(struct profile *profile, const struct input *input, const struct load_options *options);
