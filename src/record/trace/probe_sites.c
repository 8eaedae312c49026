#include "record/trace/probe_sites.h"

#include "base/range_map.h"
#include "base/sort.h"
#include "base/text.h"
#include "unwind/rule.h"

enum { RSP = 7, WORD = 8, MOST_SKIPPED = 12, MOST_PARTS = 64 };

struct decoded {
    uint64_t address;
    struct x86_instruction instruction;
    uint64_t fixed_address;
    bool is_target;
};

// A function's instructions, from all of its parts.
struct sweep {
    const struct x86_decoder *decoder;
    struct binary *binary;
    VECTOR(struct range) parts;
    VECTOR(struct decoded) code;
    bool has_hidden_targets; // of jump tables or exceptions
};

static void sweep_free(struct sweep *sweep)
{
    vector_free(&sweep->parts);
    vector_free(&sweep->code);
}

static bool is_direct_jump(enum x86_flow flow)
{
    return flow == X86_JUMP || flow == X86_CONDITIONAL;
}

static bool falls_through(enum x86_flow flow)
{
    return flow != X86_JUMP && flow != X86_INDIRECT_JUMP && flow != X86_RETURN;
}

static bool sweep_holds(const struct sweep *sweep, uint64_t address)
{
    for_each (part, &sweep->parts)
        if (address >= part->start && address < part->end)
            return true;
    return false;
}

static struct decoded *decoded_at(const struct sweep *sweep, uint64_t address)
{
    size_t index = count_below(sweep->code.items, sweep->code.count, sizeof *sweep->code.items, address);
    return index < sweep->code.count && sweep->code.items[index].address == address ? &sweep->code.items[index] : NULL;
}

// Whether the function is known to have a frame at this address, so that a jump there or from there is no tail call.
static bool has_frame_at(struct binary *binary, uint64_t address)
{
    struct go_function function;
    if (go_table_find(&binary->go, address, &function))
        return go_frame_size(&binary->go, &function, address) != 0;
    CLEANUP(arena_free) struct arena arena = {0};
    struct frame_description description;
    const struct unwind_rule *rule =
        binary_find_frame(binary, address, &description) ? rule_from_description(&description, address, &arena) : NULL;
    return rule && rule->cfa.kind == REGISTER_RULE_IS_OFFSET && (rule->cfa.number != RSP || rule->cfa.offset > WORD);
}

// Go goes on at such a call after it has recovered from a panic.
static bool calls_deferreturn(const struct binary *binary, struct x86_instruction instruction)
{
    struct go_function called;
    return instruction.flow == X86_CALL && go_table_find(&binary->go, instruction.target, &called) &&
           equal_strings(called.name, "runtime.deferreturn");
}

static bool sweep_part(struct sweep *sweep, struct range part)
{
    struct frame_description description;
    sweep->has_hidden_targets |= binary_find_frame(sweep->binary, part.start, &description) && description.handlers;
    struct bytes bytes = bytes_slice(elf_bytes_at(sweep->binary->code, part.start), 0, part.end - part.start);
    struct cursor rest = cursor_over(bytes, false);
    while (cursor_left(&rest)) {
        uint64_t address = part.end - cursor_left(&rest);
        struct x86_effect effect;
        struct x86_instruction instruction =
            x86_decode_effect(sweep->decoder, (struct bytes){rest.next, cursor_left(&rest)}, address, &effect);
        if (instruction.flow == X86_INVALID)
            return false;
        vector_push(&sweep->code, (struct decoded){address, instruction, effect.fixed_address,
                                                   calls_deferreturn(sweep->binary, instruction)});
        sweep->has_hidden_targets |= instruction.flow == X86_INDIRECT_JUMP;
        cursor_skip(&rest, instruction.length);
    }
    return bytes.size > 0;
}

// Compilers move unlikely blocks to a part of their own, which is jumped to with the frame still in place.
static void add_cold_parts(struct sweep *sweep, size_t first)
{
    for (size_t i = first; i < sweep->code.count && sweep->parts.count < MOST_PARTS; i++) {
        const struct decoded *jump = &sweep->code.items[i];
        struct frame_description cold;
        if (is_direct_jump(jump->instruction.flow) && !sweep_holds(sweep, jump->instruction.target) &&
            has_frame_at(sweep->binary, jump->address) &&
            binary_find_frame(sweep->binary, jump->instruction.target, &cold))
            vector_push(&sweep->parts, (struct range){cold.start, cold.end, 0});
    }
}

