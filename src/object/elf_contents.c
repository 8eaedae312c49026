// Implements elf_section_data(), which copies the sections that must be decompressed or relocated before use.
#include "object/elf.h"

#include "base/decompress.h"
#include "base/text.h"

// No real debug info shrinks to a thousandth, so a section that claims more is not given the memory.
enum { MAX_COMPRESSION_RATIO = 1032, COMPRESSION_TYPE_ZSTD = 2 };

static struct bytes decompress_section(struct elf *elf, const struct elf_section *section, struct bytes stored)
{
    struct cursor header = cursor_over(stored, elf->swap);
    uint32_t type = ELFCOMPRESS_ZLIB;
    uint64_t size;
    if (section->flags & SHF_COMPRESSED) {
        type = read_u32(&header);
        cursor_skip(&header, elf->is_64 ? 4 : 0);
        size = elf_read_word(elf, &header);
        elf_read_word(elf, &header); // alignment
    } else {
        header.swap = !HOST_IS_BIG_ENDIAN;
        cursor_skip(&header, strlen("ZLIB"));
        size = read_u64(&header);
    }
    struct bytes packed = read_bytes(&header, cursor_left(&header));
    if ((type == ELFCOMPRESS_ZLIB || type == COMPRESSION_TYPE_ZSTD) && size / MAX_COMPRESSION_RATIO <= packed.size) {
        uint8_t *data = allocate_large(size);
        if (decompress_exactly(type == ELFCOMPRESS_ZLIB ? COMPRESSION_ZLIB : COMPRESSION_ZSTD, packed, data, size)) {
            file_release(&elf->file, stored);
            return (struct bytes){data, size};
        }
        free(data);
    }
    elf_note_damage(elf, "a compressed section is damaged");
    return (struct bytes){0};
}

// Debug info needs only absolute relocations.
static size_t relocation_size(uint16_t machine, uint32_t type)
{
    if (machine == EM_X86_64)
        return type == R_X86_64_64 ? 8 : type == R_X86_64_32 || type == R_X86_64_32S ? 4 : 0;
    if (machine == EM_AARCH64)
        return type == R_AARCH64_ABS64 ? 8 : type == R_AARCH64_ABS32 ? 4 : 0;
    return 0;
}

static void relocate(struct elf *elf, const struct elf_section *relocations, uint8_t *data, size_t size)
{
    struct elf_symbol_table symbols = elf_symbols(elf, SHT_SYMTAB);
    struct cursor entries =
        cursor_over(bytes_slice(elf->file.bytes, relocations->offset, relocations->size), elf->swap);
    bool big_endian = elf->swap != HOST_IS_BIG_ENDIAN;
    for (struct elf_relocation relocation; elf_read_relocation(elf, &entries, &relocation);) {
        size_t width = relocation_size(elf->machine, relocation.type);
        if (relocation.address > size || width > size - relocation.address)
            continue;
        uint64_t value = elf_symbol_at(&symbols, relocation.symbol).address + relocation.addend;
        for (size_t i = 0; i < width; i++)
            data[relocation.address + (big_endian ? width - 1 - i : i)] = (uint8_t)(value >> 8 * i);
    }
}

static const struct elf_section *relocations_of(const struct elf *elf, const struct elf_section *section)
{
    for (size_t i = 0; elf->type == ET_REL && i < elf->section_count; i++)
        if (elf->sections[i].type == SHT_RELA && elf->sections[i].info == section - elf->sections)
            return &elf->sections[i];
    return NULL;
}

struct bytes elf_section_data(struct elf *elf, struct elf_section *section)
{
    if (!section)
        return (struct bytes){0};
    struct bytes stored = bytes_slice(elf->file.bytes, section->offset, section->size);
    if (stored.size != section->size)
        elf_note_damage(elf, "a section lies past the end of the file");
    bool compressed = section->flags & SHF_COMPRESSED || starts_with(section->name, ".zdebug");
    const struct elf_section *relocations = relocations_of(elf, section);
    if (!stored.size || (!compressed && !relocations))
        return stored;
    if (once_begin(&section->prepared)) {
        section->copy = compressed
                            ? decompress_section(elf, section, stored)
                            : (struct bytes){memcpy(allocate(stored.size, 1), stored.data, stored.size), stored.size};
        if (relocations && section->copy.data)
            relocate(elf, relocations, (uint8_t *)section->copy.data, section->copy.size);
        once_end(&section->prepared);
    }
    return section->copy;
}
