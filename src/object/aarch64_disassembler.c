#include "object/disassembler.h"

#include "base/library.h"

#include <capstone/capstone.h>
#include <inttypes.h>

enum { INSTRUCTION_SIZE = 4 };

struct aarch64_disassembler {
    struct disassembler base;
    csh handle;
    __typeof__(cs_disasm) *disassemble;
    __typeof__(cs_free) *free;
    __typeof__(cs_close) *close;
};

static uint64_t relative(uint64_t address, uint32_t word, unsigned first_bit, unsigned bits)
{
    uint64_t sign = UINT64_C(1) << (bits - 1), field = word >> first_bit & (2 * sign - 1);
    return address + ((field ^ sign) - sign) * INSTRUCTION_SIZE;
}

// The branches have few encodings, and these also cover the forms with pointer authentication, which Capstone 4 lacks.
static struct disassembled classify(uint32_t word, uint64_t address)
{
    struct disassembled result = {INSTRUCTION_SIZE, .goes_on = true, .is_padding = word == 0xd503201f || !word};
    if ((word & 0x7c000000) == 0x14000000) { // b, bl
        result.is_call = result.goes_on = word >> 31;
        result.target = relative(address, word, 0, 26);
    } else if ((word & 0xff000000) == 0x54000000 || (word & 0x7e000000) == 0x34000000) { // b.cond, cbz, cbnz
        result.target = relative(address, word, 5, 19);
    } else if ((word & 0x7e000000) == 0x36000000) { // tbz, tbnz
        result.target = relative(address, word, 5, 14);
    } else if ((word & 0xfe000000) == 0xd6000000) { // br, blr, ret
        unsigned operation = word >> 21 & 7;
        result.is_jump = operation == 0;
        result.is_call = result.goes_on = operation == 1;
    }
    result.is_jump |= result.target && !result.is_call;
    return result;
}

// objdump has values in hexadecimal, but offsets, shifts and bit positions in decimal. Capstone goes by their size.
static void add_operands(text_buffer *text, const char *mnemonic, const char *operands)
{
    static const char *const with_values[] = {"add",  "adds", "and",  "ands", "bic", "brk", "ccmn", "ccmp", "cmn",
                                              "cmp",  "eor",  "hint", "hlt",  "hvc", "mov", "movi", "movk", "movn",
                                              "movz", "msr",  "mvni", "orr",  "smc", "sub", "subs", "svc",  "tst"};
    bool has_values = is_one_of(mnemonic, with_values, COUNT_OF(with_values));
    for (const char *mark; (mark = strchr(operands, '#'));) {
        bool is_shift = mark - operands >= 2 && mark[-2] != ',';
        char *end;
        uint64_t number = strtoull(mark + 1, &end, strspn(mark + 1, "0") > 1 ? 16 : 0);
        text_append(text, operands, (size_t)(mark + 1 - operands));
        if (*end == '.') {
            double real = strtod(mark + 1, &end);
            text_format(text, real == 0 ? "%.1f" : "%.18e", real);
        } else {
            text_format(text, has_values && !is_shift ? "0x%" PRIx64 : "%" PRId64, number);
        }
        operands = end;
    }
    text_add(text, operands);
}

// Writes movz, movn or orr as the mov of a constant, where that is the preferred form. Returns false where it is not.
static bool add_constant_move(text_buffer *text, uint32_t word, const char *operands)
{
    uint64_t mask = word >> 31 ? UINT64_MAX : UINT32_MAX, half = word >> 5 & 0xffff, shift = (word >> 21 & 3) * 16,
             value;
    if ((word & 0x7f800000) == 0x52800000 && (half || !shift))
        value = half << shift;
    else if ((word & 0x7f800000) == 0x12800000 && (half || !shift) && (half != 0xffff || word >> 31))
        value = ~(half << shift);
    else if ((word & 0x7f8003e0) == 0x320003e0 && strchr(operands, '#'))
        value = strtoull(strchr(operands, '#') + 1, NULL, 0);
    else
        return false;
    text_format(text, "mov    %.*s, #0x%" PRIx64, (int)strcspn(operands, ","), operands, value & mask);
    return true;
}

static void add_instruction(text_buffer *text, const cs_insn *instruction, uint64_t target)
{
    const char *mnemonic = instruction->mnemonic, *last = strrchr(instruction->op_str, '#');
    mnemonic = equal_strings(mnemonic, "b.hs") ? "b.cs" : equal_strings(mnemonic, "b.lo") ? "b.cc" : mnemonic;
    bool has_address = last && (target || starts_with(mnemonic, "adr"));
    AUTO_FREE char *operands =
        format_string("%.*s", has_address ? (int)(last - instruction->op_str) : -1, instruction->op_str);
    char *condition = strrchr(operands, ' ');
    if (ends_with(operands, ", hs") || ends_with(operands, ", lo"))
        memcpy(condition + 1, condition[1] == 'h' ? "cs" : "cc", sizeof "cs");
    text_format(text, *instruction->op_str ? "%-6s " : "%s", mnemonic);
    add_operands(text, mnemonic, operands);
    if (has_address)
        text_format(text, "%" PRIx64, target ? target : (uint64_t)strtoull(last + 1, NULL, 0));
}

static struct disassembled read_instruction(struct disassembler *base, struct bytes code, uint64_t address,
                                            text_buffer *text)
{
    struct aarch64_disassembler *self = (struct aarch64_disassembler *)base;
    struct cursor cursor = cursor_over(code, HOST_IS_BIG_ENDIAN);
    uint32_t word = read_u32(&cursor);
    struct disassembled result = classify(word, address);
    cs_insn *instruction;
    if (!self->disassemble(self->handle, code.data, code.size, address, 1, &instruction)) {
        text_format(text, ".inst  0x%08" PRIx32, word);
        return result;
    }
    if (!add_constant_move(text, word, instruction->op_str))
        add_instruction(text, instruction, result.target);
    self->free(instruction, 1);
    return result;
}

static void close_disassembler(struct disassembler *base)
{
    struct aarch64_disassembler *self = (struct aarch64_disassembler *)base;
    self->close(&self->handle);
    free(self);
}

struct disassembler *aarch64_disassembler_open(struct error *error)
{
    struct aarch64_disassembler *self = allocate(1, sizeof *self);
    __typeof__(cs_open) *open_handle;
    const struct library_function functions[] = {{"cs_open", &open_handle},
                                                 {"cs_disasm", &self->disassemble},
                                                 {"cs_free", &self->free},
                                                 {"cs_close", &self->close}};
    AUTO_FREE char *soname = format_string("libcapstone.so.%d", CS_API_MAJOR);
    if (!load_library(soname, functions, COUNT_OF(functions)) ||
        open_handle(CS_ARCH_ARM64, CS_MODE_LITTLE_ENDIAN, &self->handle) != CS_ERR_OK) {
        error_set(error, "showing AArch64 instructions needs %s. Install it: sudo apt install libcapstone%d", soname,
                  CS_API_MAJOR);
        free(self);
        return NULL;
    }
    self->base = (struct disassembler){read_instruction, close_disassembler};
    return &self->base;
}
