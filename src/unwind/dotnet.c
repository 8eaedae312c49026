#include "unwind/dotnet.h"

#include "base/text.h"
#include "object/x86_encoding.h"

#include <elf.h>

enum {
    WORD_SIZE = 8,
    LARGEST_FRAME = 1 << 20,
    MOST_ADJUSTMENTS = 8, // six registers that a callee saves, and the locals
    LONGEST_ADJUSTMENT = 7,
};

enum { REX_B = 0x41, PUSH = 0x50, POP = 0x58, ADD_TO_RSP = 0xc4, STORE = 0x89, RETURN = 0xc3, JUMP = 0xe9 };

// An instruction of a prologue that grows the stack.
struct adjustment {
    uint32_t growth;
    size_t length;
    uint8_t inverse[LONGEST_ADJUSTMENT]; // the epilogue's instruction that undoes it
    size_t inverse_length;
};

struct prologue {
    struct adjustment adjustments[MOST_ADJUSTMENTS];
    size_t count, length;
    uint32_t size;
};

static struct bytes code_from(struct bytes code, uint64_t offset)
{
    return offset < code.size ? (struct bytes){code.data + offset, code.size - offset} : (struct bytes){0};
}

static bool read_adjustment(struct bytes code, struct adjustment *adjustment)
{
    struct cursor cursor = cursor_over(code, false);
    uint8_t first = read_u8(&cursor), second = read_u8(&cursor);
    if (first == PUSH + X86_RAX) { // It only aligns the stack.
        *adjustment = (struct adjustment){WORD_SIZE, 1, {0x48, 0x83, ADD_TO_RSP, WORD_SIZE}, 4};
    } else if ((first & ~7) == PUSH) {
        *adjustment = (struct adjustment){WORD_SIZE, 1, {first + POP - PUSH}, 1};
    } else if (first == REX_B && (second & ~7) == PUSH) {
        *adjustment = (struct adjustment){WORD_SIZE, 2, {REX_B, second + POP - PUSH}, 2};
    } else if (bytes_start_with(code, "\x48\x83\xec") || bytes_start_with(code, "\x48\x81\xec")) { // sub $N, %rsp
        cursor_skip(&cursor, 1);
        adjustment->growth = second == 0x83 ? read_u8(&cursor) : read_u32(&cursor);
        adjustment->length = adjustment->inverse_length = code.size - cursor_left(&cursor);
        memcpy(adjustment->inverse, code.data, MIN(adjustment->length, LONGEST_ADJUSTMENT));
        adjustment->inverse[2] = ADD_TO_RSP;
    } else {
        return false;
    }
    return !cursor.failed && adjustment->growth <= LARGEST_FRAME;
}

// Reads the adjustments that have been made when the method gets to `offset`.
static struct prologue read_prologue(struct bytes code, uint64_t offset)
{
    struct prologue prologue = {0};
    for (struct adjustment *next = prologue.adjustments;
         prologue.count < MOST_ADJUSTMENTS && prologue.length < offset &&
         read_adjustment(code_from(code, prologue.length), next);
         next++) {
        prologue.count++;
        prologue.length += next->length;
        prologue.size += next->growth;
    }
    return prologue;
}

// An epilogue ends in a return, or in the jump of a tail call.
static bool leaves_method(struct bytes code)
{
    struct x86_encoding last;
    return x86_split(cursor_over(code, false), &last) &&
           (last.opcode == RETURN || last.opcode == JUMP || x86_is_indirect_jump(&last));
}

static bool has_epilogue_at(struct bytes code, uint64_t offset, const struct prologue *prologue)
{
    for (size_t i = prologue->count; i-- > 0; offset += prologue->adjustments[i].inverse_length) {
        const struct adjustment *adjustment = &prologue->adjustments[i];
        struct bytes found = bytes_slice(code, offset, adjustment->inverse_length);
        if (!found.data || memcmp(found.data, adjustment->inverse, found.size) != 0)
            return false;
    }
    return leaves_method(code_from(code, offset));
}

// Returns what is left of the frame at `offset`, which is all of it outside of an epilogue.
static uint32_t size_left(struct bytes code, uint64_t offset, const struct prologue *prologue)
{
    uint32_t size = prologue->size;
    for (size_t i = prologue->count, done = 0; i-- > 0;) {
        done += prologue->adjustments[i].inverse_length;
        size -= prologue->adjustments[i].growth;
        if (done <= offset && has_epilogue_at(code, offset - done, prologue))
            return size;
    }
    return prologue->size;
}

// A method is named as in "void [System.Console] System.Console::Beep()[PreJIT]".
static bool is_method(const char *name)
{
    const char *assembly = strstr(name, " ["), *type = assembly ? strstr(assembly, "] ") : NULL;
    return type && strstr(type, "::");
}

// Takes a `mov REGISTER, PLACE(%rsp)` off the cursor, if one comes next.
static bool read_save(struct cursor *cursor, uint32_t *place)
{
    struct x86_encoding save;
    if (!x86_split(*cursor, &save) || save.opcode != STORE || !save.is_wide || save.operand != X86_OPERAND_BASED ||
        save.base != X86_RSP || save.displacement <= 0)
        return false;
    *place = (uint32_t)save.displacement;
    return cursor_skip(cursor, save.length);
}

// Returns the bytes that the first epilogue takes off the stack, or 0. Exception handlers come later, with their own.
static uint32_t size_of_first_epilogue(struct bytes code)
{
    for (size_t i = 0; i < code.size; i++) {
        struct bytes rest = code_from(code, i);
        if (!bytes_start_with(rest, "\x48\x83\xc4") && !bytes_start_with(rest, "\x48\x81\xc4")) // add $N, %rsp
            continue;
        struct cursor cursor = cursor_at(rest, strlen("\x48\x83\xc4"), false);
        uint32_t size = rest.data[1] == 0x83 ? read_u8(&cursor) : read_u32(&cursor);
        if (read_u8(&cursor) == POP + X86_RBP)
            return size + WORD_SIZE;
    }
    return 0;
}

// On-stack replacement continues a running method in optimized code. That code puts a copy of the first frame's record
// on top of the frame, with a return address that only leads back into the method. The true record lies further up.
#define REPLACEMENT_START "\x48\x8b\x45\x00\x50" // mov (%rbp), %rax; push %rax
enum { REPLACEMENT_START_SIZE = sizeof REPLACEMENT_START - 1 };

static struct frame_shape replacement_shape(struct bytes code, uint64_t offset)
{
    struct adjustment locals = {0};
    if (!read_adjustment(code_from(code, REPLACEMENT_START_SIZE), &locals))
        locals = (struct adjustment){0};
    // The registers that a callee saves go just below the true record. Without any, an epilogue has only one pop.
    struct cursor cursor = cursor_at(code, REPLACEMENT_START_SIZE + locals.length, false);
    uint32_t size = 0;
    for (uint32_t place; read_save(&cursor, &place);)
        size = MAX(size, place + 2 * WORD_SIZE);
    size = size ? size : size_of_first_epilogue(code);
    bool is_set_up = offset > code.size - cursor_left(&cursor);
    return is_set_up && size > locals.growth + WORD_SIZE && size <= LARGEST_FRAME
               ? (struct frame_shape){size - locals.growth, .has_frame_pointer = true}
               : (struct frame_shape){.size = NONE};
}

struct frame_shape dotnet_frame_shape(const struct architecture *architecture, const struct jit_function *function,
                                      uint64_t offset)
{
    struct bytes code = function->code;
    // A method's cold part goes on in its frame, so it has no prologue.
    if (architecture->machine != EM_X86_64 || offset >= code.size || !is_method(function->name) ||
        ends_with(function->name, "-cold]"))
        return (struct frame_shape){.size = NONE};
    bool is_replacement =
        code.size > REPLACEMENT_START_SIZE && memcmp(code.data, REPLACEMENT_START, REPLACEMENT_START_SIZE) == 0;
    struct prologue prologue = read_prologue(code, offset);
    if (code.data[0] != PUSH + X86_RBP && !is_replacement)
        return (struct frame_shape){.size = size_left(code, offset, &prologue)};
    if (offset && code.data[offset - 1] == POP + X86_RBP && leaves_method(code_from(code, offset)))
        return (struct frame_shape){.size = 0};
    if (is_replacement)
        return replacement_shape(code, offset);
    return (struct frame_shape){.size = offset <= prologue.length ? prologue.size : NONE};
}

bool dotnet_has_call_before(const struct jit_function *function, uint64_t offset)
{
    return is_method(function->name) && x86_has_call_before(function->code, offset);
}
