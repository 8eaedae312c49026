// Zydis writes the operands in AT&T's syntax, but many mnemonics as Intel does. Those are spelled as GNU as has them.
#include "object/disassembler.h"

#include "object/x86_decoder.h"

#include <Zydis/Zydis.h>
#include <inttypes.h>

struct x86_disassembler {
    struct disassembler base;
    ZydisDecoder decoder;
    ZydisFormatter formatter;
    __typeof__(ZydisDecoderDecodeFull) *decode;
    __typeof__(ZydisFormatterFormatOperand) *format_operand;
    __typeof__(ZydisMnemonicGetString) *mnemonic_name;
};

struct decoded {
    ZydisDecodedInstruction instruction;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
};

struct spelling {
    const char *intel, *gnu;
};

static const char *respell(const char *name, const struct spelling *spellings, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (equal_strings(name, spellings[i].intel))
            return spellings[i].gnu;
    return name;
}

static const char *size_suffix(unsigned bits)
{
    return bits == 8 ? "b" : bits == 16 ? "w" : bits == 32 ? "l" : bits == 64 ? "q" : "";
}

// Returns the size of an operand in memory that no register implies, or 0.
static unsigned unstated_size(const struct decoded *decoded)
{
    ZydisInstructionCategory category = decoded->instruction.meta.category;
    const ZydisDecodedOperand *operands = decoded->operands;
    ZydisMnemonic mnemonic = decoded->instruction.mnemonic;
    if (mnemonic == ZYDIS_MNEMONIC_CVTSI2SD || mnemonic == ZYDIS_MNEMONIC_CVTSI2SS ||
        mnemonic == ZYDIS_MNEMONIC_VCVTSI2SD || mnemonic == ZYDIS_MNEMONIC_VCVTSI2SS) {
        const ZydisDecodedOperand *source = &operands[decoded->instruction.operand_count_visible - 1];
        return source->type == ZYDIS_OPERAND_TYPE_MEMORY ? source->size : 0;
    }
    bool counts_in_cl = category == ZYDIS_CATEGORY_SHIFT || category == ZYDIS_CATEGORY_ROTATE;
    bool is_integer = counts_in_cl || category == ZYDIS_CATEGORY_BINARY || category == ZYDIS_CATEGORY_LOGICAL ||
                      category == ZYDIS_CATEGORY_DATAXFER || category == ZYDIS_CATEGORY_BITBYTE ||
                      category == ZYDIS_CATEGORY_WIDENOP;
    bool has_register = decoded->instruction.operand_count_visible > 1 && !counts_in_cl &&
                        category != ZYDIS_CATEGORY_WIDENOP && operands[1].type == ZYDIS_OPERAND_TYPE_REGISTER;
    return is_integer && !has_register && operands[0].type == ZYDIS_OPERAND_TYPE_MEMORY ? operands[0].size : 0;
}

static const char *x87_suffix(const struct decoded *decoded)
{
    const ZydisDecodedOperand *operand = decoded->operands;
    if (!decoded->instruction.operand_count_visible || operand->type != ZYDIS_OPERAND_TYPE_MEMORY)
        return "";
    if (operand->element_type == ZYDIS_ELEMENT_TYPE_INT)
        return operand->size == 16 ? "s" : operand->size == 32 ? "l" : "ll";
    return operand->size == 32 ? "s" : operand->size == 64 ? "l" : operand->size == 80 ? "t" : "";
}

// Where the result goes to a register other than the top of the stack, AT&T's names are the reverse of Intel's.
static const char *x87_name(const char *name, const ZydisDecodedInstruction *instruction)
{
    static const struct spelling reversed[] = {{"fsub", "fsubr"},   {"fsubr", "fsub"},  {"fsubp", "fsubrp"},
                                               {"fsubrp", "fsubp"}, {"fdiv", "fdivr"},  {"fdivr", "fdiv"},
                                               {"fdivp", "fdivrp"}, {"fdivrp", "fdivp"}};
    bool is_reversed = instruction->raw.modrm.mod == 3 && (instruction->opcode == 0xdc || instruction->opcode == 0xde);
    return is_reversed ? respell(name, reversed, COUNT_OF(reversed)) : name;
}

