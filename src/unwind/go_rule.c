// Makes rules from Go's function table, which stripped binaries have too. Go's CFI lacks the frame pointer.
#include "unwind/rule.h"

#include "base/text.h"

// Registers go by their DWARF numbers.
enum { RBP = 6, RSP = 7, RETURN_ADDRESS = 16, WORD = 8 };

static const struct register_rule frame_record[] = {
    {NULL, -WORD, REGISTER_RULE_AT_OFFSET, RETURN_ADDRESS},
    {NULL, -2 * WORD, REGISTER_RULE_AT_OFFSET, RBP},
};

// A function that switches stacks has a frame record from Go 1.21 on. `size` tells whether it has pushed that yet.
static enum rule_kind kind_at_switch(const struct elf *code, const struct go_function *function, uint64_t address,
                                     uint32_t size)
{
    static const char *const roots[] = {"runtime.morestack", "runtime.gogo", "gogo"};
    if (is_one_of(function->name, roots, COUNT_OF(roots))) // They leave no trace of the goroutine on either stack.
        return RULE_ENTRY;
    if (size)
        return bytes_start_with(elf_bytes_at(code, address), "\x48\x89\xe5") ? RULE_CFI : RULE_STACK_SWITCH; // mov rbp
    return bytes_start_with(elf_bytes_at(code, function->start), "\x55") ? RULE_CFI : RULE_UNKNOWN;          // push rbp
}

const struct unwind_rule *go_rule_at(const struct binary *binary, uint64_t address, struct arena *arena)
{
    struct go_function function;
    if (!go_table_find(&binary->go, address, &function))
        return NULL;
    uint32_t size = go_frame_size(&binary->go, &function, address);
    if (size > INT32_MAX - WORD)
        return NULL;
    struct unwind_rule rule = {
        .kind = RULE_CFI,
        .return_register = RETURN_ADDRESS,
        .saved_count = size ? 2 : 1,
        // A signal handler makes it seem that these were called from the interrupted instruction.
        .is_signal_frame = equal_strings(function.name, "runtime.asyncPreempt"),
        .go_role = !size                                              ? GO_FRAMELESS
                   : equal_strings(function.name, "runtime.mcall")    ? GO_YIELDS
                   : equal_strings(function.name, "runtime.schedule") ? GO_SCHEDULES
                                                                      : GO_FRAMED,
        .cfa = {NULL, (int32_t)size + WORD, REGISTER_RULE_IS_OFFSET, RSP},
        .saved = frame_record,
    };
    if (function.is_outermost && !equal_strings(function.name, "runtime.sigtramp"))
        rule.kind = RULE_ENTRY;
    else if (function.switches_stacks)
        rule.kind = (uint8_t)kind_at_switch(binary->code, &function, address, size);
    return arena_copy(arena, &rule, sizeof rule);
}
