// An unwind rule says how to get from a frame to its caller at one address. It is a row of the CFI table, or a stand-in
// for code that has no CFI. A rule is static or lives in the arena that was given for it.
#pragma once

#include "base/arena.h"
#include "symbols/binary.h"
#include "unwind/architecture.h"

enum register_rule_kind {
    REGISTER_RULE_SAME,
    REGISTER_RULE_UNDEFINED,
    REGISTER_RULE_AT_OFFSET, // saved at the CFA plus `offset`
    REGISTER_RULE_IS_OFFSET,
    REGISTER_RULE_IN_REGISTER, // the one numbered `offset`
    REGISTER_RULE_AT_EXPRESSION,
    REGISTER_RULE_IS_EXPRESSION,
};

struct register_rule {
    const uint8_t *expression; // `offset` bytes long
    int32_t offset;
    uint8_t kind, number;
};

// The code at a file's entry point is no longer than this.
enum { MAX_ENTRY_CODE_SIZE = 128 };

enum rule_kind {
    RULE_FRAME_POINTER, // there is no CFI
    RULE_CFI,
    RULE_ENTRY,        // the thread starts here
    RULE_CLONE,        // a new thread starts here, and the one that made it has no frame
    RULE_STACK_SWITCH, // the frame pointer leads to the caller, which may be on another stack
    RULE_UNKNOWN,      // nothing leads to the caller
};

// What a frame means to the unwinding of Go.
enum go_role { NOT_GO, GO_FRAMELESS, GO_FRAMED, GO_YIELDS, GO_SCHEDULES };

struct unwind_rule {
    uint8_t kind, return_register, saved_count;
    bool is_signal_frame;
    uint8_t go_role;
    struct register_rule cfa; // register `number` plus `offset`, or an expression
    const struct register_rule *saved;
};

// Runs the call frame instructions up to the address. Returns NULL if they are damaged.
const struct unwind_rule *rule_from_description(const struct frame_description *description, uint64_t address,
                                                struct arena *arena);

// Returns the rule for an address as the binary's symbols count it. Without usable CFI, that is `frame_pointer_rule`.
const struct unwind_rule *rule_in_binary(const struct architecture *architecture, struct binary *binary,
                                         uint64_t address, struct arena *arena);

// Whether the code that returns from a signal handler begins at `start`.
bool has_signal_return_at(const struct architecture *architecture, const struct elf *code, uint64_t start);

// Returns the rule for an address in Go code for x86-64, or NULL for other code.
const struct unwind_rule *go_rule_at(const struct binary *binary, uint64_t address, struct arena *arena);

// Returns the rule for `offset` bytes into a function that a JIT has announced.
const struct unwind_rule *rule_in_jit_code(const struct architecture *architecture, const char *name, uint64_t offset,
                                           uint64_t size);

extern const struct unwind_rule frame_pointer_rule;

// Whether the function has its frame pointer set up at this point, so that a walk by frame pointers sees its caller.
bool rule_has_frame_record(const struct architecture *architecture, const struct unwind_rule *rule);
