// What the steps of reading one perf.data share. In order, they are:
//
//   events.c    chooses the events and their unit
//   gather.c    walks all samples into trees of sites, on all cores
//   traced.c    or decodes an Intel PT trace into such a tree
//   harvest.c   holds one core's tree and samples
//   frames.c    names each distinct site
//   assemble.c  turns the trees into the profile's
//   timeline.c  adds what else happened when, if that is wanted
//   modules.c   says which files were used, and saves them for `collect`
#pragma once

#include "base/text.h"
#include "builder/worker.h"
#include "formats/reader.h"
#include "symbols/symbolizer.h"

// What becomes of one event's samples.
struct event_use {
    uint32_t event;        // the profile's, or NONE if they are not wanted
    uint64_t fixed_weight; // or 0 for their period
    bool shown;
};

// The frames that a site stands for.
struct location_frames {
    uint32_t first, count; // in the session's `frames`, outermost first
    bool is_start_routine;
    bool judged;
    uint8_t verdict;      // enum entry_verdict
    const char *function; // NULL if it has no name
};

struct session {
    struct profile *profile;
    const struct input *input;
    const struct load_options *options;
    struct recording recording;
    struct search search;
    struct module_map module_map;

    struct event_use *events; // by the recording's number
    struct event_use off_cpu;
    bool keeps_times;
    bool has_pt_trace;
    bool names_only_functions; // the sites are functions' starts, which stand for all their code
    struct number_range times;

    struct harvest *harvests; // one per job
    struct arena *arenas;     // likewise
    TABLE(struct location) locations;
    struct location_frames *location_frames;
    index_vector frames;
    VECTOR(struct name_query) queries;
    uint32_t *binary_queries;               // by binary, or NONE
    uint32_t *binary_modules, *jit_modules; // the profile's modules, or NONE where there is no frame
};

bool choose_events(struct session *session, struct error *error);
void gather_samples(struct session *session);
void unite_locations(struct session *session);
void name_locations(struct session *session);
void assemble_profile(struct session *session);
void complete_timeline(struct session *session);

void prepare_harvest(struct session *session, struct harvest *harvest);

// The harvest's thread, or NONE if it is not wanted.
uint32_t choose_thread(const struct session *session, struct harvest *harvest, const struct perf_sample *sample,
                       uint64_t moment);

// The profile's thread.
uint32_t adopt_thread(struct session *session, struct raw_thread_key key);

// The profile's module for a binary or a process's JIT code, described when first asked for.
uint32_t module_of_binary(struct session *session, uint32_t number);
uint32_t module_of_jit(struct session *session, uint32_t number);

bool collect_files(struct session *session, struct error *error);

// A thread's name, or a stand-in. The result may lie in `spare`.
const char *name_of_comm(const struct tasks *tasks, uint32_t comm, uint32_t tid, struct short_text *spare);
