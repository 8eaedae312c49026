// Reading a text on all cores. Each worker builds a profile of its own, and those are merged by content.
#pragma once

#include "base/lines.h"
#include "formats/reader.h"

static inline bool is_comment(struct cursor line)
{
    return *line.next == '#' && (cursor_left(&line) == 1 || is_blank(line.next[1]));
}

struct part {
    struct profile profile;
    uint64_t unreadable_count;
    const uint8_t *first_unreadable;
};

struct text_reader {
    // Whether a piece may begin with the line at `offset`. NULL if any line will do.
    bool (*can_start)(const void *context, struct bytes text, size_t offset);
    void (*read_piece)(void *context, struct cursor piece, unsigned worker);
    void *context;
};

// One for each job.
struct part *parts_create(unsigned jobs);
void parts_free(struct part *parts, unsigned jobs);

// A name ends at a NUL byte, so that two strings of a profile never compare equal.
uint32_t intern_cursor(struct profile *profile, struct cursor text);

// Pieces leave resident memory once they are read.
void read_in_pieces(const struct input *input, const struct load_options *options, struct text_reader reader);

void count_unreadable(struct part *part, const uint8_t *line);

// Says how many lines were skipped, and shows the first with its number.
void warn_of_unreadable(struct profile *profile, const struct input *input, const struct part *parts, unsigned jobs);

// What an event of a part becomes.
struct event_fate {
    uint32_t event; // NONE to drop it
    bool counts_samples;
};

// `fates` is by the part's event. Samples of an event that is not shown go only into the timeline.
void merge_part(struct profile *profile, const struct profile *part, const struct event_fate *fates);

// Warns if the options name places to look for symbols, for a text has its names.
void warn_of_unused_search(struct profile *profile, const struct input *input, const struct load_options *options);
