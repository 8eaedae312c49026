// Chooses the rule for an address, and makes one up where code has no CFI but its frame is known.
#include "unwind/rule.h"

#include "base/text.h"
#include "object/plt.h"

const struct unwind_rule frame_pointer_rule = {.kind = RULE_FRAME_POINTER};

bool has_signal_return_at(const struct architecture *architecture, const struct elf *code, uint64_t start)
{
    struct bytes found = bytes_slice(elf_bytes_at(code, start), 0, architecture->signal_return_size);
    return found.data && memcmp(found.data, architecture->signal_return, found.size) == 0;
}

static bool is_signal_return(const struct architecture *architecture, const struct elf *code, uint64_t address)
{
    // A handler returns to the first instruction, which makes the address one less; a sample may hit any.
    for (size_t back = 0; back < architecture->signal_return_size; back++)
        if (has_signal_return_at(architecture, code, address + 1 - back))
            return true;
    return false;
}

static const struct unwind_rule *signal_rule(const struct architecture *architecture, struct arena *arena)
{
    struct register_rule *saved = arena_allocate(arena, architecture->signal_register_count * sizeof *saved);
    for (size_t i = 0; i < architecture->signal_register_count; i++)
        saved[i] = (struct register_rule){.kind = REGISTER_RULE_AT_OFFSET,
                                          .number = architecture->signal_registers[i],
                                          .offset = (int32_t)i * architecture->word_size};
    struct unwind_rule rule = {
        .kind = RULE_CFI,
        .return_register = architecture->program_counter,
        .saved_count = (uint8_t)architecture->signal_register_count,
        .is_signal_frame = true,
        .cfa = {.kind = REGISTER_RULE_IS_OFFSET,
                .number = architecture->stack_pointer,
                .offset = (int32_t)architecture->signal_context_offset},
        .saved = saved,
    };
    return arena_copy(arena, &rule, sizeof rule);
}

// Lazy binding pushes a relocation's number in the stub, and then the library's handle in the table's head.
static size_t words_pushed_in_plt(const struct elf *code, const struct elf_section *section, uint64_t address)
{
    uint64_t offset = address - section->address, within = offset % 16;
    struct bytes stub = elf_bytes_at(code, address - within);
    if (code->machine != EM_X86_64 || !equal_strings(section->name, ".plt"))
        return 0;
    if (bytes_start_with(stub, "\xff\x35"))
        return within < 6 ? 1 : 2;
    if (bytes_start_with(stub, "\xff\x25"))
        return within >= 11;
    if (bytes_start_with(stub, "\xf3\x0f\x1e\xfa\x41\x53")) // mold's head pushes r11 after its endbr64, then the handle
        return within < 6 ? 0 : within < 12 ? 1 : 2;
    return within >= 9 && bytes_start_with(stub, "\xf3\x0f\x1e\xfa\x68");
}

// The dynamic loader's has no CFI.
static bool is_entry_code(struct binary *binary, uint64_t address)
{
    uint64_t entry = binary->code->entry;
    struct frame_description description;
    if (!entry || address - entry >= MAX_ENTRY_CODE_SIZE || binary_find_frame(binary, entry, &description))
        return false;
    // A library's entry field often just points at the start of its code.
    const char *name = base_name(binary->identity.path);
    return starts_with(name, "ld-") || elf_segment(binary->code, PT_INTERP) || !elf_segment(binary->code, PT_DYNAMIC);
}

// glibc's clone and clone3 have no CFI from their system call until the two threads have parted.
static bool is_clone_return(const struct elf *code, uint64_t address)
{
    enum { SIZE = 10, JUMP_DISTANCE = 6 };
    static const uint8_t pattern[SIZE] = "\x0f\x05\x48\x85\xc0\x7c?\x74\x01\xc3"; // syscall; test; jl; je; ret
    for (uint64_t back = 0; back < SIZE && code->machine == EM_X86_64; back++) {
        struct bytes found = bytes_slice(elf_bytes_at(code, address - back), 0, SIZE);
        if (found.data && memcmp(found.data, pattern, JUMP_DISTANCE) == 0 &&
            memcmp(found.data + JUMP_DISTANCE + 1, pattern + JUMP_DISTANCE + 1, SIZE - JUMP_DISTANCE - 1) == 0)
            return true;
    }
    return false;
}

const struct unwind_rule *rule_in_binary(const struct architecture *architecture, struct binary *binary,
                                         uint64_t address, struct arena *arena)
{
    static const struct unwind_rule entry_rule = {.kind = RULE_ENTRY}, clone_rule = {.kind = RULE_CLONE};
    struct elf *code = binary_code(binary);
    if (!code || code->machine != architecture->machine)
        return &frame_pointer_rule;
    struct frame_description description;
    bool has_cfi = binary_find_frame(binary, address, &description);
    // A handler returns to the first instruction of i386's sigreturn, so the address is one short of its CFI.
    if (!has_cfi && code->machine == EM_386 && binary_find_frame(binary, address + 1, &description) &&
        description.is_signal_frame)
        return rule_in_binary(architecture, binary, address + 1, arena);
    // AArch64's vdso has CFI for this that lacks most registers.
    bool is_described = has_cfi && architecture->machine == EM_X86_64 && !binary->go.count;
    if (!is_described && is_signal_return(architecture, code, address))
        return signal_rule(architecture, arena);
    const struct unwind_rule *go_rule = code->machine == EM_X86_64 ? go_rule_at(binary, address, arena) : NULL;
    if (go_rule)
        return go_rule;
    if (has_cfi) {
        const struct unwind_rule *rule = rule_from_description(&description, address, arena);
        if (!rule)
            elf_note_damage(code, "its call frame information is damaged");
        return rule ? rule : &frame_pointer_rule;
    }
    const struct elf_section *stubs = plt_section_at(code, address);
    if (stubs)
        return &architecture->frameless_rules[words_pushed_in_plt(code, stubs, address)];
    if (is_clone_return(code, address))
        return &clone_rule;
    return is_entry_code(binary, address) ? &entry_rule : &frame_pointer_rule;
}

const struct unwind_rule *rule_in_jit_code(const struct architecture *architecture, const char *name, uint64_t offset,
                                           uint64_t size)
{
    // Until 3.14, Python's x86-64 trampoline keeps no frame pointer: sub $8, %rsp; call *%rcx; add $8, %rsp; ret.
    // With branch tracking an endbr64 comes first.
    enum { TRAMPOLINE_SIZE = 11, ENDBR_SIZE = 4 };
    if (architecture->machine != EM_X86_64 || !starts_with(name, "py::") ||
        (size != TRAMPOLINE_SIZE && size != TRAMPOLINE_SIZE + ENDBR_SIZE))
        return &frame_pointer_rule;
    uint64_t left = size - offset;
    return &architecture->frameless_rules[left < TRAMPOLINE_SIZE && left > 1];
}

bool rule_has_frame_record(const struct architecture *architecture, const struct unwind_rule *rule)
{
    if (rule->kind != RULE_CFI || rule->cfa.kind == REGISTER_RULE_IS_EXPRESSION ||
        rule->cfa.number == architecture->frame_pointer)
        return true;
    // With a link register, the CFA stays relative to the stack pointer even in a function that has a frame record.
    for (size_t i = 0; architecture->link_register != NO_REGISTER && i < rule->saved_count; i++)
        if (rule->saved[i].number == architecture->frame_pointer)
            return true;
    return false;
}
