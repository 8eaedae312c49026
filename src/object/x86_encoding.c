#include "object/x86_encoding.h"

enum { REX_B = 1, REX_X = 2, REX_R = 4, REX_W = 8 };

// What follows each opcode:
//   .  nothing      b  a byte               m  ModRM                p  (a prefix)
//   w  two bytes    z  two or four bytes    B  ModRM and a byte     x  (invalid, or a trap)
//   d  four bytes   v  two, four or eight   Z  ModRM and as z
//   a  an address                           t  ModRM, and an immediate if it is a test
static const char plain_forms[] = "mmmmbzxxmmmmbzxx"
                                  "mmmmbzxxmmmmbzxx"
                                  "mmmmbzpxmmmmbzpx"
                                  "mmmmbzpxmmmmbzpx"
                                  "xxxxxxxxxxxxxxxx"
                                  "................"
                                  "xxxmppppzZbBxxxx"
                                  "bbbbbbbbbbbbbbbb"
                                  "BZxBmmmmmmmmmmmm"
                                  "..........x....."
                                  "aaaa....bz......"
                                  "bbbbbbbbvvvvvvvv"
                                  "BBw.xxBZx.xxxxxx"
                                  "mmmmxxx.mmmmmmmm"
                                  "bbbbxxxxddxbxxxx"
                                  "pxppx.tt......mm";

static const char escaped_forms[] = "xmxxx.xxxxxxxmxx"
                                    "mmmmmmmmmmmmmmmm"
                                    "xxxxxxxxmmmmmmmm"
                                    "x.xxxxxxmxBxxxxx"
                                    "mmmmmmmmmmmmmmmm"
                                    "mmmmmmmmmmmmmmmm"
                                    "mmmmmmmmmmmmmmmm"
                                    "BBBBmmm.mmmmmmmm"
                                    "dddddddddddddddd"
                                    "mmmmmmmmmmmmmmmm"
                                    "xx.mBmxxxxxmBmmm"
                                    "mmmmmmmmmxBmmmmm"
                                    "mmBmBBBm........"
                                    "mmmmmmmmmmmmmmmm"
                                    "mmmmmmmmmmmmmmmm"
                                    "mmmmmmmmmmmmmmmx";

static int64_t read_signed(struct cursor *code, size_t size)
{
    uint64_t sign = UINT64_C(1) << (8 * size - 1);
    return (int64_t)((read_sized(code, size) ^ sign) - sign);
}

// Reads the rest of the opcode that starts with `first`, and returns its form.
static char read_opcode(struct cursor *code, uint8_t first, uint16_t *opcode)
{
    if (first == 0x0f) {
        uint8_t second = read_u8(code);
        bool is_longer = second == 0x38 || second == 0x3a;
        cursor_skip(code, is_longer);
        *opcode = is_longer ? X86_OPCODE_VECTOR : X86_OPCODE_ESCAPED + second;
        return escaped_forms[second];
    }
    if (first != 0xc4 && first != 0xc5 && first != 0x62) {
        *opcode = first;
        return plain_forms[first];
    }
    uint8_t map = first == 0xc5 ? 1 : read_u8(code) & 7;
    cursor_skip(code, first == 0x62 ? 2 : 1);
    uint8_t last = read_u8(code);
    *opcode = X86_OPCODE_VECTOR;
    if (map == 1)
        return escaped_forms[last];
    return map == 3 ? 'B' : 'm';
}

static void read_operands(struct cursor *code, uint8_t rex, struct x86_encoding *instruction)
{
    uint8_t byte = read_u8(code), mode = byte >> 6, base = byte & 7;
    instruction->extension = byte >> 3 & 7;
    instruction->reg = instruction->extension | (rex & REX_R ? 8 : 0);
    instruction->operand = mode == 3 ? X86_OPERAND_REGISTER : X86_OPERAND_BASED;
    bool has_scale = mode != 3 && base == X86_RSP;
    if (has_scale) {
        uint8_t scaled = read_u8(code);
        base = scaled & 7;
        if ((scaled >> 3 & 7) != X86_RSP || rex & REX_X)
            instruction->operand = X86_OPERAND_MEMORY;
    }
    bool has_no_base = mode == 0 && base == X86_RBP;
    if (mode == 1 || mode == 2 || has_no_base)
        instruction->displacement = read_signed(code, mode == 1 ? 1 : 4);
    instruction->base = base | (rex & REX_B ? 8 : 0);
    if (has_no_base) {
        instruction->operand = X86_OPERAND_MEMORY;
        instruction->base = has_scale ? X86_NO_REGISTER : X86_RIP;
    }
}

static size_t immediate_size(char form, size_t operand_size, size_t address_size)
{
    switch (form) {
    case 'b':
    case 'B':
        return 1;
    case 'w':
        return 2;
    case 'd':
        return 4;
    case 'z':
    case 'Z':
        return MIN(operand_size, 4);
    case 'v':
        return operand_size;
    case 'a':
        return address_size;
    default:
        return 0;
    }
}

bool x86_split(struct cursor code, struct x86_encoding *instruction)
{
    const uint8_t *start = code.next;
    size_t operand_size = 4, address_size = 8;
    uint8_t byte = read_u8(&code), rex = 0;
    for (int count = 0; plain_forms[byte] == 'p' && count < X86_LONGEST_INSTRUCTION; count++, byte = read_u8(&code)) {
        operand_size = byte == 0x66 ? 2 : operand_size;
        address_size = byte == 0x67 ? 4 : address_size;
    }
    if (byte >> 4 == 4) {
        rex = byte;
        byte = read_u8(&code);
    }
    operand_size = rex & REX_W ? 8 : operand_size;
    *instruction = (struct x86_encoding){.is_wide = rex & REX_W, .base = (byte & 7) | (rex & REX_B ? 8 : 0)};
    char form = read_opcode(&code, byte, &instruction->opcode);
    if (form == 'm' || form == 'B' || form == 'Z' || form == 't')
        read_operands(&code, rex, instruction);
    if (form == 't' && instruction->extension < 2)
        form = byte & 1 ? 'Z' : 'B';
    size_t size = immediate_size(form, operand_size, address_size);
    instruction->immediate = size ? read_signed(&code, size) : 0;
    if (code.failed || form == 'x' || form == 'p' || code.next - start > X86_LONGEST_INSTRUCTION)
        return false;
    instruction->length = (uint8_t)(code.next - start);
    return true;
}

bool x86_has_call_before(struct bytes code, uint64_t offset)
{
    enum { SHORTEST_CALL = 2 };
    for (uint64_t length = SHORTEST_CALL; length <= MIN(offset, X86_LONGEST_CALL); length++) {
        struct x86_encoding call;
        if (x86_split(cursor_at(code, offset - length, false), &call) && call.length == length && x86_is_call(&call))
            return true;
    }
    return false;
}
