#include "runtime/hotspot/emulator.h"

// An address further than this above the first stack pointer is no part of the frame.
enum { LARGEST_FRAME = 1 << 16 };

static const struct word unknown;

struct word frame_register(const struct unwind_state *state, enum x86_register number)
{
    struct word word = unknown;
    word.is_known = unwind_register(state, x86_dwarf_number(number), &word.value);
    return word;
}

void frame_set_register(struct unwind_state *state, enum x86_register number, struct word word)
{
    if (word.is_known)
        unwind_set_register(state, x86_dwarf_number(number), word.value);
}

void emulator_begin(struct emulator *emulator, struct unwind_state *state, struct bytes code, uint64_t code_address,
                    size_t fuel)
{
    emulator->goal = 0;
    emulator->fuel = fuel;
    emulator->path = (struct emulated_path){.pc = state->registers[state->architecture->program_counter]};
    for (enum x86_register number = X86_RAX; number <= X86_R15; number++)
        emulator->path.registers[number] = frame_register(state, number);
    emulator->state = state;
    emulator->code = code;
    emulator->code_address = code_address;
    emulator->first_stack_pointer = emulator->path.registers[X86_RSP].value;
    emulator->has_path = true;
    emulator->branch_count = 0;
    memset(emulator->visited, 0, sizeof emulator->visited);
}

struct word emulator_load(struct emulator *emulator, enum x86_register base, uint64_t offset)
{
    struct word address = word_plus(emulator->path.registers[base], offset), word = unknown;
    if (!address.is_known)
        return unknown;
    for (size_t i = emulator->path.store_count; i-- > 0;)
        if (emulator->stores[i].address == address.value)
            return emulator->stores[i].word;
    if (address.value - emulator->first_stack_pointer < LARGEST_FRAME)
        word.is_known = unwind_load(emulator->state, address.value, sizeof word.value, &word.value);
    return word;
}

// The paths share one log of stores, so a path may overwrite only those that it has made since its last branch.
static void store(struct emulator *emulator, struct word address, struct word word)
{
    if (!address.is_known)
        return;
    size_t entry = emulator->branch_count ? emulator->branches[emulator->branch_count - 1].store_count : 0;
    while (entry < emulator->path.store_count && emulator->stores[entry].address != address.value)
        entry++;
    if (entry == EMULATOR_STORES) {
        emulator->has_path = false;
        return;
    }
    emulator->stores[entry] = (struct emulated_store){address.value, word};
    emulator->path.store_count = MAX(emulator->path.store_count, entry + 1);
}

static void push(struct emulator *emulator, struct word word)
{
    emulator->path.registers[X86_RSP].value -= sizeof word.value;
    store(emulator, emulator->path.registers[X86_RSP], word);
}

static struct word pop(struct emulator *emulator)
{
    struct word word = emulator_load(emulator, X86_RSP, 0);
    emulator->path.registers[X86_RSP].value += sizeof word.value;
    return word;
}

static bool is_on_stack(const struct x86_encoding *instruction)
{
    return instruction->operand == X86_OPERAND_BASED && (instruction->base == X86_RSP || instruction->base == X86_RBP);
}

static struct word read_operand(struct emulator *emulator, const struct x86_encoding *instruction)
{
    if (instruction->operand == X86_OPERAND_REGISTER)
        return emulator->path.registers[instruction->base];
    return is_on_stack(instruction) ? emulator_load(emulator, instruction->base, (uint64_t)instruction->displacement)
                                    : unknown;
}

static void write_operand(struct emulator *emulator, const struct x86_encoding *instruction, struct word word)
{
    if (instruction->operand == X86_OPERAND_REGISTER)
        emulator->path.registers[instruction->base] = word;
    else if (is_on_stack(instruction) && instruction->is_wide)
        store(emulator, word_plus(emulator->path.registers[instruction->base], (uint64_t)instruction->displacement),
              word);
}

static void calculate_with_immediate(struct emulator *emulator, const struct x86_encoding *instruction)
{
    enum { ADD = 0, AND = 4, SUBTRACT = 5, COMPARISON = 7 };
    if (instruction->extension == COMPARISON || instruction->operand != X86_OPERAND_REGISTER)
        return;
    struct word *word = &emulator->path.registers[instruction->base];
    word->is_known &= instruction->is_wide;
    if (instruction->extension == ADD)
        word->value += (uint64_t)instruction->immediate;
    else if (instruction->extension == SUBTRACT)
        word->value -= (uint64_t)instruction->immediate;
    else if (instruction->extension == AND)
        word->value &= (uint64_t)instruction->immediate;
    else
        *word = unknown;
}

