// The state of reading the text of `perf script`. read.c owns it and runs the steps:
//
//   probe.c    tells from the text's start how its samples are laid out
//   samples.c  puts lines together into samples, on all cores
//   frames.c   turns a line into a frame
//   events.c   chooses the events, and merges the shards into the profile
#pragma once

#include "formats/script/lines.h"
#include "formats/text/shards.h"

enum script_layout {
    LAYOUT_UNKNOWN,
    LAYOUT_HEADERS,       // a sample begins with a line that has a time or an event
    LAYOUT_VAGUE_HEADERS, // with a line that may be just a name, and that its callchain follows
    LAYOUT_CALLCHAINS,    // only blank lines separate the samples
    LAYOUT_ADDRESSES,     // a sample is one line, which has an address but no time or event
    LAYOUT_THREADS,       // a sample is one line, which has a thread but no time, event or address
};

// What the start of a text tells of the whole.
struct script_probe {
    enum script_layout layout;
    unsigned fields; // that any header has
    unsigned absent; // those that the text lacks, though a name may look as if it had them
    uint64_t first_time;
    struct cursor comments; // before the first sample
};

// Looks at the start of a text. The layout is LAYOUT_UNKNOWN if `perf script` did not print it.
struct script_probe script_probe_text(struct bytes text);

// Returns the rest of the first comment that has this start, or an empty cursor.
struct cursor script_comment(const struct script_probe *probe, const char *start);

// A line that is not blank, with what trimming took from it.
struct script_line {
    struct cursor text;
    size_t indent;
    bool has_tab, follows_blank;
};

// Takes the next line that is not blank. Returns false at the end.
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

// Whether a sample begins with this line, which is then parsed into `header`. `rest` is the text that follows it.
bool script_begins_sample(enum script_layout layout, unsigned absent, const struct script_line *line,
                          struct cursor rest, struct script_header *header);

// A frame of the sample that is being read.
struct script_location {
    uint64_t address;
    uint32_t frame; // NONE if the line is no frame
    bool inlined, has_module;
    uint8_t end; // enum stack_end, if this is one of the outermost frames
};

// Lines recur, so each is parsed once. A zeroed cache is empty.
struct script_cache {
    struct string_table lines;
    VECTOR(struct script_location) locations;
    text_buffer symbol, name;
};

// Returns the frame on a line, and adds it to the profile, which must be the same at each call.
struct script_location script_location_of_line(struct script_cache *cache, struct profile *profile, struct cursor line,
                                               bool addresses);
void script_cache_free(struct script_cache *cache);

// What one worker has seen of an event, before any selection.
struct script_event {
    const uint8_t *first; // its first sample's place in the text
    const char *name;     // in the shard's strings
    uint64_t count;
    uint32_t number; // among the events of all workers
    bool has_period, has_frame, has_callchain;
};

// What the headers show about the parts of names that look like fields.
struct header_evidence {
    uint64_t named, without_number; // the headers that have a name, and those of them that have no thread's id
    uint64_t with_event, without_event;
    bool has_sure_id, has_unpadded_number, has_sure_event;
};

struct script_worker {
    struct script_cache cache;
    VECTOR(struct script_event) events;    // by the shard's event
    VECTOR(const uint8_t *) thread_places; // by the shard's thread: where its last sample lies in the text
    uint64_t first_time, last_time;
    struct header_evidence evidence;
};

struct script_reader {
    const struct input *input;
    const struct load_options *options;
    struct script_probe probe;
    struct number_range times;
    struct text_shard *shards;
    struct script_worker *workers;
};

// The `read_piece` of struct text_reader. Its context is a struct script_reader.
void read_script_piece(void *context, struct cursor piece, struct text_shard *shard, unsigned job);

// Whether an event's name is like "sched:sched_switch", and not like "cycles:ppu".
bool is_tracepoint_name(struct cursor name);

// Whether the event's periods are times off the CPU.
bool is_off_cpu_name(const char *name);

// Picks the events that the options ask for, and merges the shards into the profile. Fails if the text lacks them.
bool merge_script_events(struct profile *profile, const struct script_reader *reader, struct error *error);
