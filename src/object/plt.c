#include "object/plt.h"

#include "base/sort.h"
#include "base/text.h"

const struct elf_section *plt_section_at(const struct elf *elf, uint64_t address)
{
    const struct elf_section *section = elf ? elf_code_section_at(elf, address) : NULL;
    return section && (starts_with(section->name, ".plt") || equal_strings(section->name, ".iplt")) ? section : NULL;
}

static void load_slots(struct plt_targets *targets, struct elf *elf)
{
    static const char *const names[] = {".rela.plt", ".rela.dyn", ".rela.iplt", ".rel.plt", ".rel.dyn"};
    uint32_t indirect = elf->machine == EM_X86_64 ? R_X86_64_IRELATIVE
                        : elf->machine == EM_386  ? R_386_IRELATIVE
                                                  : R_AARCH64_IRELATIVE;
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        struct cursor entries = cursor_over(elf_named_data(elf, names[i]), elf->swap);
        for (struct elf_relocation relocation; elf_read_relocation(elf, &entries, &relocation);)
            if (relocation.symbol || relocation.type == indirect)
                vector_push(&targets->slots, relocation);
    }
    vector_sort_by_number(&targets->slots);
    targets->loaded = true;
}

uint64_t plt_x86_stub_size(const struct elf *elf, const struct elf_section *section)
{
    struct bytes first = elf_bytes_at(elf, section->address);
    return (bytes_start_with(first, "\xff\x25") || bytes_start_with(first, "\xff\xa3")) && first.size > 6 &&
                   first.data[6] == 0x66
               ? 8
               : 16;
}

// A stub jumps through its slot, or with IBT's split tables pushes the number of its relocation.
static uint64_t x86_64_slot(struct elf *elf, const struct elf_section *section, uint64_t address)
{
    uint64_t size = plt_x86_stub_size(elf, section), start = address - (address - section->address) % size;
    struct bytes stub = bytes_slice(elf_bytes_at(elf, start), 0, size);
    struct cursor code = cursor_at(stub, bytes_start_with(stub, "\xf3\x0f\x1e\xfa") ? 4 : 0, elf->swap); // endbr64
    uint8_t opcode = read_u8(&code);
    if (opcode == 0x68) {
        struct cursor entry =
            cursor_at(elf_named_data(elf, ".rela.plt"), read_u32(&code) * sizeof(Elf64_Rela), elf->swap);
        return read_u64(&entry);
    }
    if (opcode == 0x41 && cursor_skip(&code, 5)) // mold: mov $index, %r11d
        opcode = read_u8(&code);
    if (opcode == 0xf2) // bnd
        opcode = read_u8(&code);
    if (opcode != 0xff || read_u8(&code) != 0x25)
        return 0;
    int64_t displacement = (int32_t)read_u32(&code);
    return start + (size - cursor_left(&code)) + (uint64_t)displacement;
}

// A stub jumps through an absolute address, or in position-independent code through one that counts from the table in
// ebx.
static uint64_t i386_slot(struct elf *elf, const struct elf_section *section, uint64_t address)
{
    uint64_t size = plt_x86_stub_size(elf, section), start = address - (address - section->address) % size;
    struct bytes stub = bytes_slice(elf_bytes_at(elf, start), 0, size);
    struct cursor code = cursor_at(stub, bytes_start_with(stub, "\xf3\x0f\x1e\xfb") ? 4 : 0, elf->swap); // endbr32
    uint8_t opcode = read_u8(&code);
    if (opcode == 0x68 || opcode == 0xb9) { // The relocation's offset is pushed, or by mold put into ecx.
        struct cursor entry = cursor_at(elf_named_data(elf, ".rel.plt"), read_u32(&code), elf->swap);
        return read_u32(&entry);
    }
    uint8_t form = read_u8(&code);
    const struct elf_section *table = elf_section(elf, elf_section(elf, ".got.plt") ? ".got.plt" : ".got");
    if (opcode != 0xff || (form != 0x25 && (form != 0xa3 || !table)))
        return 0;
    return (uint32_t)(read_u32(&code) + (form == 0xa3 ? table->address : 0));
}

