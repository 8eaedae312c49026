// The profile: the one model between all readers and all writers. It owns all that it holds, and its text fields are
// numbers in `strings`.
//
// The numbering of frames, stacks and threads depends on how work fell to threads, so a writer must order its output by
// content.
#pragma once

#include "base/clock.h"
#include "base/error.h"
#include "base/string_table.h"
#include "profile/call_timing.h"
#include "profile/hardware_trace.h"
#include "profile/probed_calls.h"
#include "profile/stack_tree.h"
#include "profile/timeline.h"
#include "profile/unit.h"

#define TRUNCATED_NAME "[truncated]"
// The only frame of a stand-in for a sample that was due but not taken.
#define NOT_SAMPLED_NAME "[not sampled]"
// The only frame of a sample whose stack was not recorded.
#define NO_STACK_NAME "[no stack]"

enum frame_kind {
    FRAME_USER,
    FRAME_KERNEL,
    FRAME_JIT,
    FRAME_MARKER, // not code: [truncated] and the like
};

struct frame {
    uint32_t name;
    uint32_t module;     // NONE for a marker
    uint32_t file, line; // 0 when unknown or not asked for
    uint8_t kind;        // enum frame_kind
    bool inlined;        // into the frame below it
    bool unnamed;        // `name` only says where the code lies
    uint8_t padding;
    // These are 0 unless addresses were asked for, which makes each instruction a frame. A caller's lies within its
    // call.
    uint32_t start_line; // of the function
    uint64_t address;    // as the module's symbols count; for JIT code, the position in the jitdump
};

// The bounds of the function that holds an address. Both are 0 if they are not known.
struct extent {
    struct extent_key {
        uint64_t address, module;
    } key;
    uint64_t start, end;
};

enum module_state {
    MODULE_FOUND,
    MODULE_MISSING,
    MODULE_REFUSED, // there is a file, but not the one that was recorded
    MODULE_DAMAGED,
};

// A binary, the kernel, or one process's JIT code, with what the symbolizer found out about it.
struct module {
    struct module_key {
        uint32_t path, build_id;
    } key;
    uint32_t name;
    enum frame_kind kind;
    enum module_state state;
    uint32_t file, debug_file; // the files that named it
    uint32_t language;         // "C or C++", "Rust" or "Go"; for JIT code, the process's name
    uint32_t obstacle;         // why a file that lies at its path is of no use, if it is missing for that; else 0
    bool has_symbols, has_debug_info;
    bool is_runtime;       // It stands for the frames that the recorder read from a language runtime.
    struct binary *binary; // its open files, if the profile keeps its inputs and has read any for it; else NULL
    // With kept inputs, these lead to the code of the kernel and its modules, and of a JIT compiler.
    struct kernel *kernel;
    const struct jit_table *jit;
    uint64_t base_address; // of its first segment, if it has extents
    index_vector searched; // "PLACE: why it was of no use"
};

struct thread {
    uint32_t pid, tid;
    uint32_t name, process_name; // a thread that changes its name counts as another
};

// The arguments of a process that named files; see command.h.
struct process_files {
    struct process_files_key {
        uint32_t pid, process_name;
    } key;
    uint32_t files;
};

enum event_kind {
    EVENT_OTHER,
    EVENT_ON_CPU, // it samples running time: a clock, or cycles
    EVENT_OFF_CPU,
};

struct event {
    struct event_key {
        uint32_t name;
        uint32_t frequency; // samples per second, or 0
    } key;
    struct unit unit; // of its timed samples
    enum event_kind kind;
    bool shown; // it counts in `samples`, in the profile's unit. The other events are only in the timeline
};

// How far towards its thread's entry a stack got.
enum stack_end {
    STACK_COMPLETE,
    STACK_JOINED,        // completed from the thread's other samples
    STACK_UNVERIFIED,    // there is nothing to tell by
    STACK_ABSENT,        // recorded without call graphs
    STACK_COPY_ENDED,    // truncated: the copy of the stack was too small
    STACK_COPY_STOPPED,  // truncated: the kernel stopped copying at a page that was not in memory
    STACK_TOO_DEEP,      // truncated: the kernel or the CPU keeps only so many frames
    STACK_TRACE_BEGAN,   // truncated: a hardware trace began or resumed within these calls
    STACK_BROKEN_CHAIN,  // broken: code without frame pointers
    STACK_BROKEN_UNWIND, // broken: code without call frame information
    STACK_END_COUNT
};

static inline bool is_cut_short(enum stack_end end)
{
    return end >= STACK_COPY_ENDED;
}

struct amount {
    uint64_t weight, count;
};

// Whether the weight and the count are below 2^63, as all writers assume of a profile's total.
static inline bool amount_fits(struct amount amount)
{
    return MAX(amount.weight, amount.count) <= INT64_MAX;
}

// A sum stays at its largest value, so that amount_fits() sees that it has overflowed.
static inline void amount_add(struct amount *sum, struct amount amount)
{
    sum->weight = MIN(sum->weight, UINT64_MAX - amount.weight) + amount.weight;
    sum->count = MIN(sum->count, UINT64_MAX - amount.count) + amount.count;
}

