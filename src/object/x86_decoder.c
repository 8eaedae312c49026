#include "object/x86_decoder.h"

#include "base/library.h"

#include <Zydis/Zydis.h>
#include <stdio.h>

struct x86_decoder {
    __typeof__(ZydisDecoderDecodeInstruction) *decode;
    ZydisDecoder modes[2]; // by whether the code is 64-bit
};

struct x86_decoder *x86_decoder_open(const char *purpose, struct error *error)
{
    __typeof__(ZydisDecoderInit) *init;
    __typeof__(ZydisDecoderEnableMode) *enable_mode;
    struct x86_decoder *decoder = allocate(1, sizeof *decoder);
    const struct library_function functions[] = {
        {"ZydisDecoderInit", &init},
        {"ZydisDecoderEnableMode", &enable_mode},
        {"ZydisDecoderDecodeInstruction", &decoder->decode},
    };
    // Its structures change between minor versions, so only that of the header will do.
    char version[16], soname[32];
    snprintf(version, sizeof version, "%u.%u", ZYDIS_VERSION_MAJOR(ZYDIS_VERSION), ZYDIS_VERSION_MINOR(ZYDIS_VERSION));
    snprintf(soname, sizeof soname, "libZydis.so.%s", version);
    if (!load_library(soname, functions, COUNT_OF(functions))) {
        error_set(error, "%s needs %s. Install it: sudo apt install libzydis%s", purpose, soname, version);
        free(decoder);
        return NULL;
    }
    init(&decoder->modes[false], ZYDIS_MACHINE_MODE_LONG_COMPAT_32, ZYDIS_STACK_WIDTH_32);
    init(&decoder->modes[true], ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    for (size_t i = 0; i < COUNT_OF(decoder->modes); i++)
        enable_mode(&decoder->modes[i], ZYDIS_DECODER_MODE_MINIMAL, ZYAN_TRUE);
    return decoder;
}

static enum x86_flow flow_of(const ZydisDecodedInstruction *decoded)
{
    bool is_direct = decoded->raw.imm[0].is_relative;
    switch (decoded->mnemonic) {
    case ZYDIS_MNEMONIC_JMP:
        return is_direct ? X86_JUMP : X86_INDIRECT_JUMP;
    case ZYDIS_MNEMONIC_CALL:
        return is_direct                                                ? X86_CALL
               : decoded->opcode == 0xff && decoded->raw.modrm.reg == 2 ? X86_INDIRECT_CALL
                                                                        : X86_FAR_CALL;
    case ZYDIS_MNEMONIC_RET:
        return (decoded->opcode | 1) == 0xc3 ? X86_RETURN : X86_FAR_RETURN;
    case ZYDIS_MNEMONIC_SYSCALL:
    case ZYDIS_MNEMONIC_SYSENTER:
    case ZYDIS_MNEMONIC_INT:
    case ZYDIS_MNEMONIC_INT1:
    case ZYDIS_MNEMONIC_INT3:
    case ZYDIS_MNEMONIC_VMLAUNCH:
    case ZYDIS_MNEMONIC_VMRESUME:
        return X86_FAR_CALL;
    case ZYDIS_MNEMONIC_SYSRET:
    case ZYDIS_MNEMONIC_SYSEXIT:
    case ZYDIS_MNEMONIC_IRET:
    case ZYDIS_MNEMONIC_IRETD:
    case ZYDIS_MNEMONIC_IRETQ:
    case ZYDIS_MNEMONIC_UIRET:
        return X86_FAR_RETURN;
    case ZYDIS_MNEMONIC_XBEGIN: // its target is where an abort goes
        return X86_NO_BRANCH;
    default:
        return is_direct ? X86_CONDITIONAL : X86_NO_BRANCH;
    }
}

static bool sets_stack(const ZydisDecodedInstruction *decoded)
{
    const ZydisDecodedInstructionRaw *raw = &decoded->raw;
    bool to_memory_operand = decoded->opcode == 0x89 && raw->modrm.mod == 3 && raw->modrm.rm == 4 && !raw->rex.B;
    bool to_register = decoded->opcode == 0x8b && raw->modrm.reg == 4 && !raw->rex.R;
    return decoded->mnemonic == ZYDIS_MNEMONIC_MOV && (to_memory_operand || to_register);
}

struct x86_instruction x86_decode(const struct x86_decoder *decoder, struct bytes code, uint64_t address,
                                  bool is_64_bit)
{
    ZydisDecodedInstruction decoded;
    if (ZYAN_FAILED(decoder->decode(&decoder->modes[is_64_bit], NULL, code.data, code.size, &decoded)))
        return (struct x86_instruction){.flow = X86_INVALID};
    uint64_t target = decoded.raw.imm[0].is_relative ? address + decoded.length + decoded.raw.imm[0].value.u : 0;
    return (struct x86_instruction){flow_of(&decoded), decoded.length, sets_stack(&decoded),
                                    is_64_bit ? target : (uint32_t)target};
}
