#include "runtime/v8/frame_shape.h"

#include "object/x86_encoding.h"

enum { WORD = 8, MOST_WRITES = 24, MOST_PENDING = 32, MOST_TARGETS = 256 };
enum { BUILTIN_STEPS = 4096, GENERATED_STEPS = 32 };

// The code lies in one of these.
struct code_source {
    const struct elf *elf;
    const struct remote *memory;
    bool is_freed; // A fetch from the memory has found no code.
};

struct stack_write {
    int64_t place;
    struct v8_shape value;
};

// One way through the code. Each value is known by where it was at the start, which a shape can say.
struct path {
    uint64_t address;
    struct v8_shape registers[X86_REGISTER_COUNT];
    int64_t top; // the stack pointer, less what it was at the start
    struct stack_write writes[MOST_WRITES];
    size_t write_count;
    // The stack pointer has moved by a distance that is not constant. `top` then counts from there.
    bool is_adrift;
};

struct search {
    struct code_source *source;
    bool passes_calls;
    struct path pending[MOST_PENDING];
    uint64_t targets[MOST_TARGETS]; // of the branches that have been taken or are pending
    size_t pending_count, target_count;
    struct v8_shape shape;
};

enum outcome { GOES_ON, DEAD_END, DECIDED };

static const struct v8_shape lost = {V8_SHAPE_LOST, 0}, framed = {V8_SHAPE_FRAMED, 0};

static bool fetch(struct code_source *source, uint64_t address, struct x86_encoding *instruction)
{
    if (source->elf)
        return x86_split(cursor_over(elf_bytes_at(source->elf, address), false), instruction);
    // V8 discards pages before it unmaps them. Their zeros would pass for an `add` that no compiler emits.
    uint8_t bytes[X86_LONGEST_INSTRUCTION];
    source->is_freed |= !remote_read(source->memory, address, bytes, sizeof bytes) || (!bytes[0] && !bytes[1]);
    return !source->is_freed && x86_split(cursor_over((struct bytes){bytes, sizeof bytes}, false), instruction);
}

// Returns the word that lies `offset` bytes above the stack pointer.
static struct v8_shape peek(const struct path *path, int64_t offset)
{
    int64_t place = path->top + offset;
    for (size_t i = 0; i < path->write_count; i++)
        if (path->writes[i].place == place)
            return path->writes[i].value;
    return path->is_adrift || place < 0 ? lost : (struct v8_shape){V8_SHAPE_ON_STACK, (uint32_t)place};
}

static void lose_stack(struct path *path)
{
    path->write_count = 0;
    path->is_adrift = true;
}

static void poke(struct path *path, int64_t offset, struct v8_shape value)
{
    if (path->write_count == MOST_WRITES)
        lose_stack(path);
    size_t index = 0;
    while (index < path->write_count && path->writes[index].place != path->top + offset)
        index++;
    path->writes[index] = (struct stack_write){path->top + offset, value};
    path->write_count = MAX(path->write_count, index + 1);
}

static void push(struct path *path, struct v8_shape value)
{
    path->top -= WORD;
    poke(path, 0, value);
}

// V8 takes the return address off the stack before it drops arguments, and moves it along when it makes room for more.
static void make_room(struct path *path)
{
    struct v8_shape return_address = peek(path, 0);
    lose_stack(path);
    poke(path, 0, return_address);
}

// Another path may still find a return address that this one has lost.
static enum outcome decide(struct search *search, struct v8_shape shape)
{
    search->shape = shape;
    return shape.kind == V8_SHAPE_LOST ? DEAD_END : DECIDED;
}

static bool is_stack_slot(const struct x86_encoding *instruction)
{
    return instruction->operand == X86_OPERAND_BASED && instruction->base == X86_RSP;
}

static enum outcome copy_register(struct search *search, struct path *path, uint8_t to, uint8_t from)
{
    if (to == X86_RBP && from == X86_RSP) // The caller's frame pointer has just been pushed.
        return decide(search, peek(path, WORD));
    if (to == X86_RSP && from == X86_RBP)
        return decide(search, framed);
    if (to == X86_RSP)
        lose_stack(path);
    path->registers[to] = path->registers[from];
    return GOES_ON;
}

static struct v8_shape operand(const struct path *path, const struct x86_encoding *instruction)
{
    return is_stack_slot(instruction) ? peek(path, instruction->displacement) : lost;
}

