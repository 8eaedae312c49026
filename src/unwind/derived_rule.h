// Derives an unwind rule from x86-64 instructions, for code that has no CFI, such as hand-written assembly. It follows
// one path from an instruction to a `ret`, and sees where that finds the return address and the saved registers.
// If no such path is found, it follows those from the function's entry, and sees where they have put them.
#pragma once

#include "object/x86_decoder.h"
#include "unwind/rule.h"

struct function_range {
    uint64_t start, end;
    bool is_global;
};

// The functions that a file's own symbols show, in order. Few searches need them, so they are read then.
// A large file has little code without CFI, so only a window around that is sorted. A zeroed one is empty.
struct function_ranges {
    uint64_t start, size; // of the window. `sorted` also has the last function that starts before it.
    VECTOR(struct function_range) sorted;
};

// `address` is that of the next instruction to run; `follows_call` says that it is a return address. Returns NULL if no
// path shows the frame. Code can mislead, so check where the rule leads.
const struct unwind_rule *derive_rule(const struct x86_decoder *decoder, struct binary *binary,
                                      struct function_ranges *functions, uint64_t address, bool follows_call,
                                      struct arena *arena);
