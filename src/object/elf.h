// An ELF file of any class and byte order. After elf_open() it may be read from any thread.
#pragma once

#include "base/file.h"
#include "base/parallel.h"
#include "object/build_id.h"

#include <elf.h>

struct elf_segment {
    uint32_t type, flags;
    uint64_t offset, address, file_size, memory_size;
};

struct elf_section {
    const char *name;
    uint32_t type, link, info;
    uint64_t flags, address, offset, size, alignment, entry_size;
    // Filled on first use, for a section that is compressed or has relocations.
    struct once prepared;
    struct bytes copy;
};

// Where the program headers or the section headers lie in the file.
struct elf_header_table {
    uint64_t offset, count;
    uint16_t entry_size;
};

struct elf {
    struct file file;
    char *path; // for people to read
    bool is_64, swap;
    uint16_t type, machine;
    uint64_t entry;
    uint64_t code_start; // no code lies below; linkers point the debug info of discarded code there
    struct build_id build_id;
    struct elf_segment *segments;
    struct elf_section *sections;
    size_t segment_count, section_count;
    struct elf_header_table segment_table, section_table;
    _Atomic(const char *) damage; // what was found wrong, or NULL
};

struct elf_symbol {
    uint32_t name; // an offset in the table's strings
    uint8_t type, binding;
    uint16_t section;
    uint64_t address, size;
};

struct elf_symbol_table {
    const struct elf *elf;
    struct bytes entries, strings;
    size_t count;
};

struct elf_relocation {
    uint64_t address, addend;
    uint32_t type, symbol;
};

// A kernel module's code is given the addresses that the kernel's loader would give it, from here on.
enum { RELOCATABLE_BASE = 0x100000 };

// Takes the file over, also when it returns NULL because that is not ELF.
struct elf *elf_open(struct file file, const char *path);
void elf_close(struct elf *elf);

// NULL if it is absent or has no contents in this file. `.debug_x` finds `.zdebug_x` too.
struct elf_section *elf_section(const struct elf *elf, const char *name);

// The section of code that holds the address, or NULL.
const struct elf_section *elf_code_section_at(const struct elf *elf, uint64_t address);

const struct elf_segment *elf_segment(const struct elf *elf, uint32_t type);

// Decompressed and relocated. Empty if the section is NULL or damaged.
struct bytes elf_section_data(struct elf *elf, struct elf_section *section);

static inline struct bytes elf_named_data(struct elf *elf, const char *name)
{
    return elf_section_data(elf, elf_section(elf, name));
}

// What is loaded at the address, to the end of its segment.
struct bytes elf_bytes_at(const struct elf *elf, uint64_t address);

// The first table of this type: SHT_SYMTAB or SHT_DYNSYM. Its count is 0 if there is none.
struct elf_symbol_table elf_symbols(struct elf *elf, uint32_t type);
struct elf_symbol elf_symbol_at(const struct elf_symbol_table *table, size_t index);

// The address of a defined symbol, or 0.
uint64_t elf_symbol_address(struct elf *elf, uint32_t table_type, const char *name);

// Reads one entry of an SHT_RELA section.
bool elf_read_relocation(const struct elf *elf, struct cursor *entries, struct elf_relocation *relocation);

// Keeps the same complaint whichever thread comes first.
void elf_note_damage(struct elf *elf, const char *damage);

static inline uint64_t elf_read_word(const struct elf *elf, struct cursor *cursor)
{
    return elf->is_64 ? read_u64(cursor) : read_u32(cursor);
}
