// libperflame: reading any profile that perflame reads, with whole stacks and names, and writing any format.
//
// A function that can fail returns NULL, or an error that the caller frees. The library prints nothing and has no
// global state; several threads may read one profile. It aborts if memory runs out. Inputs are mapped, so one that
// shrinks while it is being read raises SIGBUS.
//
// Each struct starts with its own size, which the caller sets. So programs keep working when a struct grows.
#ifndef PERFLAME_H
#define PERFLAME_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC visibility push(default)

struct perflame_error;
struct perflame_profile;

const char *perflame_version(void);

// It names the file, the cause and the remedy, and lasts as long as the error.
const char *perflame_error_message(const struct perflame_error *error);
void perflame_error_free(struct perflame_error *error);

enum perflame_weight { PERFLAME_WEIGHT_PERIOD, PERFLAME_WEIGHT_SAMPLES, PERFLAME_WEIGHT_INSTRUCTIONS };
enum perflame_clock { PERFLAME_CLOCK_CPU, PERFLAME_CLOCK_OFF_CPU, PERFLAME_CLOCK_WALL };
enum perflame_group { PERFLAME_GROUP_COMM, PERFLAME_GROUP_PROCESS, PERFLAME_GROUP_THREAD, PERFLAME_GROUP_NONE };

// Each member means what the command's option of that name does. Zero and NULL are the defaults.
struct perflame_options {
    size_t size;
    const char *event;
    enum perflame_weight weight;
    enum perflame_clock clock;
    enum perflame_group group;
    unsigned jobs;
    uint32_t pid, tid;
    const char *comm;
    const char *focus, *exclude, *hide;
    const char *symfs, *debug_dir, *kallsyms, *vmlinux, *map;
    const char *itrace;
    bool no_inline, no_join, lines, short_names;
    // The format that the profile is to be written in, so that the times, lines and addresses it holds are read too.
    const char *format;
    bool join;
};

// Reads the inputs and merges them. `options` may be NULL, and need not outlast the call.
struct perflame_error *perflame_load(const char *const *inputs, size_t count, const struct perflame_options *options,
                                     struct perflame_profile **profile);

// Takes NULL too. All the text that a profile gave out goes with it.
void perflame_free(struct perflame_profile *profile);

// Of weights: "nanoseconds", "samples", "cycles"…
const char *perflame_unit(const struct perflame_profile *profile);

// What the command would warn of: damage, refused files, poor stacks. NULL past the last.
const char *perflame_warning(const struct perflame_profile *profile, size_t index);

// The samples of one event that have one stack in one thread.
struct perflame_stack {
    size_t size;
    uint64_t weight, samples;
    const char *event, *thread_name, *process_name;
    uint32_t pid, tid;
    uint32_t leaf;  // for perflame_frame()
    bool truncated; // its outermost frame is then "[truncated]"
};

// Returns false past the last. The order means nothing, and may differ from one load to the next.
bool perflame_stack(const struct perflame_profile *profile, size_t index, struct perflame_stack *stack);

enum perflame_frame_kind { PERFLAME_FRAME_USER, PERFLAME_FRAME_KERNEL, PERFLAME_FRAME_JIT, PERFLAME_FRAME_MARKER };

// Text is as the input has it, and may hold any bytes. What is unknown is "" or 0.
struct perflame_frame {
    size_t size;
    const char *name, *module, *file;
    uint32_t line;
    uint32_t caller; // for perflame_frame(); 0 at the root
    enum perflame_frame_kind kind;
    bool inlined; // into its caller
    bool unnamed; // `name` only says where the code lies
};

// Returns false for 0, so that this walks a stack:
//     for (uint32_t at = stack.leaf; perflame_frame(profile, at, &frame); at = frame.caller)
bool perflame_frame(const struct perflame_profile *profile, uint32_t number, struct perflame_frame *frame);

// `format` is "svg", "html", "folded", or one that `perflame convert --to` takes. The file appears whole or not at all,
// gzipped if its name ends in .gz.
struct perflame_error *perflame_write(const struct perflame_profile *profile, const char *format, const char *path);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif
