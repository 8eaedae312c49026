#include "record/heap/preload/redirect.h"

#include <link.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

// NOLINTBEGIN(performance-no-int-to-ptr): the dynamic linker gives addresses as numbers.

enum { MOST_WRAPPERS = 16 };

typedef struct dl_phdr_info module;
typedef int32_t unaligned_int32 __attribute__((aligned(1), may_alias));

// The program's functions, with the wrapper for each.
struct bindings {
    size_t count;
    uintptr_t theirs[MOST_WRAPPERS], ours[MOST_WRAPPERS];
};

#define for_each_segment(segment, module)                                                                              \
    for (const Elf64_Phdr *segment = (module)->dlpi_phdr; (segment) < (module)->dlpi_phdr + (module)->dlpi_phnum;      \
         (segment)++)

static const Elf64_Phdr *segment_at(const module *in, uint32_t type, uintptr_t address)
{
    for_each_segment (segment, in)
        if (segment->p_type == type && address - (in->dlpi_addr + segment->p_vaddr) < segment->p_memsz)
            return segment;
    return NULL;
}

static uint64_t dynamic_value(const module *in, int64_t tag)
{
    for_each_segment (segment, in)
        if (segment->p_type == PT_DYNAMIC)
            for (const Elf64_Dyn *entry = (void *)(in->dlpi_addr + segment->p_vaddr); entry->d_tag; entry++)
                if (entry->d_tag == tag)
                    return entry->d_un.d_val;
    return 0;
}

// glibc relocates these entries, and musl does not.
static void *dynamic_table(const module *in, int64_t tag)
{
    uintptr_t address = dynamic_value(in, tag);
    return (void *)(address && address < in->dlpi_addr ? in->dlpi_addr + address : address);
}

// Returns a function that the module exports, or NULL. dlsym() would allocate, and cannot give the symbol itself.
static Elf64_Sym *find_export(const module *in, const char *name)
{
    const struct {
        uint32_t bucket_count, first_symbol, filter_words, filter_shift;
        uint64_t filter[];
    } *table = dynamic_table(in, DT_GNU_HASH);
    if (!table || !table->bucket_count)
        return NULL;
    uint32_t hash = 5381;
    for (const char *letter = name; *letter; letter++)
        hash = hash * 33 + (uint8_t)*letter;
    const uint32_t *buckets = (const uint32_t *)(table->filter + table->filter_words);
    const uint32_t *chains = buckets + table->bucket_count;
    Elf64_Sym *symbols = dynamic_table(in, DT_SYMTAB);
    const char *names = dynamic_table(in, DT_STRTAB);
    for (uint32_t i = buckets[hash % table->bucket_count]; i; i = chains[i - table->first_symbol] & 1 ? 0 : i + 1)
        if (symbols[i].st_shndx != SHN_UNDEF && strcmp(names + symbols[i].st_name, name) == 0)
            return &symbols[i];
    return NULL;
}

static int copy_first_module(module *next, size_t size, void *found)
{
    (void)size;
    *(module *)found = (module){next->dlpi_addr, .dlpi_phdr = next->dlpi_phdr, .dlpi_phnum = next->dlpi_phnum};
    return true;
}

static int copy_own_module(module *next, size_t size, void *found)
{
    return segment_at(next, PT_LOAD, (uintptr_t)copy_own_module) && copy_first_module(next, size, found);
}

static module find_module(int (*copy)(module *next, size_t size, void *found))
{
    module found = {0};
    dl_iterate_phdr(copy, &found);
    return found;
}

void *redirect_own_malloc(void)
{
    module program = find_module(copy_first_module);
    const Elf64_Sym *symbol = find_export(&program, "malloc");
    return symbol ? (void *)(program.dlpi_addr + symbol->st_value) : NULL;
}

static bool find_bindings(const module *program, const struct wrapper *wrappers, size_t count,
                          struct bindings *bindings)
{
    module library = find_module(copy_own_module);
    bindings->count = 0;
    for (size_t i = 0; i < count && i < MOST_WRAPPERS; i++) {
        const Elf64_Sym *theirs = find_export(program, wrappers[i].name),
                        *ours = find_export(&library, wrappers[i].name);
        if (!theirs)
            continue;
        if (!ours || ELF64_ST_TYPE(theirs->st_info) != STT_FUNC)
            return false;
        bindings->theirs[bindings->count] = program->dlpi_addr + theirs->st_value;
        bindings->ours[bindings->count++] = library.dlpi_addr + ours->st_value;
    }
    return true;
}

// Returns 0 if the address is none of the program's functions.
static uintptr_t wrapper_of(const struct bindings *bindings, uintptr_t address)
{
    for (size_t i = 0; i < bindings->count; i++)
        if (bindings->theirs[i] == address)
            return bindings->ours[i];
    return 0;
}

