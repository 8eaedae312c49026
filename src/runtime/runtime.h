// The interface of a language runtime that the recorder reads from outside: detect, attach, unwind and name.
// Each runtime has a folder, and a row in the table in runtimes.c. Only x86-64 is supported.
#pragma once

#include "process/location.h"
#include "runtime/frames.h"
#include "runtime/remote.h"
#include "symbols/binary.h"
#include "unwind/stack.h"
#include "unwind/step.h"

// A binary that holds a runtime. It serves all the processes that map it.
struct runtime_binary {
    const struct runtime_type *type;
    struct binary *binary; // Its code has been found.
    uint32_t number;       // in the module map, and so the `source` of its locations

    // `detect` sets these.
    char name[32];       // such as "CPython 3.12"
    const char *problem; // a constant phrase that says why it cannot be read, such as "its version is too old"; or NULL
    void *layout;        // the runtime's own
};

// Numbers the frames of one recording.
struct runtime_namer {
    struct string_table strings;
    TABLE(struct runtime_frame) frames;
};

// One runtime in one process. It outlives its instance, and does not move.
struct runtime_process {
    const struct runtime_binary *binary;
    uint32_t pid;
    uint64_t bias; // An address in the ELF file plus this is the address in the process.
    struct remote memory;
    uint32_t sample_tid;  // of the sample that is being unwound
    uint64_t sample_time; // of that sample, on CLOCK_MONOTONIC
    struct runtime_namer *namer;
    void *instance; // the runtime's own; NULL until it is attached
    // The runtime may set this to a constant sentence that the user should know. It is shown once for each binary.
    const char *notice;
};

// What is known of a frame. The texts are copied, and `file` may be NULL.
struct runtime_name {
    const char *function, *file;
    uint32_t line; // 0 if unknown
    bool is_inlined;
};

// Returns the address that stands for the frame in a callchain. It stays valid for the life of the instance. A frame
// whose function is NULL is shown and counted as unnamed.
uint64_t runtime_frame(const struct runtime_process *process, struct runtime_name name);

// A sample's frames on their way from the unwinder to the file, innermost first.
struct runtime_stack {
    const unwound_vector *frames;
    enum stack_end end;
};

// Each record of a BPF program starts with a 32-bit kind. A capture has this one.
enum { CAPTURE_STACK = 0 };

struct runtime_type {
    const char *perf_map_switch; // what makes a version that we cannot read write a perf map
    uint64_t patience;           // how many nanoseconds a sample should wait at most before it is unwound
    bool has_plumbing;           // The binary's native frames are folded into the runtime frames that they serve.

    // Returns whether the binary holds this runtime, and then has filled in the rest of `binary`.
    bool (*detect)(struct runtime_binary *binary);
    void (*free_layout)(void *layout);

    // Returns the state for one process, or NULL if its runtime has not started yet; then a later sample tries again.
    void *(*attach)(struct runtime_process *process);
    void (*detach)(void *instance);

    // This is for frames that lie on the native stack, and may be NULL. It sees each frame of a sample, which has
    // `location`, before the native unwinder does. It returns false, and changes nothing, to leave the frame to that.
    // Otherwise it appends addresses, innermost first, which are from runtime_frame() or of native code; and it steps
    // to the caller as unwind_step() does. It may hide a frame by appending none, if the step is taken. A sample may be
    // unwound more than once.
    bool (*step)(void *instance, struct unwind_state *state, struct location location, number_vector *addresses,
                 enum step_result *result);

    // These are for frames that lie on the heap, and may be NULL. Such frames must be captured at the sample's moment.
    // Puts into an empty buffer the capture of a thread that holds still, which is known by its thread pointer.
    void (*capture)(void *instance, uint64_t thread_pointer, byte_buffer *capture);
    // Returns what the BPF program must know of the process, which lasts as long as the instance.
    struct bytes (*describe)(void *instance);
    // Takes in a record of the BPF program's other than a capture.
    void (*learn)(void *instance, struct bytes record);
    // Returns the native stack with the captured frames in their places; it lasts until the next call. `capture` is
    // empty if none was made.
    struct runtime_stack (*merge)(void *instance, struct bytes capture, struct runtime_stack native);
};
