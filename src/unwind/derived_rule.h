// Derives an unwind rule from x86-64 instructions, for code that has no CFI, such as hand-written assembly. It follows
// one path from an instruction to a `ret`, and sees where that finds the return address and the saved registers.
#pragma once

#include "object/x86_decoder.h"
#include "unwind/rule.h"

// `address` is that of the next instruction to run; `follows_call` says that it is a return address. Returns NULL if no
// path shows the frame. A path may run past a call that never returns, so check where the rule leads.
const struct unwind_rule *derive_rule(const struct x86_decoder *decoder, struct binary *binary, uint64_t address,
                                      bool follows_call, struct arena *arena);