static void add_mnemonic(text_buffer *text, const char *name, const struct decoded *decoded)
{
    static const struct spelling words[] = {{"cbw", "cbtw"}, {"cwde", "cwtl"}, {"cdqe", "cltq"},
                                            {"cwd", "cwtd"}, {"cdq", "cltd"},  {"cqo", "cqto"}},
                                 conditions[] = {{"z", "e"},   {"nz", "ne"}, {"nb", "ae"},
                                                 {"nbe", "a"}, {"nl", "ge"}, {"nle", "g"}};
    const ZydisDecodedInstruction *instruction = &decoded->instruction;
    const ZydisDecodedOperand *operands = decoded->operands;
    int stem = *name == 'j' ? 1 : starts_with(name, "set") ? 3 : starts_with(name, "cmov") ? 4 : 0;
    if (stem)
        text_format(text, "%.*s%s", stem, name, respell(name + stem, conditions, COUNT_OF(conditions)));
    else if (starts_with(name, "movsx") || equal_strings(name, "movzx"))
        text_format(text, "%.4s%s%s", name, size_suffix(operands[1].size), size_suffix(operands[0].size));
    else if (instruction->mnemonic == ZYDIS_MNEMONIC_MOV && instruction->raw.imm[0].size == 64)
        text_add(text, "movabs");
    else if (instruction->meta.category == ZYDIS_CATEGORY_X87_ALU)
        text_format(text, "%s%s", x87_name(name, instruction), x87_suffix(decoded));
    else if (instruction->meta.category == ZYDIS_CATEGORY_STRINGOP)
        text_format(text, "%.4s%s", name, size_suffix(operands[0].size));
    else
        text_format(text, "%s%s", respell(name, words, COUNT_OF(words)), size_suffix(unstated_size(decoded)));
}

static void add_prefixes(text_buffer *text, ZydisInstructionAttributes attributes)
{
    static const struct {
        ZydisInstructionAttributes attribute;
        const char *name;
    } prefixes[] = {{ZYDIS_ATTRIB_HAS_LOCK, "lock "}, {ZYDIS_ATTRIB_HAS_REP, "rep "},
                    {ZYDIS_ATTRIB_HAS_REPE, "repz "}, {ZYDIS_ATTRIB_HAS_REPNE, "repnz "},
                    {ZYDIS_ATTRIB_HAS_BND, "bnd "},   {ZYDIS_ATTRIB_HAS_NOTRACK, "notrack "}};
    for (size_t i = 0; i < COUNT_OF(prefixes); i++)
        if (attributes & prefixes[i].attribute)
            text_add(text, prefixes[i].name);
}

static void add_operand(const struct x86_disassembler *self, text_buffer *text, const struct decoded *decoded,
                        const ZydisDecodedOperand *operand)
{
    ZydisRegister named = operand->type == ZYDIS_OPERAND_TYPE_REGISTER ? operand->reg.value : ZYDIS_REGISTER_NONE;
    if (named >= ZYDIS_REGISTER_ST0 && named <= ZYDIS_REGISTER_ST7) {
        text_format(text, operand->encoding == ZYDIS_OPERAND_ENCODING_MODRM_RM ? "%%st(%d)" : "%%st",
                    (int)(named - ZYDIS_REGISTER_ST0));
        return;
    }
    char buffer[128] = "";
    self->format_operand(&self->formatter, &decoded->instruction, operand, buffer, sizeof buffer,
                         ZYDIS_RUNTIME_ADDRESS_NONE, NULL);
    for (const char *next = buffer; *next; next++)
        if (*next != ' ' && *next != '*')
            text_append(text, next, 1);
}

static void add_mask(text_buffer *text, const ZydisDecodedInstruction *instruction)
{
    if (instruction->encoding == ZYDIS_INSTRUCTION_ENCODING_EVEX && instruction->raw.evex.aaa)
        text_format(text, "{%%k%u}%s", instruction->raw.evex.aaa, instruction->raw.evex.z ? "{z}" : "");
}

static void add_broadcast(text_buffer *text, const ZydisDecodedInstruction *instruction,
                          const ZydisDecodedOperand *operand)
{
    if (instruction->encoding == ZYDIS_INSTRUCTION_ENCODING_EVEX && instruction->raw.evex.b &&
        operand->type == ZYDIS_OPERAND_TYPE_MEMORY && operand->size)
        text_format(text, "{1to%u}", (unsigned)(instruction->avx.vector_length / operand->size));
}

// The destination comes last, and an EVEX mask after it.
static void add_operands(const struct x86_disassembler *self, text_buffer *text, const struct decoded *decoded)
{
    const ZydisDecodedInstruction *instruction = &decoded->instruction;
    bool is_nop = instruction->meta.category == ZYDIS_CATEGORY_WIDENOP;
    for (size_t i = is_nop ? 1 : instruction->operand_count_visible; i-- > 0;) {
        if (decoded->operands[i].encoding == ZYDIS_OPERAND_ENCODING_MASK)
            continue;
        add_operand(self, text, decoded, &decoded->operands[i]);
        add_broadcast(text, instruction, &decoded->operands[i]);
        text_add(text, i ? "," : "");
    }
    add_mask(text, instruction);
}

