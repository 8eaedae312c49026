// Runs one path through x86-64 code on symbols in place of numbers, and so learns where the return address and the
// saved registers lie. derived_rule.c chooses the paths.
#pragma once

#include "object/x86_decoder.h"
#include "unwind/rule.h"

// Registers go by their DWARF numbers.
enum { RBX = 3, RBP = 6, RSP = 7, R12 = 12, RETURN_ADDRESS = 16, WORD = 8 };
enum { CALLEE_SAVED = 1 << RBX | 1 << RBP | 15 << R12 };
enum { MOST_SYMBOLS = 64, MOST_STORES = 24, MOST_CALLS = 8, UNKNOWN = MOST_SYMBOLS };

// This symbol is the address of the function from whose entry a path starts.
enum { ENTRY = UNKNOWN + 1 };

// A value is a symbol plus an offset. The first symbols are what the registers held at the start of the path.
struct value {
    uint32_t symbol;
    int32_t offset;
};

struct store {
    struct value address, value;
};

// The stack pointer at all places of one kind. It is unknown if they differ.
struct usual_depth {
    bool is_set;
    struct value stack_pointer;
};

struct path {
    uint64_t address;
    bool follows_call, follows_pop;
    struct value registers[X86_REGISTER_COUNT];
    // Each later symbol is the word that lay at this address at the start. If that is UNKNOWN, so is its meaning.
    struct value origins[MOST_SYMBOLS];
    struct store stores[MOST_STORES];
    // The highest stack pointer, for each symbol, at the calls that may have been the end of their function.
    struct value calls[MOST_CALLS];
    uint32_t symbol_count, store_count, call_count;
    struct usual_depth after_calls;
};

static const struct value unknown_value = {UNKNOWN, 0};

static inline struct value value_plus(struct value value, int64_t offset)
{
    int32_t sum;
    return value.symbol == UNKNOWN || __builtin_add_overflow(value.offset, offset, &sum)
               ? unknown_value
               : (struct value){value.symbol, sum};
}

static inline bool values_equal(struct value a, struct value b)
{
    return a.symbol == b.symbol && a.offset == b.offset;
}

struct path path_from(uint64_t address, bool follows_call);

// Changes the registers and the stack as an instruction does.
void path_apply(struct path *path, const struct x86_effect *effect);

// Returns the rule that a path shows once it is about to return, or NULL.
const struct unwind_rule *path_rule_at_return(struct path *path, struct arena *arena);

// Returns the rule that a path from a function's entry shows at its end, or NULL.
const struct unwind_rule *path_rule_after_entry(const struct path *path, struct arena *arena);
