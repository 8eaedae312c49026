// A sample as it was taken, in no file's format. Each source of samples fills one in, and the walker finds its stack.
// The cursors borrow the source's memory.
#pragma once

#include "process/resolver.h"
#include "unwind/join.h"
#include "unwind/step.h"

// How the callers of the user leaf were recorded.
enum caller_source {
    CALLERS_NONE,
    CALLERS_FRAME_POINTERS, // Return addresses, which lack the leaf's caller if the leaf has no frame record.
    CALLERS_UNWOUND,        // Return addresses.
    CALLERS_BRANCH_RECORDS, // Records of BRANCH_RECORD_SIZE bytes, each starting with the address of a call.
};

enum { BRANCH_RECORD_SIZE = 24 };

// Lists of callers are 64-bit words, innermost first. Words from this value on are not addresses, and are skipped.
#define FIRST_CHAIN_MARKER ((uint64_t)-4095)

// Unwinds the frames that a language runtime has put on the native stack. `step` is as in runtime/runtime.h.
struct foreign_unwinder {
    bool (*step)(struct foreign_unwinder *unwinder, struct unwind_state *state, struct location location,
                 number_vector *addresses, enum step_result *result);
};

struct stack_sample {
    uint32_t pid, tid;
    uint32_t cpu;    // NONE if unknown
    uint64_t time;   // in nanoseconds; 0 if unknown
    uint64_t moment; // when to look up its mappings and its thread: the time, or a position in a file without times

    uint64_t kernel_leaf, user_leaf; // program counters; 0 if the stack has no such part
    struct cursor kernel_callers, user_callers;
    bool kernel_is_cut; // The kernel's part alone reached the limit on the length of a callchain.
    enum caller_source caller_source;
    enum stack_end end;             // of those callers
    const join_table *joins;        // NULL unless the callers go on there,
    uint32_t join;                  // from this entry
    enum location_kind placeholder; // the only frame of a sample that has no other

    const struct architecture *architecture; // NULL if we cannot unwind it
    uint64_t register_mask;                  // which user registers there are, by perf's numbers
    struct cursor registers;

    // A stack copy takes the place of the user callers, if the registers suffice to unwind it.
    bool has_copy;
    bool copy_is_cut; // The thread's stack goes on past the copy.
    bool holds_still; // The thread is blocked or stopped, so its memory is as it was at the sample.
    struct cursor copy;
    struct stack_copy other_stack;    // from the same moment; may be empty
    struct stack_reader *beyond_copy; // may be NULL
    struct foreign_unwinder *foreign; // may be NULL
};
