#include "unwind/jit_leaf.h"

#include "base/system.h"
#include "base/text.h"
#include "object/x86_encoding.h"
#include "unwind/dotnet.h"

#include <elf.h>

enum { WORD_SIZE = 8, MOST_PUSHED_WORDS = 2 };

// What code shows of itself on the way from an address to its first call, return or indirect jump.
enum code_kind {
    CODE_UNPROVEN,
    CODE_STUB,   // It passes the call on, and has no frame to take down.
    CODE_FRAMED, // It makes a call or takes down a frame, and has not grown the stack before.
};

static bool takes_down_frame(const struct x86_encoding *instruction)
{
    enum { POP_RBP = 0x5d, LEAVE = 0xc9, ADD = 0 };
    if (instruction->opcode == 0x81 || instruction->opcode == 0x83)
        return instruction->operand == X86_OPERAND_REGISTER && instruction->base == X86_RSP &&
               instruction->extension == ADD;
    return instruction->opcode == LEAVE || (instruction->opcode == POP_RBP && instruction->base == X86_RBP);
}

static bool grows_stack(const struct x86_encoding *instruction)
{
    enum { PUSH = 0x50, SUBTRACT = 5, PUSH_OPERAND = 6 };
    if (instruction->opcode == 0x81 || instruction->opcode == 0x83)
        return instruction->operand == X86_OPERAND_REGISTER && instruction->base == X86_RSP &&
               instruction->extension == SUBTRACT;
    return (instruction->opcode & ~7) == PUSH || instruction->opcode == 0x68 || instruction->opcode == 0x6a ||
           (instruction->opcode == 0xff && instruction->extension == PUSH_OPERAND);
}

// Follows direct jumps, and no conditional ones.
static enum code_kind classify_code(uint32_t pid, uint64_t address)
{
    enum { MOST_INSTRUCTIONS = 32, READ_SIZE = 128 };
    AUTO_FREE byte_buffer code = {0};
    struct x86_encoding instruction = {0};
    uint64_t start = address;
    bool has_grown = false;
    for (int count = 0; count < MOST_INSTRUCTIONS; count++) {
        if (code.count < X86_LONGEST_INSTRUCTION || address - start > code.count - X86_LONGEST_INSTRUCTION) {
            code.count = 0;
            read_process_memory(&code, pid, start = address, READ_SIZE);
        }
        bool follows_addition = instruction.opcode == 0x01 || instruction.opcode == 0x03;
        if (!x86_split(cursor_at(bytes_of(&code), address - start, false), &instruction) ||
            instruction.opcode == 0xc2 || instruction.opcode == 0xc3) // ret
            break;
        if (x86_is_call(&instruction) || takes_down_frame(&instruction))
            return has_grown ? CODE_UNPROVEN : CODE_FRAMED;
        if (x86_is_indirect_jump(&instruction)) // A switch adds an offset from its table.
            return follows_addition ? CODE_UNPROVEN : CODE_STUB;
        has_grown |= grows_stack(&instruction);
        address += instruction.length;
        if (instruction.opcode == 0xe9 || instruction.opcode == 0xeb) // jmp
            address += (uint64_t)instruction.immediate;
    }
    return CODE_UNPROVEN;
}

// These functions return how many words lie on top of the return address, or NONE.

// .NET's stubs make no calls and push at most a few words. Many have no name, or one that covers only their start.
static uint32_t words_pushed_by_stub(const struct unwind_state *state, const struct jit_table *table, uint32_t version)
{
    struct unwind_state scratch = *state;
    uint64_t top = state->registers[state->architecture->stack_pointer], address;
    for (uint32_t words = 0; words <= MOST_PUSHED_WORDS; words++) {
        if (!unwind_load(&scratch, top + words * (uint64_t)WORD_SIZE, WORD_SIZE, &address))
            break;
        uint32_t number = jit_table_find(table, version, address - 1);
        const struct jit_function *caller = number == NONE ? NULL : &table->functions.items[number];
        if (caller && dotnet_has_call_before(caller, address - caller->start))
            return words;
    }
    return NONE;
}

// `code` starts one byte before the program counter.
static uint32_t words_pushed_at_edge(struct bytes code)
{
    if (bytes_start_with(code, "\x55\x48\x89\xe5")) // push %rbp; mov %rsp, %rbp
        return 1;
    struct bytes next = bytes_slice(code, 1, code.size - 1);
    bool returns = bytes_start_with(next, "\xc3") || bytes_start_with(next, "\xc2");
    return returns || bytes_start_with(next, "\x55\x48\x89\xe5") ? 0 : NONE;
}

static uint32_t words_pushed_in_process(uint32_t pid, uint64_t address)
{
    enum { SIZE = 5 };
    AUTO_FREE byte_buffer code = {0};
    read_process_memory(&code, pid, address - 1, SIZE);
    if (!code.count) { // The code may start with a mapping.
        put_zeros(&code, 1);
        read_process_memory(&code, pid, address, SIZE - 1);
    }
    return words_pushed_at_edge(bytes_of(&code));
}

const struct unwind_rule *rule_for_jit_leaf(const struct unwind_state *state, const struct resolver *resolver,
                                            const struct space_view *view, uint32_t location)
{
    const struct architecture *architecture = state->architecture;
    const struct module_map *module_map = resolver->module_map;
    struct location place = resolver->locations.items[location];
    if (architecture->machine != EM_X86_64 || (place.kind != LOCATION_JIT && place.kind != LOCATION_UNPLACED))
        return &frame_pointer_rule;
    const struct jit_function *function =
        place.kind == LOCATION_JIT && place.address != NONE ? module_map_jit_function(module_map, place) : NULL;
    uint32_t jit = table_find(&module_map->jits, &view->space.pid), words = NONE;
    uint64_t address = state->registers[architecture->program_counter];
    if (jit != NONE && place.kind == LOCATION_JIT && (!function || starts_with(function->name, "stub")))
        words = words_pushed_by_stub(state, jit_code_table(module_map->jits.items[jit].code), view->space.jit.own);
    // Code without a name may be a method, whose frame holds the return addresses of earlier calls.
    if (words != NONE && !function) {
        enum code_kind kind =
            module_map->search->while_recording ? classify_code(view->space.pid, address) : CODE_UNPROVEN;
        if (kind == CODE_FRAMED || (words > 0 && kind != CODE_STUB))
            words = NONE;
    }
    if (words == NONE && !function && module_map->search->while_recording)
        words = words_pushed_in_process(view->space.pid, address);
    return words == NONE ? &frame_pointer_rule : &architecture->frameless_rules[words];
}
