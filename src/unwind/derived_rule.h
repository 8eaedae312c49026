// Derives an unwind rule from x86-64 instructions, for code that has no CFI, such as hand-written assembly. It follows
// one path from an instruction to a `ret`, and sees where that finds the return address and the saved registers.
#pragma once

#include "object/x86_decoder.h"
#include "unwind/rule.h"

struct function_range {
    uint64_t start, end;
};

typedef VECTOR(struct function_range) function_ranges;

// Fills an empty vector with the functions that the file's own symbols show, in order.
void function_ranges_read(function_ranges *functions, struct elf *code);

// `address` is that of the next instruction to run; `follows_call` says that it is a return address. Returns NULL if no
// path shows the frame. Code can mislead, so check where the rule leads.
const struct unwind_rule *derive_rule(const struct x86_decoder *decoder, struct binary *binary,
                                      const function_ranges *functions, uint64_t address, bool follows_call,
                                      struct arena *arena);