static enum outcome load(struct search *search, struct path *path, const struct x86_encoding *instruction)
{
    if (instruction->reg == X86_RBP && instruction->base == X86_RBP) // A tail call leaves its frame like this.
        return decide(search, framed);
    path->registers[instruction->reg] = operand(path, instruction);
    if (instruction->reg == X86_RSP)
        lose_stack(path);
    return GOES_ON;
}

static enum outcome load_address(struct search *search, struct path *path, const struct x86_encoding *instruction)
{
    if (instruction->reg != X86_RSP)
        path->registers[instruction->reg] = lost;
    else if (instruction->base == X86_RBP)
        return decide(search, framed);
    else if (is_stack_slot(instruction))
        path->top += instruction->displacement;
    else
        lose_stack(path);
    return GOES_ON;
}

static void compute_with_immediate(struct path *path, const struct x86_encoding *instruction)
{
    enum { ADD = 0, SUBTRACT = 5, COMPARE = 7 };
    uint8_t operation = instruction->extension;
    if (instruction->operand != X86_OPERAND_REGISTER || instruction->base != X86_RSP || operation == COMPARE)
        return;
    if (operation == ADD || operation == SUBTRACT)
        path->top += operation == ADD ? instruction->immediate : -instruction->immediate;
    else
        lose_stack(path);
}

// Returns false if the target has been seen before, or there is no room to remember it.
static bool note_target(struct search *search, uint64_t target)
{
    for (size_t i = 0; i < search->target_count; i++)
        if (search->targets[i] == target)
            return false;
    if (search->target_count == MOST_TARGETS)
        return false;
    search->targets[search->target_count++] = target;
    return true;
}

static void defer_branch(struct search *search, const struct path *path, uint64_t target)
{
    if (search->source->elf && search->pending_count < MOST_PENDING && note_target(search, target)) {
        search->pending[search->pending_count] = *path;
        search->pending[search->pending_count++].address = target;
    }
}

// A switch jumps through r10, and a regular expression backtracks through any register. Other jumps are tail calls.
static enum outcome jump_indirectly(struct search *search, const struct path *path,
                                    const struct x86_encoding *instruction)
{
    bool is_tail_call = search->source->elf ? instruction->base != X86_R10 : instruction->base == X86_RIP;
    return is_tail_call ? decide(search, peek(path, 0)) : DEAD_END;
}

static enum outcome execute_other(struct search *search, struct path *path, const struct x86_encoding *instruction)
{
    uint16_t opcode = instruction->opcode;
    if (x86_is_conditional_jump(instruction)) {
        defer_branch(search, path, path->address + (uint64_t)instruction->immediate);
    } else if (opcode >> 3 == 0x50 >> 3) { // push
        push(path, path->registers[instruction->base]);
    } else if (opcode >> 3 == 0x58 >> 3) { // pop
        if (instruction->base == X86_RBP)
            return decide(search, framed);
        path->registers[instruction->base] = peek(path, 0);
        path->top += WORD;
    } else if (opcode >> 3 == 0xb8 >> 3) { // mov of an immediate
        path->registers[instruction->base] = lost;
    } else if (x86_is_call(instruction)) {
        return search->passes_calls ? GOES_ON : DEAD_END;
    } else if (x86_is_indirect_jump(instruction)) {
        return jump_indirectly(search, path, instruction);
    } else if (opcode == 0xff && instruction->extension == 6) { // push from memory
        push(path, operand(path, instruction));
    }
    return GOES_ON;
}