// A stub is `adrp x16, page; ldr x17, [x16, offset]; …; br x17`, perhaps after a `bti`.
static uint64_t aarch64_slot(const struct elf *elf, uint64_t address)
{
    const uint32_t bti = 0xd503245f;
    address &= ~UINT64_C(3);
    for (unsigned back = 0; back < 6; back++, address -= 4) {
        struct cursor code = cursor_over(elf_bytes_at(elf, address), HOST_IS_BIG_ENDIAN);
        uint32_t adrp = read_u32(&code);
        uint64_t adrp_address = adrp == bti ? address + 4 : address;
        adrp = adrp == bti ? read_u32(&code) : adrp;
        uint32_t ldr = read_u32(&code);
        if ((adrp & 0x9f00001f) != 0x90000010 || (ldr & 0xffc003ff) != 0xf9400211)
            continue;
        uint64_t pages = (adrp >> 5 & 0x7ffff) << 2 | (adrp >> 29 & 3), sign = UINT64_C(1) << 20;
        return (adrp_address & ~UINT64_C(0xfff)) + (((pages ^ sign) - sign) << 12) + (ldr >> 10 & 0xfff) * UINT64_C(8);
    }
    return 0;
}

static struct plt_target relocated_target(struct plt_targets *targets, struct elf *elf, uint64_t slot)
{
    if (!targets->loaded)
        load_slots(targets, elf);
    size_t index = count_below(targets->slots.items, targets->slots.count, sizeof *targets->slots.items, slot);
    if (index == targets->slots.count || targets->slots.items[index].address != slot)
        return (struct plt_target){0};
    struct elf_relocation relocation = targets->slots.items[index];
    struct cursor content = cursor_over(elf_bytes_at(elf, slot), elf->swap); // i386 keeps the addend in the slot.
    if (!relocation.symbol)
        return (struct plt_target){.resolver = elf->machine == EM_386 ? read_u32(&content) : relocation.addend};
    struct elf_symbol_table symbols = elf_symbols(elf, SHT_DYNSYM);
    return (struct plt_target){.name = string_in(symbols.strings, elf_symbol_at(&symbols, relocation.symbol).name)};
}

struct plt_target got_target_at(struct plt_targets *targets, struct elf *elf, uint64_t slot)
{
    const struct elf_section *table = elf_section(elf, ".got");
    struct plt_target target = relocated_target(targets, elf, slot);
    if (!table || slot - table->address >= table->size)
        return (struct plt_target){0}; // A pointer elsewhere is a variable, and may have changed.
    if (target.name || target.resolver)
        return target;
    // The cache leaves out relative relocations, which are legion. Linkers sort them to the front by address.
    struct bytes relocations = elf_named_data(elf, ".rela.dyn");
    for (size_t low = 0, high = relocations.size / sizeof(Elf64_Rela); low < high;) {
        size_t middle = low + (high - low) / 2;
        struct cursor entry = cursor_at(relocations, middle * sizeof(Elf64_Rela), elf->swap);
        struct elf_relocation relocation = {0};
        bool is_relative = elf_read_relocation(elf, &entry, &relocation) && relocation.type == R_X86_64_RELATIVE;
        if (is_relative && relocation.address == slot)
            return (struct plt_target){.resolver = relocation.addend};
        if (is_relative && relocation.address < slot)
            low = middle + 1;
        else
            high = middle;
    }
    struct cursor content = cursor_over(elf_bytes_at(elf, slot), elf->swap);
    return (struct plt_target){.resolver = read_u64(&content)};
}

struct plt_target plt_target_at(struct plt_targets *targets, struct elf *elf, uint64_t address)
{
    const struct elf_section *section = plt_section_at(elf, address);
    if (!section || (elf->machine != EM_X86_64 && elf->machine != EM_386 && elf->machine != EM_AARCH64))
        return (struct plt_target){0};
    uint64_t slot = elf->machine == EM_X86_64 ? x86_64_slot(elf, section, address)
                    : elf->machine == EM_386  ? i386_slot(elf, section, address)
                                              : aarch64_slot(elf, address);
    return relocated_target(targets, elf, slot);
}
