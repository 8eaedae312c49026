#include "runtime/cpython/evaluator.h"

#include "base/table.h"
#include "runtime/cpython/versions.h"
#include "unwind/rule.h"

// Bytes that only look like a jump lead to scattered places, and the evaluator has hundreds of rare paths.
enum { FEWEST_JUMPS = 8 };

struct jump_count {
    uint64_t start, jumps;
};

// Returns the target if the bytes are a jump with a distance of 32 bits, and otherwise 0.
static uint64_t jump_target(struct cursor code, uint64_t address)
{
    enum { JUMP = 0xe9, ESCAPE = 0x0f, CONDITIONAL_JUMP = 0x80 };
    size_t size = cursor_left(&code);
    uint8_t opcode = read_u8(&code);
    if (opcode != JUMP && (opcode != ESCAPE || (read_u8(&code) & 0xf0) != CONDITIONAL_JUMP))
        return 0;
    int32_t distance = (int32_t)read_u32(&code);
    return code.failed ? 0 : address + (size - cursor_left(&code)) + (uint64_t)distance;
}

// The target of a tail call starts without a frame. A part of a function has that function's.
static bool has_frame_at(struct binary *binary, uint64_t address)
{
    CLEANUP(arena_free) struct arena arena = {0};
    const struct unwind_rule *rule = rule_in_binary(&x86_64_architecture, binary, address, &arena);
    return rule->kind == RULE_CFI && rule->cfa.offset != sizeof(uint64_t);
}

bool cpython_evaluator_find(struct cpython_evaluator *evaluator, struct binary *binary)
{
    struct elf_symbol symbol = cpython_symbol(binary->code, "_PyEval_EvalFrameDefault");
    struct bytes code = bytes_slice(elf_bytes_at(binary->code, symbol.address), 0, symbol.size);
    vector_push(&evaluator->parts, (struct range){symbol.address, symbol.address + symbol.size, 0});
    AUTO_FREE_TABLE TABLE(struct jump_count) counts = {0};
    struct frame_description function;
    for (size_t offset = 0; offset < code.size; offset++) {
        uint64_t target = jump_target(cursor_at(code, offset, false), symbol.address + offset);
        if (!target || cpython_evaluator_holds(evaluator, target) || !binary_find_frame(binary, target, &function))
            continue;
        if (++table_entry(&counts, &function.start)->jumps == FEWEST_JUMPS && has_frame_at(binary, target))
            vector_push(&evaluator->parts, (struct range){function.start, function.end, 0});
    }
    return code.size > 0;
}