// The path's address is already that of the next instruction.
static enum outcome execute(struct search *search, struct path *path, const struct x86_encoding *instruction)
{
    switch (instruction->opcode) {
    case 0x89: // mov to the second operand
        if (instruction->operand == X86_OPERAND_REGISTER)
            return copy_register(search, path, instruction->base, instruction->reg);
        if (is_stack_slot(instruction))
            poke(path, instruction->displacement, path->registers[instruction->reg]);
        return GOES_ON;
    case 0x8b: // mov from it
        if (instruction->operand == X86_OPERAND_REGISTER)
            return copy_register(search, path, instruction->reg, instruction->base);
        return load(search, path, instruction);
    case 0x8d:
        return load_address(search, path, instruction);
    case 0x81:
    case 0x83:
        compute_with_immediate(path, instruction);
        return GOES_ON;
    case 0x01: // add, to the second operand or to the first
    case 0x03:
        if (instruction->opcode == 0x03 ? instruction->reg == X86_RSP
                                        : instruction->operand == X86_OPERAND_REGISTER && instruction->base == X86_RSP)
            lose_stack(path);
        return GOES_ON;
    case 0x2b: // sub
        if (instruction->reg == X86_RSP)
            make_room(path);
        return GOES_ON;
    case 0x68: // push of an immediate, or of the flags
    case 0x6a:
    case 0x9c:
        push(path, lost);
        return GOES_ON;
    case 0x8f: // pop to memory, or to the flags
    case 0x9d:
        path->top += WORD;
        return GOES_ON;
    case 0xc9: // leave
        return decide(search, framed);
    case 0xc2: // ret
    case 0xc3:
        return decide(search, peek(path, 0));
    case 0xe9: // jmp
    case 0xeb:
        path->address += (uint64_t)instruction->immediate;
        return note_target(search, path->address) ? GOES_ON : DEAD_END;
    default:
        return execute_other(search, path, instruction);
    }
}

// Returns whether a path decides within `steps` instructions. If none does, `shape` stays as it is, or becomes lost.
static bool find_shape(struct code_source *source, uint64_t address, bool passes_calls, size_t steps,
                       struct v8_shape *shape)
{
    struct search search; // It is large, and only its counted items are read.
    search.source = source;
    search.passes_calls = passes_calls;
    search.shape = *shape;
    search.pending_count = search.target_count = 0;
    struct path path = {.address = address};
    for (uint32_t i = 0; i < X86_REGISTER_COUNT; i++)
        path.registers[i] = (struct v8_shape){V8_SHAPE_IN_REGISTER, i};
    for (; steps > 0; steps--) {
        struct x86_encoding instruction;
        enum outcome outcome = DEAD_END;
        if (fetch(source, path.address, &instruction)) {
            path.address += instruction.length;
            outcome = execute(&search, &path, &instruction);
        }
        *shape = search.shape;
        if (outcome == DECIDED || (outcome == DEAD_END && !search.pending_count))
            return outcome == DECIDED;
        if (outcome == DEAD_END)
            path = search.pending[--search.pending_count];
    }
    return false;
}

// Recognizes the loop that moves the return address and the arguments down, in a call such as f(...list).
static bool is_moving(const struct elf *elf, uint64_t address, struct v8_shape *shape)
{
    static const char body[] = "\x4f\x8b\x14\xe0\x4e\x89\x14\xe4"; // mov (%r8,%r12,8), %r10; mov %r10, (%rsp,%r12,8)
    enum { BEFORE_BODY = 8, LAST_INSTRUCTION = 14 };
    for (int offset = -BEFORE_BODY; offset <= LAST_INSTRUCTION; offset++) {
        if (bytes_start_with(elf_bytes_at(elf, address - (uint64_t)offset), body)) {
            *shape = (struct v8_shape){V8_SHAPE_MOVING, offset >= 0};
            return true;
        }
    }
    return false;
}

struct v8_shape v8_shape_in_builtin(const struct elf *elf, uint64_t address)
{
    // A call may pop arguments or never return, so paths without one are tried first.
    struct code_source source = {.elf = elf};
    struct v8_shape shape = framed;
    if (!is_moving(elf, address, &shape) && !find_shape(&source, address, false, BUILTIN_STEPS, &shape))
        find_shape(&source, address, true, BUILTIN_STEPS, &shape);
    return shape;
}

bool v8_shape_in_generated_code(const struct remote *memory, uint64_t address, struct v8_shape *shape)
{
    struct code_source source = {.memory = memory};
    struct x86_encoding sampled;
    if (!fetch(&source, address, &sampled)) // The collector fills dead code with traps.
        return false;
    *shape = framed;
    find_shape(&source, address, false, GENERATED_STEPS, shape);
    return !source.is_freed;
}

uint64_t v8_first_return_address(const struct remote *memory, uint64_t address)
{
    struct code_source source = {.memory = memory};
    struct x86_encoding instruction;
    for (size_t i = 0; i < GENERATED_STEPS && fetch(&source, address, &instruction); i++) {
        address += instruction.length;
        if (x86_is_call(&instruction))
            return address;
    }
    return 0;
}