static struct disassembled classify(const struct decoded *decoded, uint64_t address)
{
    const ZydisDecodedInstruction *instruction = &decoded->instruction;
    ZydisInstructionCategory category = instruction->meta.category;
    bool traps = instruction->mnemonic == ZYDIS_MNEMONIC_UD2 || instruction->mnemonic == ZYDIS_MNEMONIC_INT3;
    struct disassembled result = {
        .length = instruction->length,
        .is_call = category == ZYDIS_CATEGORY_CALL,
        .is_jump = category == ZYDIS_CATEGORY_COND_BR || instruction->mnemonic == ZYDIS_MNEMONIC_JMP,
        .goes_on = instruction->mnemonic != ZYDIS_MNEMONIC_JMP && category != ZYDIS_CATEGORY_RET && !traps,
        .is_padding = instruction->mnemonic == ZYDIS_MNEMONIC_NOP || instruction->mnemonic == ZYDIS_MNEMONIC_INT3,
    };
    uint64_t next = address + instruction->length;
    if (instruction->raw.imm[0].is_relative)
        result.target = next + instruction->raw.imm[0].value.u;
    for (const ZydisDecodedOperand *operand = decoded->operands;
         operand < decoded->operands + instruction->operand_count_visible; operand++)
        if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY && operand->mem.base == ZYDIS_REGISTER_RIP)
            result.referenced = next + (uint64_t)operand->mem.disp.value;
    return result;
}

static struct disassembled read_instruction(struct disassembler *base, struct bytes code, uint64_t address,
                                            text_buffer *text)
{
    enum { MNEMONIC_WIDTH = 6 };
    const struct x86_disassembler *self = (struct x86_disassembler *)base;
    struct decoded decoded;
    if (ZYAN_FAILED(self->decode(&self->decoder, code.data, code.size, &decoded.instruction, decoded.operands))) {
        text_format(text, ".byte  0x%x", *code.data);
        return (struct disassembled){.length = 1};
    }
    struct disassembled result = classify(&decoded, address);
    size_t start = text->count;
    add_prefixes(text, decoded.instruction.attributes);
    add_mnemonic(text, self->mnemonic_name(decoded.instruction.mnemonic), &decoded);
    if (!decoded.instruction.operand_count_visible)
        return result;
    text_format(text, "%*s ", (int)(MNEMONIC_WIDTH - MIN(text->count - start, MNEMONIC_WIDTH)), "");
    if (decoded.instruction.raw.imm[0].is_relative) {
        text_format(text, "%" PRIx64, result.target);
        return result;
    }
    text_add(text, result.is_call || result.is_jump ? "*" : "");
    add_operands(self, text, &decoded);
    return result;
}

static void close_disassembler(struct disassembler *self)
{
    free(self);
}

struct disassembler *x86_disassembler_open(bool is_64_bit, struct error *error)
{
    static const struct {
        ZydisFormatterProperty name;
        ZyanUPointer value;
    } properties[] = {
        {ZYDIS_FORMATTER_PROP_HEX_UPPERCASE, ZYAN_FALSE},
        {ZYDIS_FORMATTER_PROP_FORCE_SCALE_ONE, ZYAN_TRUE},
        {ZYDIS_FORMATTER_PROP_ADDR_PADDING_ABSOLUTE, ZYDIS_PADDING_DISABLED},
        {ZYDIS_FORMATTER_PROP_DISP_PADDING, ZYDIS_PADDING_DISABLED},
        {ZYDIS_FORMATTER_PROP_IMM_PADDING, ZYDIS_PADDING_DISABLED},
        {ZYDIS_FORMATTER_PROP_IMM_SIGNEDNESS, ZYDIS_SIGNEDNESS_UNSIGNED},
    };
    struct x86_disassembler *self = allocate(1, sizeof *self);
    __typeof__(ZydisDecoderInit) *init_decoder;
    __typeof__(ZydisFormatterInit) *init_formatter;
    __typeof__(ZydisFormatterSetProperty) *set_property;
    const struct library_function functions[] = {
        {"ZydisDecoderInit", &init_decoder},
        {"ZydisFormatterInit", &init_formatter},
        {"ZydisFormatterSetProperty", &set_property},
        {"ZydisDecoderDecodeFull", &self->decode},
        {"ZydisFormatterFormatOperand", &self->format_operand},
        {"ZydisMnemonicGetString", &self->mnemonic_name},
    };
    if (!load_zydis(functions, COUNT_OF(functions), "showing x86 instructions", error)) {
        free(self);
        return NULL;
    }
    init_decoder(&self->decoder, is_64_bit ? ZYDIS_MACHINE_MODE_LONG_64 : ZYDIS_MACHINE_MODE_LONG_COMPAT_32,
                 is_64_bit ? ZYDIS_STACK_WIDTH_64 : ZYDIS_STACK_WIDTH_32);
    init_formatter(&self->formatter, ZYDIS_FORMATTER_STYLE_ATT);
    for (size_t i = 0; i < COUNT_OF(properties); i++)
        set_property(&self->formatter, properties[i].name, properties[i].value);
    self->base = (struct disassembler){read_instruction, close_disassembler};
    return &self->base;
}
