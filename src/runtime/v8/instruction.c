#include "runtime/v8/instruction.h"

enum { REX_BASE = 1, REX_INDEX = 2, REX_FIRST = 4, REX_WIDE = 8 };

// What follows each opcode of the one-byte map: nothing (-), ModRM (m), an immediate of one byte (b), of two (w), of
// eight (q), of the operand's size up to four (z) or up to eight (v), or ModRM and such an immediate (B, Z).
// A dot marks a prefix, or an opcode that V8 does not use.
static const char forms[] = "mmmmbz..mmmmbz.."
                            "mmmmbz..mmmmbz.."
                            "mmmmbz..mmmmbz.."
                            "mmmmbz..mmmmbz.."
                            "................"
                            "----------------"
                            "...m....zZbB...."
                            "bbbbbbbbbbbbbbbb"
                            "BZ.Bmmmmmmmmmmmm"
                            "----------.-----"
                            "qqqq----bz------"
                            "bbbbbbbbvvvvvvvv"
                            "BBw-..BZ.-..-..."
                            "mmmm....mmmmmmmm"
                            "........zz.b...."
                            "....--mm------mm";

static bool is_among(uint8_t byte, const char *bytes)
{
    return byte && strchr(bytes, byte);
}

// `map` is 1 after 0f, 2 after 0f 38, and 3 after 0f 3a.
static char form_in_map(unsigned map, uint8_t opcode)
{
    if (map != 1)
        return map == 3 ? 'B' : 'm';
    if (opcode >> 4 == 8)
        return 'z';
    if (is_among(opcode, "\x05\x0b\x31\x77\xa2") || opcode >> 3 == 0xc8 >> 3)
        return '-';
    return is_among(opcode, "\x70\x71\x72\x73\xa4\xac\xba\xc2\xc4\xc5\xc6") ? 'B' : 'm';
}

// Reads the rest of an opcode that starts with `byte`, and returns its form.
static char read_opcode(struct cursor *cursor, uint8_t byte, uint16_t *opcode)
{
    unsigned map = 1;
    if (byte == 0xc4 || byte == 0xc5) {
        if (byte == 0xc4)
            map = read_u8(cursor) & 0x1f;
        cursor_skip(cursor, 1);
        *opcode = V8_VECTOR_OPCODE;
        return form_in_map(map, read_u8(cursor));
    }
    if (byte != 0x0f) {
        *opcode = byte;
        return forms[byte];
    }
    byte = read_u8(cursor);
    *opcode = V8_TWO_BYTE_OPCODE + byte;
    if (byte == 0x38 || byte == 0x3a)
        return form_in_map(byte == 0x38 ? 2 : 3, read_u8(cursor));
    return form_in_map(map, byte);
}

static int32_t read_signed(struct cursor *cursor, size_t size)
{
    uint64_t value = size ? read_sized(cursor, size) : 0;
    return size == 1 && value >= 0x80 ? (int32_t)value - 0x100 : (int32_t)value;
}

static void read_operands(struct cursor *cursor, uint8_t rex, struct v8_instruction *instruction)
{
    uint8_t byte = read_u8(cursor), mode = byte >> 6, base = byte & 7;
    instruction->first = (byte >> 3 & 7) | (rex & REX_FIRST ? 8 : 0);
    instruction->is_memory = mode != 3;
    bool has_scale = instruction->is_memory && base == V8_RSP;
    if (has_scale) {
        byte = read_u8(cursor);
        base = byte & 7;
        instruction->has_index = (byte >> 3 & 7) != V8_RSP || rex & REX_INDEX;
    }
    bool has_no_base = mode == 0 && base == V8_RBP;
    if (has_no_base)
        instruction->base = has_scale ? V8_NO_REGISTER : V8_RIP;
    else
        instruction->base = base | (rex & REX_BASE ? 8 : 0);
    instruction->displacement = read_signed(cursor, has_no_base || mode == 2 ? 4 : mode == 1);
}

static size_t immediate_size(char form, bool is_short, const struct v8_instruction *instruction)
{
    size_t usual = is_short && !instruction->is_wide ? 2 : 4;
    // Of the instructions that share these two opcodes, only `test` has an immediate.
    if ((instruction->opcode | 1) == 0xf7 && (instruction->first & 7) < 2)
        return instruction->opcode == 0xf6 ? 1 : usual;
    switch (form) {
    case 'b':
    case 'B':
        return 1;
    case 'w':
        return 2;
    case 'z':
    case 'Z':
        return usual;
    case 'v':
        return instruction->is_wide ? 8 : usual;
    case 'q':
        return 8;
    default:
        return 0;
    }
}

bool v8_instruction_decode(struct bytes code, struct v8_instruction *instruction)
{
    code.size = MIN(code.size, V8_LONGEST_INSTRUCTION);
    struct cursor cursor = cursor_over(code, false);
    uint8_t byte, rex = 0;
    bool is_short = false;
    while (is_among(byte = read_u8(&cursor), "\x26\x2e\x36\x3e\x64\x65\x66\x67\xf0\xf2\xf3"))
        is_short |= byte == 0x66;
    if (byte >> 4 == 4) {
        rex = byte;
        byte = read_u8(&cursor);
    }
    *instruction = (struct v8_instruction){
        .is_wide = rex & REX_WIDE, .first = (byte & 7) | (rex & REX_BASE ? 8 : 0), .base = V8_NO_REGISTER};
    char form = read_opcode(&cursor, byte, &instruction->opcode);
    if (form == 'm' || form == 'B' || form == 'Z')
        read_operands(&cursor, rex, instruction);
    instruction->immediate = read_signed(&cursor, immediate_size(form, is_short, instruction));
    instruction->length = (uint8_t)(code.size - cursor_left(&cursor));
    return form != '.' && !cursor.failed;
}
