// libperflame reads any profile that perflame reads, with whole stacks and names, and writes it in any format.
//
// A function that can fail returns NULL on success, or an error that the caller frees. The library prints nothing and
// has no global state; several threads may read one profile. It aborts if memory runs out. Inputs are mapped, so one
// that shrinks while it is being read raises SIGBUS.
//
// The library never forks without exec. For CTF it starts the perflame program of its own installation with
// posix_spawn(), and waits for that before it returns.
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

// Later versions may add codes. Treat one that you do not know as PERFLAME_ERROR_OTHER.
enum perflame_error_code {
    PERFLAME_ERROR_OTHER,
    PERFLAME_ERROR_NOT_FOUND,      // an input does not exist
    PERFLAME_ERROR_PERMISSION,     // an input may not be read
    PERFLAME_ERROR_NOT_A_PROFILE,  // an input is empty, or in no format that is read
    PERFLAME_ERROR_DAMAGED,        // an input is so damaged that none of it can be used
    PERFLAME_ERROR_INVALID_OPTION, // an option or argument is malformed, or does not suit the input
    PERFLAME_ERROR_NO_SAMPLES,     // the inputs have no samples, or the options leave none
    PERFLAME_ERROR_CANNOT_WRITE,   // the output could not be written
    PERFLAME_ERROR_CANCELLED,      // the options' `is_cancelled` returned true
};

enum perflame_error_code perflame_error_code(const struct perflame_error *error);

// The message is for people: it names the file and the cause. It lasts as long as the error.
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
    // If this is set, perflame_load() calls it often, from any of its threads and from several at once. Once it has
    // returned true, the load fails with PERFLAME_ERROR_CANCELLED. It is not called after the load has returned.
    bool (*is_cancelled)(void *context);
    void *cancel_context;
};

// Reads the inputs and merges them into a new profile, which the caller frees. On failure `*profile` is NULL.
// `options` may be NULL, and need not outlast the call.
struct perflame_error *perflame_load(const char *const *inputs, size_t count, const struct perflame_options *options,
                                     struct perflame_profile **profile);

// Frees a profile and all the text that it gave out. It accepts NULL.
void perflame_free(struct perflame_profile *profile);

// Returns the unit of the weights: "nanoseconds", "samples", "cycles"…
const char *perflame_unit(const struct perflame_profile *profile);

// Returns a warning from loading, about damage, refused files or poor stacks; or NULL if `index` is past the last.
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

// Fills `stack`, or returns false if `index` is past the last. The order may differ from one load to the next.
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

// Fills `frame`, or returns false if `number` is 0. So this loop walks a stack from its leaf:
//     for (uint32_t at = stack.leaf; perflame_frame(profile, at, &frame); at = frame.caller)
bool perflame_frame(const struct perflame_profile *profile, uint32_t number, struct perflame_frame *frame);

// Writes the profile as "svg", "html", "folded", "firefox", "gecko", "pprof", "speedscope", "chrome", "script" or
// "ctf". The output appears whole or not at all. A file is gzipped if its name ends in .gz; CTF is a folder.
struct perflame_error *perflame_write(const struct perflame_profile *profile, const char *format, const char *path);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif
