#include "unwind/dotnet.h"

#include "base/text.h"

#include <elf.h>

enum {
    WORD_SIZE = 8,
    LARGEST_FRAME = 1 << 20,
    MOST_ADJUSTMENTS = 8, // six registers that a callee saves, and the locals
    LONGEST_ADJUSTMENT = 7,
};

enum { REX_B = 0x41, PUSH = 0x50, POP = 0x58, RAX = 0, RBP = 5, ADD_TO_RSP = 0xc4, RETURN = 0xc3 };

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
    if (first == PUSH + RAX) { // It only aligns the stack.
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
    enum { JUMP = 0xe9, INDIRECT = 0xff, INDIRECT_JUMP = 4 };
    struct cursor cursor = cursor_over(code, false);
    uint8_t opcode = read_u8(&cursor);
    opcode = (opcode & 0xf0) == 0x40 ? read_u8(&cursor) : opcode; // a REX prefix
    return opcode == RETURN || opcode == JUMP || (opcode == INDIRECT && (read_u8(&cursor) >> 3 & 7) == INDIRECT_JUMP);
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

uint32_t dotnet_frameless_size(const struct architecture *architecture, const struct jit_function *function,
                               uint64_t offset)
{
    struct bytes code = function->code;
    if (architecture->machine != EM_X86_64 || offset >= code.size || !is_method(function->name))
        return NONE;
    // Such code goes on in the frame of a running method, so it has no prologue of its own.
    if (ends_with(function->name, "OSR]") || ends_with(function->name, "-cold]"))
        return NONE;
    struct prologue prologue = read_prologue(code, offset);
    if (code.data[0] != PUSH + RBP)
        return size_left(code, offset, &prologue);
    if (offset <= prologue.length)
        return prologue.size;
    return code.data[offset - 1] == POP + RBP && leaves_method(code_from(code, offset)) ? 0 : NONE;
}