static inline uint64_t saturating_product(uint64_t count, uint64_t unit)
{
    uint64_t product;
    return __builtin_mul_overflow(count, unit, &product) ? UINT64_MAX : product;
}

// All the samples that have one stack in one thread.
struct sample {
    struct sample_key {
        uint32_t stack, thread;
        uint16_t event;
        uint8_t end;        // enum stack_end
        bool misses_caller; // the leaf had not set up its frame pointer; known only if asked for
    } key;
    struct amount amount;
};

enum note_level { NOTE_NOTICE, NOTE_WARNING };

struct note {
    enum note_level level;
    uint32_t text, library_text; // the second is without advice about the command line; see CLI_ONLY()
    bool told;                   // to the user
};

// A reader's state, which stays with the profile so that writers can go back to the input and its binaries.
struct open_input {
    void *state;
    void (*close)(void *state);
};

struct profile {
    struct string_table strings;
    TABLE(struct module) modules;
    TABLE(struct frame) frames;
    TABLE(struct extent) extents; // of the frames' addresses, if they were asked for
    TABLE(struct thread) threads;
    TABLE(struct process_files) process_files;
    TABLE(struct event) events;
    struct stack_tree stacks;
    TABLE(struct sample) samples;
    struct timeline timeline; // all of its lists are empty unless each input has times
    bool lacks_times;         // an input does

    struct unit unit;       // of weights
    uint32_t command, host; // what was recorded (see command.h), and where
    uint64_t duration;      // from the first sample to the last, in nanoseconds
    uint32_t whole_runs;    // how many inputs are known to cover a command from its start to its end
    uint64_t chosen_calls;  // how many calls the samples were taken from, if calls were chosen
    uint32_t call_choice;   // says which
    bool is_incomplete;     // an input is cut short, unfinished or damaged, so some of its samples are missing
    bool has_crashed;       // an input's command did, or was killed
    bool may_be_empty;      // To have no samples is a result, as when nothing has leaked.
    uint32_t shortage;      // "FILE: why" if a file was left unread for lack of memory or descriptors
    uint32_t stack_copy_size;
    uint64_t lost_samples, throttles;
    struct hardware_trace trace;
    struct probed_calls probes;
    call_timing calls;                     // by the string that names the function; only if calls were asked for
    VECTOR(struct note) notes;             // for the user, from whoever read or changed the profile
    VECTOR(struct open_input) open_inputs; // closed in this order when the profile is freed
};

// A profile starts empty. Freeing it also closes its open inputs.
void profile_init(struct profile *profile);
void profile_free(struct profile *profile);

// Adds a notice or a warning for the user. Library code reports in this way, and never prints.
void profile_note(struct profile *profile, enum note_level level, const char *format, ...) PRINTF_LIKE(3, 4);

// Returns the frame of kind FRAME_MARKER that has this name.
uint32_t profile_marker(struct profile *profile, const char *name);
// Adds an event that is shown, and returns its number. The profile's unit must be set by then.
uint32_t profile_event(struct profile *profile, const char *name, uint32_t frequency, enum event_kind kind);
// Returns the sum of all samples.
struct amount profile_total(const struct profile *profile);
// Fails unless amount_fits() holds for the total. `name` is the input that was added last.
bool profile_check_total(const struct profile *profile, const char *name, struct error *error);
// Rescales weights that are samples, or fractions of them, to at least this many decimals. Other units stay.
void profile_raise_decimals(struct profile *profile, unsigned decimals);

// Returns a string's text, which lasts as long as the profile.
static inline const char *profile_text(const struct profile *profile, uint32_t string)
{
    return string_at(&profile->strings, string);
}

// Returns the number of a copy of the text. NULL and "" are 0.
static inline uint32_t profile_string(struct profile *profile, const char *text)
{
    return intern_string(&profile->strings, text);
}

// Returns the leaf of a stack, which must not be empty.
static inline const struct frame *profile_top_frame(const struct profile *profile, uint32_t stack)
{
    return &profile->frames.items[stack_at(&profile->stacks, stack).frame];
}

// Returns the unit of an event's timed samples.
static inline const struct unit *event_unit(const struct profile *profile, const struct event *event)
{
    return event->shown ? &profile->unit : &event->unit;
}

// Returns the usual nanoseconds between an event's samples, or 0 if it has no frequency or its weights are times.
static inline uint32_t event_interval(const struct profile *profile, const struct event *event)
{
    bool is_paced = event->key.frequency && event_unit(profile, event)->kind != UNIT_NANOSECONDS;
    return is_paced ? (uint32_t)(NANOSECONDS_PER_SECOND / event->key.frequency) : 0;
}

// Adds the amount to the sample that has the same key.
static inline void profile_add_sample(struct profile *profile, struct sample sample)
{
    amount_add(&table_entry(&profile->samples, &sample.key)->amount, sample.amount);
}
