#include "record/heap/launch.h"

#include "base/subprocess.h"
#include "base/text.h"
#include "object/elf.h"
#include "object/go_table.h"
#include "record/heap/protocol.h"

#define LIBRARY_NAME "libperflame-heap.so"

// The text is joined here, so that perflame's own file does not have it.
static bool has_text(struct bytes constants, const char *start, const char *end)
{
    AUTO_FREE char *text = format_string("%s%s", start, end);
    return constants.size && memmem(constants.data, constants.size, text, strlen(text));
}

// jemalloc and mimalloc have other names than malloc in Rust's crates, and in programs such as Redis. Their messages
// outlast stripping. CPython holds mimalloc too, but by default does not use it.
static bool has_private_allocator(struct elf *elf)
{
    struct bytes constants = elf_named_data(elf, ".rodata");
    return !elf_symbol_address(elf, SHT_DYNSYM, "malloc") && !elf_symbol_address(elf, SHT_DYNSYM, "Py_GetVersion") &&
           (has_text(constants, "<jemalloc", ">: ") || has_text(constants, "mimalloc", ": warning: "));
}

enum program_kind program_kind_of(const char *path)
{
    struct file file = {0};
    struct elf *elf = file_open(&file, NULL, path) ? elf_open(file, path) : NULL;
    // The dynamic linker, which can be run as a program too, has no interpreter either.
    enum program_kind kind = !elf                                                     ? PROGRAM_ORDINARY
                             : is_go_binary(elf)                                      ? PROGRAM_GO
                             : !elf->is_64                                            ? PROGRAM_32_BIT
                             : elf_symbol_address(elf, SHT_DYNSYM, "_dl_debug_state") ? PROGRAM_ORDINARY
                             : !elf_segment(elf, PT_INTERP)                           ? PROGRAM_STATIC
                             : has_private_allocator(elf)                             ? PROGRAM_PRIVATE_ALLOCATOR
                                                                                      : PROGRAM_ORDINARY;
    elf_close(elf);
    return kind;
}

// In a build tree the library lies beside the program.
static char *find_library(struct error *error)
{
    AUTO_FREE char *link = subprocess_program(), *program = realpath(link, NULL),
                   *folder = directory_name(program ? program : link),
                   *beside = format_string("%s/" LIBRARY_NAME, folder),
                   *installed = format_string("%s/" PERFLAME_BINDIR_TO_HEAP "/" LIBRARY_NAME, folder);
    char *path = realpath(beside, NULL);
    if (!path && !(path = realpath(installed, NULL)))
        error_set(error, "--heap needs " LIBRARY_NAME ", which is built with perflame. Copy it to %s, or install both",
                  folder);
    return path;
}

static char *put_in_front(const char *name, const char *value)
{
    const char *old = getenv(name);
    return format_string("%s=%s%s%s", name, value, old && *old ? ":" : "", old ? old : "");
}

bool launch_add_environment(string_vector *environment, int channel_id, struct error *error)
{
    AUTO_FREE char *library = find_library(error);
    if (!library)
        return false;
    if (strpbrk(library, " :"))
        return fail(error, "%s: LD_PRELOAD cannot hold a path with a space or a colon. Move perflame elsewhere",
                    library);
    vector_push(environment, put_in_front("LD_PRELOAD", library));
    // AddressSanitizer would end a program in which another library comes before its own.
    vector_push(environment, put_in_front("ASAN_OPTIONS", "verify_asan_link_order=0"));
    vector_push(environment, format_string(HEAP_VARIABLE "=%d", channel_id));
    return true;
}
