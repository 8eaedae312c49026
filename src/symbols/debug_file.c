#include "symbols/debug_file.h"

#include "base/decompress.h"
#include "base/text.h"
#include "object/dwarf/split.h"

#include <inttypes.h>
#include <libdeflate.h>

enum { MAX_MINI_DEBUG_SIZE = 256 << 20 };

struct wanted_debug {
    const struct elf *code;
    uint32_t checksum; // from the debug link
};

static struct file_search begin_file_search(struct binary *binary, const struct build_id *id, const char *store_name)
{
    struct file_search file_search = {.search = binary->search, .log = &binary->log, .build_id = id};
    file_search_under(&file_search, binary->search->store, "%s", store_name);
    return file_search;
}

// An empty objection is to a file that is right but useless.
static const char *object_to_debug_file(const struct file_search *file_search, struct elf *elf)
{
    const struct wanted_debug *wanted = file_search->context;
    if (!elf_section(elf, ".debug_info") && (!elf_section(elf, ".symtab") || elf_section(wanted->code, ".symtab")))
        return elf->damage ? elf->damage : "";
    if (!file_search->build_id->size &&
        libdeflate_crc32(0, elf->file.bytes.data, elf->file.bytes.size) != wanted->checksum)
        return "its checksum is not the one in the debug link, so it is for another build";
    return NULL;
}

static void file_search_by_link(struct file_search *file_search, const char *root, const char *directory,
                                const char *link)
{
    file_search_at(file_search, root, "%s/%s", directory, link);
    file_search_at(file_search, root, "%s/.debug/%s", directory, link);
    file_search_at(file_search, root, "/usr/lib/debug%s/%s", directory, link);
}

// Calls `look` with each root under which the binary's neighbours may lie: --symfs, its process's, and this machine's.
static void
for_each_root(struct file_search *file_search, const struct binary *binary, const char *directory, const char *name,
              void (*look)(struct file_search *file_search, const char *root, const char *directory, const char *name))
{
    if (file_search->search->options->symfs)
        look(file_search, file_search->search->options->symfs, directory, name);
    if (starts_with(binary->code->path, "/proc/")) {
        char *root = format_string("/proc/%u/root", binary->identity.pid);
        look(file_search, root, directory, name);
        free(root);
    }
    look(file_search, NULL, directory, name);
    for_each (debug_directory, &file_search->search->options->debug_directories)
        file_search_at(file_search, NULL, "%s/%s", *debug_directory, base_name(name));
}

static void file_search_beside(struct file_search *file_search, const char *root, const char *directory,
                               const char *name)
{
    if (*name == '/')
        file_search_at(file_search, root, "%s", name);
    else
        file_search_at(file_search, root, "%s/%s", directory, name);
}

static struct elf *find_separate_file(struct binary *binary, const char *path, const char *directory)
{
    struct elf *code = binary->code;
    struct cursor link_section = cursor_over(elf_named_data(code, ".gnu_debuglink"), code->swap);
    const char *link = read_string(&link_section);
    cursor_skip(&link_section, -(strlen(link) + 1) % 4);
    struct wanted_debug wanted = {code, read_u32(&link_section)};

    char *store_name = binary_store_name(binary, "debug"), *usual_name = format_string("%s.debug", base_name(path));
    struct file_search file_search = begin_file_search(binary, &code->build_id, store_name);
    file_search.validate = object_to_debug_file;
    file_search.context = &wanted;
    file_search_linked_original(&file_search, store_name);
    file_search_by_build_id(&file_search, ".debug");
    if (*link)
        for_each_root(&file_search, binary, directory, link, file_search_by_link);
    if (code->build_id.size) {
        file_search.chance_places = true;
        if (!equal_strings(link, usual_name))
            for_each_root(&file_search, binary, directory, usual_name, file_search_beside);
        for_each (debug_directory, &binary->search->options->debug_directories)
            file_search_at(&file_search, NULL, "%s/%s", *debug_directory, base_name(path));
        file_search_at(&file_search, NULL, "/usr/lib/debug%s", path);
        // The code may have come from a stripped copy.
        if (!equal_strings(code->path, path))
            for_each_root(&file_search, binary, directory, path, file_search_beside);
        file_search_in_perf_cache(&file_search, "debug");
        file_search_in_perf_cache(&file_search, "elf");
    }
    file_search_debuginfod(&file_search, DEBUGINFOD_DEBUG_INFO);
    file_search_partial_copy(&file_search, store_name);
    struct elf *found = file_search_finish(&file_search, store_name);
    free(store_name);
    free(usual_name);
    return found;
}

// DWARF 5's .debug_sup. A file and its supplement both have one, with the same checksum.
struct supplement_link {
    const char *name;
    struct bytes checksum;
};

static struct supplement_link read_supplement_link(struct elf *elf)
{
    struct cursor section = cursor_over(elf_named_data(elf, ".debug_sup"), elf->swap);
    cursor_skip(&section, 3); // version, is_supplementary
    const char *name = read_string(&section);
    return (struct supplement_link){name, read_bytes(&section, read_uleb(&section))};
}

static const char *object_to_supplement(const struct file_search *file_search, struct elf *elf)
{
    const struct bytes *wanted = file_search->context, found = read_supplement_link(elf).checksum;
    if (!wanted->size || (found.size == wanted->size && memcmp(found.data, wanted->data, found.size) == 0))
        return NULL;
    return "its checksum is not the one in .debug_sup, so it is for another build";
}

