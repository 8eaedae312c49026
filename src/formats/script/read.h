// The state of reading the text of `perf script`, shared by the files that do it.
#pragma once

#include "base/text.h"
#include "formats/script/lines.h"
#include "formats/text/parts.h"

enum script_layout {
    LAYOUT_UNKNOWN,
    LAYOUT_HEADERS,       // a sample begins with a line that has a time or an event
    LAYOUT_VAGUE_HEADERS, // with a line that may be just a name, and that its callchain follows
    LAYOUT_CALLCHAINS,    // only blank lines part the samples
    LAYOUT_ADDRESSES,     // a sample is one line, which has an address but no time or event
    LAYOUT_THREADS,       // a sample is one line, which has a thread but no time, event or address
};

// What the start of a text tells of the whole.
struct script_survey {
    enum script_layout layout;
    unsigned fields; // that any header has
    uint64_t first_time;
    struct cursor comments; // before the first sample
};

struct script_survey survey_script(struct bytes text);

// A line that is not blank, with what trimming took from it.
struct script_line {
    struct cursor text;
    size_t indent;
    bool has_tab, follows_blank;
};

static inline bool next_script_line(struct cursor *rest, struct script_line *line)
{
    const uint8_t *start = rest->next;
    if (!next_line(rest, &line->text))
        return false;
    const uint8_t *own_start = line->text.next;
    if (*start == '\t' && !memchr(start, '\n', (size_t)(own_start - start)))
        own_start = start;
    while (own_start > start && own_start[-1] != '\n')
        own_start--;
    line->indent = (size_t)(line->text.next - own_start);
    line->has_tab = *own_start == '\t';
    line->follows_blank = own_start > start;
    return true;
}

// Whether a sample begins with this line. `rest` is what follows it.
bool begins_sample(enum script_layout layout, const struct script_line *line, struct cursor rest,
                   struct script_header *header);

// A frame of the sample that is being read.
struct script_location {
    uint64_t address;
    uint32_t frame; // NONE if the line is no frame
    bool inlined, has_module;
    uint8_t end; // enum stack_end, if this is one of the outermost frames
};

// Lines recur, so each is parsed once.
struct location_cache {
    struct string_table lines;
    VECTOR(struct script_location) locations;
    text_buffer symbol, name;
};

struct script_location location_of_line(struct location_cache *cache, struct profile *profile, struct cursor line,
                                        bool addresses);
void location_cache_free(struct location_cache *cache);

// Counted before any selection.
struct script_event {
    const uint8_t *first; // its first sample's place in the text
    const char *name;     // in the shard's strings
    uint64_t count;
    uint32_t number; // among the events of all workers
    bool has_period, has_frame, has_callchain;
};

struct script_worker {
    struct location_cache cache;
    VECTOR(struct script_event) events;    // by the part's event
    VECTOR(const uint8_t *) thread_places; // by the part's thread: its last sample
    uint64_t first_time, last_time;
};

struct script_reader {
    const struct input *input;
    const struct load_options *options;
    struct script_survey survey;
    struct number_range times;
    struct part *parts;
    struct script_worker *workers;
};

// For read_in_pieces(), with the reader as its context.
void read_script_piece(void *context, struct cursor piece, struct part *part, unsigned job);

bool is_tracepoint_name(struct cursor name);

// Picks the events that the options ask for, and merges the parts into the profile.
bool merge_script_events(struct profile *profile, const struct script_reader *reader, struct error *error);
