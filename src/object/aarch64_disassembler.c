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
    const char *operands = instruction->op_str, *last = strrchr(operands, '#');
    bool is_plain_move = equal_strings(instruction->mnemonic, "movz") && !strstr(operands, "lsl");
    text_format(text, *operands ? "%-6s " : "%s", is_plain_move ? "mov" : instruction->mnemonic);
    if (result.target && last)
        text_format(text, "%.*s%" PRIx64, (int)(last - operands), operands, result.target);
    else if (starts_with(instruction->mnemonic, "adr") && last)
        text_format(text, "%.*s%llx", (int)(last - operands), operands, strtoull(last + 1, NULL, 0));
    else
        text_add(text, operands);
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