// What dwz has moved out of several debug files.
static struct elf *find_supplement(struct binary *binary, const char *directory)
{
    struct cursor gnu_link = cursor_over(elf_named_data(binary->debug, ".gnu_debugaltlink"), binary->debug->swap);
    struct supplement_link link = cursor_left(&gnu_link) ? (struct supplement_link){.name = read_string(&gnu_link)}
                                                         : read_supplement_link(binary->debug);
    const char *name = link.name;
    if (!*name)
        return NULL;
    struct build_id id = build_id_from(read_bytes(&gnu_link, cursor_left(&gnu_link)));
    char *store_name = binary_store_name(binary, "supplement"), *real_path = realpath(binary->debug->path, NULL);
    char *debug_directory = directory_name(real_path ? real_path : binary->debug->path);
    struct file_search file_search = begin_file_search(binary, &id, store_name);
    file_search.validate = object_to_supplement;
    file_search.context = &link.checksum;
    file_search_linked_original(&file_search, store_name);
    if (*name != '/')
        file_search_beside(&file_search, NULL, debug_directory, name);
    for_each_root(&file_search, binary, directory, name, file_search_beside);
    file_search_by_build_id(&file_search, ".debug");
    file_search_debuginfod(&file_search, DEBUGINFOD_DEBUG_INFO);
    struct elf *found = file_search_finish(&file_search, store_name);
    if (!found)
        search_log_note(&binary->log, SEARCH_LOG_DAMAGE, binary->debug->path,
                        "the supplementary file that dwz gave it is missing");
    free(store_name);
    free(real_path);
    free(debug_directory);
    return found;
}

// Units are looked up in a package by their own ids, so a wrong one does no harm.
static struct elf *find_package(struct binary *binary, const char *path, const char *directory)
{
    if (!elf_section(binary->debug, ".debug_addr"))
        return NULL;
    char *store_name = binary_store_name(binary, "package"), *name = format_string("%s.dwp", base_name(path));
    struct file_search file_search = begin_file_search(binary, NULL, store_name);
    file_search_linked_original(&file_search, store_name);
    for_each_root(&file_search, binary, directory, name, file_search_beside);
    struct elf *found = file_search_finish(&file_search, store_name);
    free(store_name);
    free(name);
    return found;
}

// MiniDebugInfo is a compressed ELF file that holds the symbols which .dynsym lacks.
static struct elf *unpack_mini_debug(struct binary *binary)
{
    struct bytes packed = elf_named_data(binary->code, ".gnu_debugdata");
    if (!binary->code || !packed.size)
        return NULL;
    byte_buffer image = {0};
    if (collect_stream(decompress_stream, packed, MAX_MINI_DEBUG_SIZE, &image) != STREAM_COMPLETE)
        vector_free(&image);
    struct elf *elf = elf_open((struct file){.bytes = bytes_of(&image)}, binary->code->path);
    if (!elf)
        elf_note_damage(binary->code, "its MiniDebugInfo is damaged");
    return elf;
}

void find_debug_files(struct binary *binary)
{
    char *path = binary_plain_path(&binary->identity), *directory = directory_name(path);
    binary->debug =
        elf_section(binary->code, ".debug_info") ? binary->code : find_separate_file(binary, path, directory);
    if (binary->debug) {
        binary->supplement = find_supplement(binary, directory);
        binary->package = find_package(binary, path, directory);
    } else {
        binary->mini_debug = unpack_mini_debug(binary);
    }
    free(path);
    free(directory);
}

struct wanted_unit {
    const struct dwarf_unit *skeleton;
    struct dwarf_unit **found;
};

static const char *object_to_split_file(const struct file_search *file_search, struct elf *elf)
{
    const struct wanted_unit *wanted = file_search->context;
    *wanted->found = dwarf_open_split_unit(elf, wanted->skeleton);
    return *wanted->found ? NULL : "its unit's id is not the one in the binary, so it is for another build";
}

struct dwarf_unit *find_split_unit(struct binary *binary, struct dwarf_unit *skeleton)
{
    struct dwarf_unit *unit = binary->package ? dwarf_open_split_unit(binary->package, skeleton) : NULL;
    struct dwarf_entry root;
    dwarf_read_root(skeleton, &root);
    const char *name = dwarf_string(skeleton, dwarf_field(&root, FIELD_SPLIT_NAME));
    const char *build_directory = dwarf_string(skeleton, dwarf_field(&root, FIELD_DIRECTORY));
    if (unit || !name)
        return unit;
    struct wanted_unit wanted = {skeleton, &unit};
    struct file_search file_search = {
        .search = binary->search, .log = &binary->log, .validate = object_to_split_file, .context = &wanted};
    char *store_name = format_string("dwo/%016" PRIx64 ".dwo", skeleton->split_id),
         *directory = directory_name(binary->identity.path);
    file_search_under(&file_search, binary->search->store, "%s", store_name);
    for_each_root(&file_search, binary, build_directory ? build_directory : directory, name, file_search_beside);
    for_each_root(&file_search, binary, directory, base_name(name), file_search_beside);
    if (!file_search_finish(&file_search, store_name))
        search_log_note(&binary->log, SEARCH_LOG_DAMAGE, binary->debug->path,
                        "its split debug info (.dwo or .dwp) is missing");
    free(store_name);
    free(directory);
    return unit;
}
