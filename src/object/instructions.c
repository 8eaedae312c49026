#include "object/instructions.h"

#include "base/library.h"

#include <Zydis/Zydis.h>
#include <stdio.h>

struct disassembler {
    __typeof__(ZydisDecoderDecodeInstruction) *decode;
    ZydisDecoder decoders[2]; // by whether the code is 64-bit
};

struct disassembler *disassembler_open(struct error *error)
{
    __typeof__(ZydisDecoderInit) *init;
    __typeof__(ZydisDecoderEnableMode) *enable_mode;
    struct disassembler *disassembler = allocate(1, sizeof *disassembler);
    const struct library_function functions[] = {
        {"ZydisDecoderInit", &init},
        {"ZydisDecoderEnableMode", &enable_mode},
        {"ZydisDecoderDecodeInstruction", &disassembler->decode},
    };
    // Its structures change between minor versions, so only that of the header will do.
    char version[16], soname[32];
    snprintf(version, sizeof version, "%u.%u", ZYDIS_VERSION_MAJOR(ZYDIS_VERSION), ZYDIS_VERSION_MINOR(ZYDIS_VERSION));
    snprintf(soname, sizeof soname, "libZydis.so.%s", version);
    if (!load_library(soname, functions, COUNT_OF(functions))) {
        error_set(error, "decoding Intel PT needs %s. Install it: sudo apt install libzydis%s", soname, version);
        free(disassembler);
        return NULL;
    }
    init(&disassembler->decoders[false], ZYDIS_MACHINE_MODE_LONG_COMPAT_32, ZYDIS_STACK_WIDTH_32);
    init(&disassembler->decoders[true], ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    for (size_t i = 0; i < COUNT_OF(disassembler->decoders); i++)
        enable_mode(&disassembler->decoders[i], ZYDIS_DECODER_MODE_MINIMAL, ZYAN_TRUE);
    return disassembler;
}

static enum ending ending_of(const ZydisDecodedInstruction *decoded)
{
    bool is_direct = decoded->raw.imm[0].is_relative;
    switch (decoded->mnemonic) {
    case ZYDIS_MNEMONIC_JMP:
        return is_direct ? ENDING_JUMP : ENDING_INDIRECT_JUMP;
    case ZYDIS_MNEMONIC_CALL:
        return is_direct                                                ? ENDING_CALL
               : decoded->opcode == 0xff && decoded->raw.modrm.reg == 2 ? ENDING_INDIRECT_CALL
                                                                        : ENDING_FAR_CALL;
    case ZYDIS_MNEMONIC_RET:
        return (decoded->opcode | 1) == 0xc3 ? ENDING_RETURN : ENDING_FAR_RETURN;
    case ZYDIS_MNEMONIC_SYSCALL:
    case ZYDIS_MNEMONIC_SYSENTER:
    case ZYDIS_MNEMONIC_INT:
    case ZYDIS_MNEMONIC_INT1:
    case ZYDIS_MNEMONIC_INT3:
    case ZYDIS_MNEMONIC_VMLAUNCH:
    case ZYDIS_MNEMONIC_VMRESUME:
        return ENDING_FAR_CALL;
    case ZYDIS_MNEMONIC_SYSRET:
    case ZYDIS_MNEMONIC_SYSEXIT:
    case ZYDIS_MNEMONIC_IRET:
    case ZYDIS_MNEMONIC_IRETD:
    case ZYDIS_MNEMONIC_IRETQ:
    case ZYDIS_MNEMONIC_UIRET:
        return ENDING_FAR_RETURN;
    case ZYDIS_MNEMONIC_XBEGIN: // its target is where an abort goes
        return ENDING_NONE;
    default:
        return is_direct ? ENDING_CONDITIONAL : ENDING_NONE;
    }
}

static bool sets_stack(const ZydisDecodedInstruction *decoded)
{
    const ZydisDecodedInstructionRaw *raw = &decoded->raw;
    bool to_memory_operand = decoded->opcode == 0x89 && raw->modrm.mod == 3 && raw->modrm.rm == 4 && !raw->rex.B;
    bool to_register = decoded->opcode == 0x8b && raw->modrm.reg == 4 && !raw->rex.R;
    return decoded->mnemonic == ZYDIS_MNEMONIC_MOV && (to_memory_operand || to_register);
}

struct instruction decode_instruction(const struct disassembler *disassembler, struct bytes code, uint64_t address,
                                      bool is_64_bit)
{
    ZydisDecodedInstruction decoded;
    if (ZYAN_FAILED(disassembler->decode(&disassembler->decoders[is_64_bit], NULL, code.data, code.size, &decoded)))
        return (struct instruction){.ending = ENDING_INVALID};
    uint64_t end = address + decoded.length, target = end + decoded.raw.imm[0].value.u;
    struct instruction instruction = {ending_of(&decoded), decoded.length, sets_stack(&decoded),
                                      is_64_bit ? target : (uint32_t)target};
    // A call to the next instruction only fetches its address, and the processor does not count it as one.
    if (instruction.ending == ENDING_CALL && instruction.target == end)
        instruction.ending = ENDING_NONE;
    return instruction;
}