// A breakpoint in data or within an instruction would change the program, so anything doubtful fails the sweep.
static bool sweep_function(struct sweep *sweep, uint64_t start, uint64_t end)
{
    vector_push(&sweep->parts, (struct range){start, end, 0});
    for (size_t i = 0; i < sweep->parts.count; i++) {
        size_t first = sweep->code.count;
        if (!sweep_part(sweep, sweep->parts.items[i]))
            return false;
        add_cold_parts(sweep, first);
    }
    vector_sort_by_number(&sweep->code);
    for_each (jump, &sweep->code) {
        if (!is_direct_jump(jump->instruction.flow) || !sweep_holds(sweep, jump->instruction.target))
            continue;
        struct decoded *target = decoded_at(sweep, jump->instruction.target);
        // Old C libraries jump past a lock prefix.
        if (target)
            target->is_target = true;
        else if (!bytes_start_with(elf_bytes_at(sweep->binary->code, jump->instruction.target - 1), "\xf0"))
            return false;
    }
    return true;
}

// Constants and jump tables may well decode as instructions, but the code that uses them gives them away.
static bool may_hold_data(const struct sweep *sweep, uint64_t start)
{
    for_each (step, &sweep->code)
        if (step->fixed_address != start && sweep_holds(sweep, step->fixed_address))
            return true;
    return false;
}

static struct probe_site site_at(struct bytes code, uint64_t address, struct x86_instruction instruction,
                                 int64_t frame_offset)
{
    enum { REX_B = 0x41, PUSH = 0x50, NOP = 0x90, RET = 0xc3, OPERAND_SIZE = 0x66 };
    if (instruction.flow == X86_INVALID)
        return (struct probe_site){0};
    uint8_t first = code.data[0], last = code.data[instruction.length - 1];
    bool is_push = (last & ~7) == PUSH && instruction.length == 1 + (first == REX_B);
    bool is_return = instruction.flow == X86_RETURN && last == RET && instruction.length <= 2 && first != OPERAND_SIZE;
    bool is_emulated = is_push || first == NOP || is_direct_jump(instruction.flow) || instruction.flow == X86_CALL;
    return (struct probe_site){address, (int32_t)frame_offset, is_return, !is_emulated};
}

// Returns the first instruction from `address` on that is cheap to probe, if nothing before it can take long or can be
// reached in another way; and otherwise the first that is safe to probe, or none. Some kernels emulate an AVX
// instruction as the jump that has the same opcode, so those are not safe.
static struct probe_site cheap_site_from(const struct sweep *sweep, uint64_t address, int64_t frame_offset)
{
    struct probe_site first = {0};
    for (unsigned skipped = 0; skipped < MOST_SKIPPED; skipped++) {
        struct bytes code = elf_bytes_at(sweep->binary->code, address);
        struct x86_effect effect;
        struct x86_instruction instruction = x86_decode_effect(sweep->decoder, code, address, &effect);
        struct probe_site site = site_at(code, address, instruction, frame_offset);
        const struct decoded *known = decoded_at(sweep, address);
        if (!site.address || (skipped && (!known || known->is_target)))
            break;
        first = first.address || effect.has_jump_opcode ? first : site;
        if (!site.is_stepped || site.is_return)
            return site;
        bool adjusts_stack = effect.kind == X86_COPY && effect.target == RSP && effect.source == RSP;
        bool sets_stack = effect.clobbers >> RSP & 1 || effect.kind == X86_PUSH || effect.kind == X86_POP ||
                          (effect.target == RSP && effect.kind != X86_STORE && !adjusts_stack);
        frame_offset -= adjusts_stack ? effect.offset : 0;
        if (instruction.flow != X86_NO_BRANCH || (effect.follows_pointer && first.address) || effect.traps ||
            sets_stack || llabs(frame_offset) > INT16_MAX)
            break;
        address += instruction.length;
    }
    return first;
}

