#include "object/x86_decoder.h"

#include <Zydis/Zydis.h>
#include <stdio.h>

struct x86_decoder {
    __typeof__(ZydisDecoderDecodeInstruction) *decode;
    __typeof__(ZydisDecoderDecodeFull) *decode_operands;
    __typeof__(ZydisRegisterGetLargestEnclosing) *whole_register;
    ZydisDecoder modes[2]; // by whether the code is 64-bit
    ZydisDecoder full;     // for operands
};

bool load_zydis(const struct library_function *functions, size_t count, const char *purpose, struct error *error)
{
    // Its structures change between minor versions, so only that of the header will do.
    char version[16], soname[32];
    snprintf(version, sizeof version, "%u.%u", ZYDIS_VERSION_MAJOR(ZYDIS_VERSION), ZYDIS_VERSION_MINOR(ZYDIS_VERSION));
    snprintf(soname, sizeof soname, "libZydis.so.%s", version);
    return load_library(soname, functions, count) ||
           fail(error, "%s needs %s. Install it: sudo apt install libzydis%s", purpose, soname, version);
}

struct x86_decoder *x86_decoder_open(const char *purpose, struct error *error)
{
    __typeof__(ZydisDecoderInit) *init;
    __typeof__(ZydisDecoderEnableMode) *enable_mode;
    struct x86_decoder *decoder = allocate(1, sizeof *decoder);
    const struct library_function functions[] = {
        {"ZydisDecoderInit", &init},
        {"ZydisDecoderEnableMode", &enable_mode},
        {"ZydisDecoderDecodeInstruction", &decoder->decode},
        {"ZydisDecoderDecodeFull", &decoder->decode_operands},
        {"ZydisRegisterGetLargestEnclosing", &decoder->whole_register},
    };
    if (!load_zydis(functions, COUNT_OF(functions), purpose, error)) {
        free(decoder);
        return NULL;
    }
    init(&decoder->modes[false], ZYDIS_MACHINE_MODE_LONG_COMPAT_32, ZYDIS_STACK_WIDTH_32);
    init(&decoder->modes[true], ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    decoder->full = decoder->modes[true];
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

static struct x86_instruction describe(const ZydisDecodedInstruction *decoded, uint64_t address, bool is_64_bit)
{
    uint64_t target = decoded->raw.imm[0].is_relative ? address + decoded->length + decoded->raw.imm[0].value.u : 0;
    return (struct x86_instruction){flow_of(decoded), decoded->length, sets_stack(decoded),
                                    is_64_bit ? target : (uint32_t)target};
}

struct x86_instruction x86_decode(const struct x86_decoder *decoder, struct bytes code, uint64_t address,
                                  bool is_64_bit)
{
    ZydisDecodedInstruction decoded;
    if (ZYAN_FAILED(decoder->decode(&decoder->modes[is_64_bit], NULL, code.data, code.size, &decoded)))
        return (struct x86_instruction){.flow = X86_INVALID};
    return describe(&decoded, address, is_64_bit);
}

// Returns the DWARF number of a 64-bit general register, or X86_NO_REGISTER.
static uint8_t number_of(ZydisRegister name)
{
    return name >= ZYDIS_REGISTER_RAX && name <= ZYDIS_REGISTER_R15
               ? x86_dwarf_number((enum x86_register)(name - ZYDIS_REGISTER_RAX))
               : X86_NO_REGISTER;
}

static uint8_t register_of(const ZydisDecodedOperand *operand)
{
    return operand->type == ZYDIS_OPERAND_TYPE_REGISTER ? number_of(operand->reg.value) : X86_NO_REGISTER;
}

// Returns the register of a memory operand that has only a base and a displacement.
static uint8_t base_of(const ZydisDecodedOperand *operand)
{
    bool is_plain = operand->type == ZYDIS_OPERAND_TYPE_MEMORY && operand->mem.index == ZYDIS_REGISTER_NONE &&
                    operand->mem.segment != ZYDIS_REGISTER_FS && operand->mem.segment != ZYDIS_REGISTER_GS;
    return is_plain ? number_of(operand->mem.base) : X86_NO_REGISTER;
}

static bool follows_pointer(const ZydisDecodedInstruction *decoded, const ZydisDecodedOperand *operand)
{
    if (operand->type != ZYDIS_OPERAND_TYPE_MEMORY || operand->mem.type == ZYDIS_MEMOP_TYPE_AGEN ||
        decoded->mnemonic == ZYDIS_MNEMONIC_NOP)
        return false;
    ZydisRegister base = operand->mem.base;
    return operand->mem.index != ZYDIS_REGISTER_NONE ||
           (base != ZYDIS_REGISTER_NONE && base != ZYDIS_REGISTER_RSP && base != ZYDIS_REGISTER_RIP);
}

static bool has_jump_opcode(const ZydisDecodedInstruction *decoded)
{
    uint8_t opcode = decoded->opcode;
    return decoded->encoding != ZYDIS_INSTRUCTION_ENCODING_LEGACY &&
           (opcode >> 4 == 7 || opcode == 0x90 || opcode == 0xe8 || opcode == 0xe9 || opcode == 0xeb);
}

static struct x86_effect find_move(ZydisMnemonic mnemonic, const ZydisDecodedOperand *first,
                                   const ZydisDecodedOperand *second)
{
    uint8_t target = register_of(first), stack = number_of(ZYDIS_REGISTER_RSP), frame = number_of(ZYDIS_REGISTER_RBP);
    bool has_target = target != X86_NO_REGISTER, is_move = mnemonic == ZYDIS_MNEMONIC_MOV;
    if (mnemonic == ZYDIS_MNEMONIC_PUSH || mnemonic == ZYDIS_MNEMONIC_PUSHFQ)
        return (struct x86_effect){X86_PUSH, X86_NO_REGISTER,
                                   mnemonic == ZYDIS_MNEMONIC_PUSH ? target : X86_NO_REGISTER, .offset = 0};
    if (mnemonic == ZYDIS_MNEMONIC_POP || mnemonic == ZYDIS_MNEMONIC_POPFQ)
        return (struct x86_effect){X86_POP, mnemonic == ZYDIS_MNEMONIC_POP ? target : X86_NO_REGISTER, stack,
                                   .offset = 0};
    if (mnemonic == ZYDIS_MNEMONIC_JMP)
        return (struct x86_effect){X86_OTHER, X86_NO_REGISTER, target, .offset = 0};
    if (mnemonic == ZYDIS_MNEMONIC_LEAVE)
        return (struct x86_effect){X86_POP, frame, frame, .offset = 0};
    if (has_target && (is_move || mnemonic == ZYDIS_MNEMONIC_LEA) && base_of(second) != X86_NO_REGISTER)
        return (struct x86_effect){is_move ? X86_LOAD : X86_COPY, target, base_of(second),
                                   .offset = second->mem.disp.value};
    if (has_target && is_move && register_of(second) != X86_NO_REGISTER)
        return (struct x86_effect){X86_COPY, target, register_of(second), .offset = 0};
    if (is_move && base_of(first) != X86_NO_REGISTER)
        return (struct x86_effect){X86_STORE, base_of(first), register_of(second), .offset = first->mem.disp.value};
    if (has_target && (mnemonic == ZYDIS_MNEMONIC_ADD || mnemonic == ZYDIS_MNEMONIC_SUB) &&
        second->type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
        return (struct x86_effect){X86_COPY, target, target,
                                   .offset =
                                       mnemonic == ZYDIS_MNEMONIC_ADD ? second->imm.value.s : -second->imm.value.s};
    return (struct x86_effect){X86_OTHER, X86_NO_REGISTER, X86_NO_REGISTER, .offset = 0};
}

struct x86_instruction x86_decode_effect(const struct x86_decoder *decoder, struct bytes code, uint64_t address,
                                         struct x86_effect *effect)
{
    ZydisDecodedInstruction decoded;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    *effect = (struct x86_effect){.target = X86_NO_REGISTER, .source = X86_NO_REGISTER};
    if (ZYAN_FAILED(decoder->decode_operands(&decoder->full, code.data, code.size, &decoded, operands)))
        return (struct x86_instruction){.flow = X86_INVALID};
    *effect = find_move(decoded.mnemonic, &operands[0], &operands[1]);
    for (const ZydisDecodedOperand *operand = operands; operand < operands + decoded.operand_count; operand++) {
        effect->follows_pointer |= follows_pointer(&decoded, operand);
        if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY && operand->mem.base == ZYDIS_REGISTER_RIP)
            effect->fixed_address = address + decoded.length + (uint64_t)operand->mem.disp.value;
        else if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY && operand->mem.base == ZYDIS_REGISTER_NONE)
            effect->fixed_address = (uint64_t)operand->mem.disp.value;
        if (effect->kind != X86_OTHER || operand->type != ZYDIS_OPERAND_TYPE_REGISTER ||
            !(operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE))
            continue;
        uint8_t number = number_of(decoder->whole_register(ZYDIS_MACHINE_MODE_LONG_64, operand->reg.value));
        effect->clobbers = (uint16_t)(effect->clobbers | (number == X86_NO_REGISTER ? 0 : 1U << number));
    }
    effect->jumps_through_got = decoded.mnemonic == ZYDIS_MNEMONIC_JMP &&
                                operands[0].type == ZYDIS_OPERAND_TYPE_MEMORY &&
                                operands[0].mem.base == ZYDIS_REGISTER_RIP;
    effect->takes_address = decoded.mnemonic == ZYDIS_MNEMONIC_LEA && operands[1].mem.base == ZYDIS_REGISTER_RIP &&
                            register_of(&operands[0]) != X86_NO_REGISTER;
    effect->has_jump_opcode = has_jump_opcode(&decoded);
    effect->traps = decoded.mnemonic == ZYDIS_MNEMONIC_HLT || decoded.mnemonic == ZYDIS_MNEMONIC_UD2 ||
                    decoded.mnemonic == ZYDIS_MNEMONIC_INT3;
    return describe(&decoded, address, true);
}