// Whether the four bytes at `operand` may name one of the functions, or a pointer to one. The code is not decoded, so
// this errs towards yes.
static bool may_refer(const module *program, const struct bindings *bindings, const uint8_t *operand)
{
#ifdef __x86_64__
    int32_t value = *(const unaligned_int32 *)operand;
    if (!program->dlpi_addr && wrapper_of(bindings, (uintptr_t)value))
        return true;
    bool is_branch = (operand[-1] & 0xfe) == 0xe8 || (operand[-2] == 0x0f && (operand[-1] & 0xf0) == 0x80);
    bool is_relative_to_rip = (operand[-1] & 0xc7) == 0x05;
    if (!is_branch && !is_relative_to_rip)
        return false;
    uintptr_t target = (uintptr_t)operand + sizeof value + (uintptr_t)(intptr_t)value;
    const Elf64_Phdr *segment = target % sizeof target == 0 ? segment_at(program, PT_LOAD, target) : NULL;
    // The zeroed part of a segment starts with no pointers, and may have guard pages by now.
    bool may_be_pointer = is_relative_to_rip && segment && segment->p_flags & PF_R &&
                          target - (program->dlpi_addr + segment->p_vaddr) < segment->p_filesz;
    return wrapper_of(bindings, target) || (may_be_pointer && wrapper_of(bindings, *(uintptr_t *)target));
#else
    (void)program, (void)bindings, (void)operand;
    return true;
#endif
}

// The calls that the program makes itself pass through no table.
static bool may_call_directly(const module *program, const struct bindings *bindings)
{
    enum { LONGEST_OPCODE = 2 };
    for_each_segment (segment, program) {
        if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_X))
            continue;
        const uint8_t *code = (const uint8_t *)(program->dlpi_addr + segment->p_vaddr);
        for (size_t i = LONGEST_OPCODE; i + sizeof(int32_t) <= segment->p_filesz; i++)
            if (!(segment->p_flags & PF_R) || may_refer(program, bindings, code + i))
                return true;
    }
    return false;
}

// An unknown malloc may pass its calls on through dlsym(RTLD_NEXT), to a wrapper that would call it again for ever.
static bool holds_jemalloc(const module *program)
{
    static const char prefix[] = "<jemalloc>"; // of its messages
    for_each_segment (segment, program)
        if (segment->p_type == PT_LOAD && (segment->p_flags & (PF_R | PF_W)) == PF_R &&
            memmem((void *)(program->dlpi_addr + segment->p_vaddr), segment->p_filesz, prefix, strlen(prefix)))
            return true;
    return false;
}

bool redirect_is_possible(const struct wrapper *wrappers, size_t count)
{
    module program = find_module(copy_first_module);
    struct bindings bindings;
    return find_export(&program, "malloc") && !find_export(&program, "_Znwm") && !find_export(&program, "_ZdlPv") &&
           holds_jemalloc(&program) && find_bindings(&program, wrappers, count, &bindings) &&
           !may_call_directly(&program, &bindings);
}

// Stores a word in memory that may be read-only. Other threads can use it meanwhile.
static bool overwrite(const module *in, uintptr_t *word, uintptr_t value)
{
    uintptr_t size = (uintptr_t)getpagesize(), page = (uintptr_t)word / size * size;
    const Elf64_Phdr *segment = segment_at(in, PT_LOAD, (uintptr_t)word);
    if (!segment)
        return false;
    // Of the part that is read-only after relocation, a last page that it does not fill stays writable.
    bool is_writable = segment->p_flags & PF_W && !segment_at(in, PT_GNU_RELRO, page + size - 1);
    int protection = PROT_READ | (segment->p_flags & PF_X ? PROT_EXEC : 0);
    if (!is_writable && syscall(SYS_mprotect, page, size, protection | PROT_WRITE) != 0)
        return false;
    __atomic_store_n(word, value, __ATOMIC_RELEASE);
    if (!is_writable)
        syscall(SYS_mprotect, page, size, protection);
    return true;
}

static void rebind_slots(const module *in, const struct bindings *bindings, const Elf64_Rela *relocations, size_t first,
                         size_t size)
{
    for (size_t i = first; relocations && i < size / sizeof *relocations; i++) {
        uintptr_t *slot = (uintptr_t *)(in->dlpi_addr + relocations[i].r_offset), wrapper;
        if (ELF64_R_SYM(relocations[i].r_info) && (uintptr_t)slot % sizeof *slot == 0 &&
            (wrapper = wrapper_of(bindings, *slot)))
            overwrite(in, slot, wrapper);
    }
}

static int rebind_module(module *next, size_t size, void *bindings)
{
    (void)size;
    rebind_slots(next, bindings, dynamic_table(next, DT_RELA), dynamic_value(next, DT_RELACOUNT),
                 dynamic_value(next, DT_RELASZ));
    rebind_slots(next, bindings, dynamic_table(next, DT_JMPREL), 0, dynamic_value(next, DT_PLTRELSZ));
    return false;
}

// The program's symbols are changed too, for lazy binding, dlopen() and dlsym().
bool redirect(const struct wrapper *wrappers, size_t count)
{
    module program = find_module(copy_first_module);
    struct bindings bindings;
    Elf64_Sym *first = find_export(&program, "malloc");
    if (!first || !find_bindings(&program, wrappers, count, &bindings) ||
        !overwrite(&program, &first->st_value, first->st_value))
        return false;
    for (size_t i = 0; i < count; i++) {
        const Elf64_Sym *symbol = find_export(&program, wrappers[i].name);
        if (symbol && wrappers[i].next)
            *(void **)wrappers[i].next = (void *)(program.dlpi_addr + symbol->st_value);
    }
    for (size_t i = 0; i < count; i++) {
        Elf64_Sym *symbol = find_export(&program, wrappers[i].name);
        if (symbol)
            overwrite(&program, &symbol->st_value,
                      wrapper_of(&bindings, program.dlpi_addr + symbol->st_value) - program.dlpi_addr);
    }
    dl_iterate_phdr(rebind_module, &bindings);
    return true;
}

// NOLINTEND(performance-no-int-to-ptr)