// A Go function starts again after its stack has grown, so its entry is the first instruction that makes the frame.
static uint64_t skip_stack_check(const struct sweep *sweep, uint64_t start)
{
    const struct decoded *step = decoded_at(sweep, start), *end = sweep->code.items + sweep->code.count;
    for (unsigned skipped = 0; skipped < MOST_SKIPPED && step + 1 < end && falls_through(step->instruction.flow);
         skipped++, step++)
        if (has_frame_at(sweep->binary, step[1].address))
            return step->address;
    return start;
}

static void find_exits(const struct sweep *sweep, uint64_t start, struct function_sites *sites)
{
    bool is_reached = false;
    for_each (step, &sweep->code) {
        struct x86_instruction instruction = step->instruction;
        // Go resumes a function that has recovered from a panic at code that nothing leads to.
        is_reached |= step->address == start || step->is_target || sweep->has_hidden_targets || sites->is_go;
        if (!is_reached)
            continue;
        if (instruction.flow == X86_RETURN)
            vector_push(&sites->exits,
                        site_at(elf_bytes_at(sweep->binary->code, step->address), step->address, instruction, 0));
        else if (instruction.flow == X86_INDIRECT_JUMP ||
                 (is_direct_jump(instruction.flow) && !sweep_holds(sweep, instruction.target)))
            sites->may_tail_call |= !has_frame_at(sweep->binary, step->address);
        is_reached = falls_through(instruction.flow);
    }
    // Assembly may run on into the next function.
    const struct decoded *last = vector_last(&sweep->code);
    sites->may_tail_call |= !sites->is_go && is_reached && !sites->exits.count && last->instruction.flow != X86_CALL;
}

const char *function_sites_find(const struct x86_decoder *decoder, struct binary *binary, uint64_t start, uint64_t end,
                                struct function_sites *sites)
{
    struct go_function function;
    struct frame_description description;
    *sites = (struct function_sites){.is_go = go_table_find(&binary->go, start, &function)};
    if (end <= start && binary_find_frame(binary, start, &description))
        end = description.end;
    if (end <= start)
        return "its size is unknown";
    if (sites->is_go && (function.switches_stacks || function.is_outermost))
        return "it switches stacks";
    CLEANUP(sweep_free) struct sweep sweep = {decoder, binary, .has_hidden_targets = false};
    if (!sweep_function(&sweep, start, end))
        return "it has data among its instructions";
    if (may_hold_data(&sweep, start))
        sites->may_tail_call = true;
    else
        find_exits(&sweep, start, sites);
    uint64_t entry = sites->is_go && decoded_at(&sweep, start)->is_target ? skip_stack_check(&sweep, start) : start;
    sites->loops_to_entry = decoded_at(&sweep, entry)->is_target;
    sites->entry = cheap_site_from(&sweep, entry, 0);
    sites->may_tail_call &= !sites->entry.is_return;
    return sites->entry.address ? NULL : "the kernel cannot probe its first instruction safely";
}

static bool follows_call(const struct x86_decoder *decoder, struct binary *binary, uint64_t address)
{
    enum { SHORTEST_CALL = 2, LONGEST_CALL = 7 };
    for (uint64_t length = SHORTEST_CALL; length <= LONGEST_CALL; length++) {
        struct x86_instruction call = x86_decode(decoder, elf_bytes_at(binary->code, address - length), 0, true);
        if (call.length == length && (call.flow == X86_CALL || call.flow == X86_INDIRECT_CALL))
            return true;
    }
    return false;
}

// Sweeps the function that holds a return address. The sweep has no code if that is doubtful.
static void sweep_caller(struct sweep *sweep, uint64_t address)
{
    struct go_function function;
    struct frame_description description;
    bool is_swept = false;
    if (go_table_find(&sweep->binary->go, address, &function))
        is_swept = sweep_function(sweep, function.start, function.end);
    else if (binary_find_frame(sweep->binary, address, &description)) // A signal frame's begins a byte before its code.
        is_swept = sweep_function(sweep, description.start + description.is_signal_frame, description.end);
    if (!is_swept || may_hold_data(sweep, sweep->parts.items->start))
        sweep->code.count = 0;
}