// Forgets the result of the usual arithmetic. Rarer instructions never compute anything that the stack depends on.
static void forget_result(struct emulator *emulator, const struct x86_encoding *instruction)
{
    enum { FIRST_COMPARISON = 0x38 };
    unsigned opcode = instruction->opcode, form = opcode < FIRST_COMPARISON ? opcode & 7 : 0;
    if (form == 1 || opcode == 0xc1 || opcode == 0xc7 || opcode == 0xd1 || opcode == 0xd3)
        write_operand(emulator, instruction, unknown);
    else if (form == 3 || opcode == 0x63 || opcode == 0x69 || opcode == 0x6b ||
             (opcode & ~0xfU) == X86_OPCODE_ESCAPED + 0x40 || (opcode & ~0x9U) == X86_OPCODE_ESCAPED + 0xb6)
        emulator->path.registers[instruction->reg] = unknown;
}

static void move_data(struct emulator *emulator, const struct x86_encoding *instruction)
{
    struct word *registers = emulator->path.registers;
    switch (instruction->opcode) {
    case 0x50 ... 0x57: // push register
        push(emulator, registers[instruction->base]);
        break;
    case 0x58 ... 0x5f: // pop register
        registers[instruction->base] = pop(emulator);
        break;
    case 0x68: // push immediate
    case 0x6a:
    case 0x9c: // pushf
        push(emulator, unknown);
        break;
    case 0x8f: // pop memory
    case 0x9d: // popf
        pop(emulator);
        break;
    case 0x81:
    case 0x83:
        calculate_with_immediate(emulator, instruction);
        break;
    case 0x89: // mov from register
        write_operand(emulator, instruction, instruction->is_wide ? registers[instruction->reg] : unknown);
        break;
    case 0x8b: // mov to register
        registers[instruction->reg] = instruction->is_wide ? read_operand(emulator, instruction) : unknown;
        break;
    case 0x8d: // lea
        registers[instruction->reg] = instruction->is_wide && instruction->operand == X86_OPERAND_BASED
                                          ? word_plus(registers[instruction->base], (uint64_t)instruction->displacement)
                                          : unknown;
        break;
    case 0xb8 ... 0xbf: // mov immediate
        registers[instruction->base] = unknown;
        break;
    case 0xc9: // leave
        registers[X86_RSP] = registers[X86_RBP];
        registers[X86_RBP] = pop(emulator);
        emulator->path.has_left_frame = true;
        break;
    case 0xff:
        if (instruction->extension == 6)
            push(emulator, read_operand(emulator, instruction));
        break;
    default:
        forget_result(emulator, instruction);
    }
}

// Ends the path if some path has been at this jump before.
static bool visit(struct emulator *emulator)
{
    uint64_t pc = emulator->path.pc, *word = &emulator->visited[pc / 64 % EMULATOR_VISITED_WORDS];
    emulator->has_path = !(*word >> pc % 64 & 1);
    *word |= UINT64_C(1) << pc % 64;
    return emulator->has_path;
}

static enum emulator_event end_path(struct emulator *emulator, enum emulator_event event)
{
    emulator->has_path = false;
    return event;
}

// Returns EMULATOR_DONE if the instruction is no event.
static enum emulator_event execute(struct emulator *emulator, const struct x86_encoding *instruction)
{
    struct emulated_path *path = &emulator->path;
    unsigned opcode = instruction->opcode;
    path->pc += instruction->length;
    if (opcode == 0xc3)
        return end_path(emulator, EMULATOR_RETURN);
    if (opcode == 0xc2) // The VM generates no return that drops arguments.
        return end_path(emulator, EMULATOR_DONE);
    if (x86_is_call(instruction)) {
        path->registers[X86_RAX] = unknown;
        return EMULATOR_CALL;
    }
    if (x86_is_indirect_jump(instruction)) {
        emulator->jump_register = instruction->base;
        return end_path(emulator,
                        instruction->operand == X86_OPERAND_REGISTER ? EMULATOR_JUMP_REGISTER : EMULATOR_JUMP_MEMORY);
    }
    if (opcode == 0xe9 || opcode == 0xeb) {
        if (visit(emulator))
            path->pc += (uint64_t)instruction->immediate;
    } else if (x86_is_conditional_jump(instruction)) {
        if (visit(emulator) && emulator->branch_count < EMULATOR_BRANCHES) {
            emulator->branches[emulator->branch_count] = *path;
            emulator->branches[emulator->branch_count++].pc += (uint64_t)instruction->immediate;
        }
    } else {
        move_data(emulator, instruction);
    }
    return EMULATOR_DONE;
}

enum emulator_event emulator_run(struct emulator *emulator)
{
    enum emulator_event event = EMULATOR_DONE;
    while (event == EMULATOR_DONE && emulator->fuel && (emulator->has_path || emulator->branch_count)) {
        if (!emulator->has_path)
            emulator->path = emulator->branches[--emulator->branch_count];
        emulator->fuel--;
        uint64_t offset = emulator->path.pc - emulator->code_address;
        if (emulator->path.pc == emulator->goal)
            return end_path(emulator, EMULATOR_GOAL);
        if (offset >= emulator->code.size)
            return end_path(emulator, EMULATOR_JUMP);
        struct x86_encoding instruction;
        emulator->has_path = x86_split(cursor_at(emulator->code, offset, false), &instruction);
        if (emulator->has_path)
            event = execute(emulator, &instruction);
    }
    return event;
}
