// Reads an ELF file of any class and byte order. Any thread may use an open file. Damage does not make a call fail: the
// call returns what can be read, and sets `damage`. Returned bytes and strings last until elf_close().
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
    char *path;     // for people to read
    uint64_t start; // where it begins in the file, which is not 0 in an archive. All offsets here count from the file's
                    // start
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

// Takes ownership of the file and copies `path`. If the file is not ELF, closes it and returns NULL.
struct elf *elf_open(struct file file, const char *path);

// Reads only the headers and the build id of an ELF file that starts at an offset, or returns NULL. Close the result.
struct elf *elf_peek(struct bytes bytes, uint64_t start);

// Whether a segment of code lies in the part of the file from `first` up to `end`.
bool elf_has_code_between(const struct elf *elf, uint64_t first, uint64_t end);

// Returns where an ELF file starts that is stored whole within this file and has code between those offsets; or 0.
uint64_t elf_find_embedded(struct bytes bytes, uint64_t first, uint64_t end);

// Like elf_open(), for an ELF file that starts at an offset.
struct elf *elf_open_at(struct file file, uint64_t start, const char *path);

// Accepts NULL.
void elf_close(struct elf *elf);

// Returns NULL if `elf` is NULL, or if the section is absent or has no contents. `.debug_x` also finds `.zdebug_x`.
struct elf_section *elf_section(const struct elf *elf, const char *name);

// Returns the executable section that holds the address, or NULL.
const struct elf_section *elf_code_section_at(const struct elf *elf, uint64_t address);

// Returns the first segment of this type, or NULL.
const struct elf_segment *elf_segment(const struct elf *elf, uint32_t type);

// Returns the contents, decompressed and relocated. They are empty if the section is NULL or damaged.
struct bytes elf_section_data(struct elf *elf, struct elf_section *section);

static inline struct bytes elf_named_data(struct elf *elf, const char *name)
{
    return elf_section_data(elf, elf_section(elf, name));
}

// Returns the bytes that are loaded at the address, up to the end of their segment, or none.
struct bytes elf_bytes_at(const struct elf *elf, uint64_t address);

// Returns the first table of this type, SHT_SYMTAB or SHT_DYNSYM. Its count is 0 if there is none.
struct elf_symbol_table elf_symbols(struct elf *elf, uint32_t type);
struct elf_symbol elf_symbol_at(const struct elf_symbol_table *table, size_t index);

// Returns the address of a defined symbol, or 0. It searches the whole table.
uint64_t elf_symbol_address(struct elf *elf, uint32_t table_type, const char *name);

// Reads one entry of an SHT_RELA section, or on i386 of an SHT_REL one. Returns false at the end.
bool elf_read_relocation(const struct elf *elf, struct cursor *entries, struct elf_relocation *relocation);

// Sets `damage` to a static string. Of several, the first in alphabetical order stays, so that the outcome does not
// depend on the order of threads.
void elf_note_damage(struct elf *elf, const char *damage);

static inline uint64_t elf_read_word(const struct elf *elf, struct cursor *cursor)
{
    return elf->is_64 ? read_u64(cursor) : read_u32(cursor);
}