// The caller is decoded so that the site does not lie in a loop after the call. And what a function finds on top of
// its stack need not be a return address, if assembly has jumped to it.
struct probe_site probe_site_after_call(const struct x86_decoder *decoder, struct binary *binary, uint64_t address)
{
    CLEANUP(sweep_free) struct sweep sweep = {decoder, binary, .has_hidden_targets = false};
    sweep_caller(&sweep, address);
    // A signal's handler and a fiber's first function return to code that has not called them.
    if (!decoded_at(&sweep, address) && !follows_call(decoder, binary, address))
        return (struct probe_site){0};
    return cheap_site_from(&sweep, address, -WORD);
}

// A pointer anywhere else is a variable, and may change.
static bool is_in_got(const struct elf *elf, uint64_t address)
{
    const struct elf_section *tables[] = {elf_section(elf, ".got"), elf_section(elf, ".got.plt")};
    for (size_t i = 0; i < COUNT_OF(tables); i++)
        if (tables[i] && address - tables[i]->address < tables[i]->size)
            return true;
    return false;
}

// Returns the slot through which the code at this address jumps at once, as a PLT stub does; or 0.
static uint64_t slot_of_stub(const struct sweep *sweep, uint64_t address)
{
    static const char endbr64[] = "\xf3\x0f\x1e\xfa";
    address += bytes_start_with(elf_bytes_at(sweep->binary->code, address), endbr64) ? strlen(endbr64) : 0;
    struct x86_effect effect;
    x86_decode_effect(sweep->decoder, elf_bytes_at(sweep->binary->code, address), address, &effect);
    return effect.jumps_through_got ? effect.fixed_address : 0;
}

// A jump table may lead anywhere. And a cold part that never jumps back does not tell which function jumps into it.
static bool knows_all_jumps(const struct sweep *sweep)
{
    for_each (step, &sweep->code)
        if (step->instruction.flow == X86_INDIRECT_JUMP && !is_in_got(sweep->binary->code, step->fixed_address))
            return false;
    for_each (part, &sweep->parts)
        if (!has_frame_at(sweep->binary, part->start))
            return true;
    return false;
}

bool fixed_call_find(const struct x86_decoder *decoder, struct binary *binary, uint64_t address,
                     struct fixed_call *call)
{
    CLEANUP(sweep_free) struct sweep sweep = {decoder, binary, .has_hidden_targets = false};
    sweep_caller(&sweep, address);
    const struct decoded *after = decoded_at(&sweep, address);
    if (!after || after == sweep.code.items || after->is_target || !knows_all_jumps(&sweep))
        return false;
    struct x86_instruction before = after[-1].instruction;
    uint64_t slot = before.flow == X86_CALL ? slot_of_stub(&sweep, before.target) : after[-1].fixed_address;
    *call = (struct fixed_call){cheap_site_from(&sweep, address, -WORD), before.target,
                                is_in_got(binary->code, slot) ? slot : 0};
    return call->site.address && (before.flow == X86_CALL || (before.flow == X86_INDIRECT_CALL && call->slot));
}

// Sweeps the function at the address, as far as its call frame information reaches.
static void sweep_described(struct sweep *sweep, uint64_t address)
{
    struct frame_description description;
    if (binary_find_frame(sweep->binary, address, &description) && description.start == address)
        sweep_part(sweep, (struct range){address, description.end, 0});
}

void probe_sites_in_longjmp(const struct x86_decoder *decoder, struct binary *binary, uint64_t address,
                            probe_site_vector *sites)
{
    enum { MOST_BEFORE_JUMP = 4 };
    CLEANUP(sweep_free) struct sweep sweep = {decoder, binary, .has_hidden_targets = false};
    sweep_described(&sweep, address);
    // In glibc, a function without a public name does the work.
    for (size_t i = 0, own = sweep.code.count; i < own; i++)
        if (sweep.code.items[i].instruction.flow == X86_CALL)
            sweep_described(&sweep, sweep.code.items[i].instruction.target);
    for (size_t i = 0; i < sweep.code.count; i++) {
        const struct decoded *step = &sweep.code.items[i];
        for (size_t k = 1; step->instruction.sets_stack && k <= MOST_BEFORE_JUMP && i + k < sweep.code.count; k++) {
            if (step[k].instruction.flow == X86_INDIRECT_JUMP)
                vector_push(sites, probe_site_after_call(decoder, binary, step[1].address));
            if (step[k].instruction.flow != X86_NO_BRANCH)
                break;
        }
    }
}
