#include "symbols/debug_file.h"

#include "base/decompress.h"
#include "base/text.h"
#include "object/dwarf/split.h"

#include <inttypes.h>
#include <libdeflate.h>

enum { MAX_MINI_DEBUG_SIZE = 256 << 20 };

static const char *validate_debug_file(const struct file_search *file_search, struct elf *elf)
{
    const uint32_t *checksum = file_search->context;
    if (!elf_section(elf, ".debug_info") &&
        (!elf_section(elf, ".symtab") || elf_section(file_search->target->code, ".symtab")))
        return elf->damage ? elf->damage : "";
    if (!file_search->build_id->size && libdeflate_crc32(0, elf->file.bytes.data, elf->file.bytes.size) != *checksum)
        return "its checksum is not the one in the debug link, so it is for another build";
    return NULL;
}

static void try_debug_link(struct file_search *file_search, const char *root, const char *directory, const char *link)
{
    file_search_at(file_search, root, "%s/%s", directory, link);
    file_search_at(file_search, root, "%s/.debug/%s", directory, link);
    file_search_at(file_search, root, "/usr/lib/debug%s/%s", directory, link);
}

typedef void root_search(struct file_search *file_search, const char *root, const char *directory, const char *name);

// Calls `look` with each root under which the binary's neighbours may lie: --symfs, its process's, and this machine's.
// Then tries the name in each --debug-dir. The vdso lies in no folder, so only those are tried for it.
static void for_each_root(struct file_search *file_search, const char *directory, const char *name, root_search *look)
{
    bool has_folder = file_search->target->identity->kind != BINARY_VDSO;
    if (has_folder && file_search->search->options->symfs)
        look(file_search, file_search->search->options->symfs, directory, name);
    if (has_folder && starts_with(file_search->target->code->path, "/proc/")) {
        AUTO_FREE char *root = format_string("/proc/%u/root", file_search->target->identity->pid);
        look(file_search, root, directory, name);
    }
    if (has_folder)
        look(file_search, NULL, directory, name);
    for_each (debug_directory, &file_search->search->options->debug_directories)
        file_search_at(file_search, NULL, "%s/%s", *debug_directory, base_name(name));
}

static void try_beside(struct file_search *file_search, const char *root, const char *directory, const char *name)
{
    if (*name == '/')
        file_search_at(file_search, root, "%s", name);
    else
        file_search_at(file_search, root, "%s/%s", directory, name);
}

struct elf *debug_file_find(const struct search_target *target)
{
    struct elf *code = target->code;
    struct cursor link_section = cursor_over(elf_named_data(code, ".gnu_debuglink"), code->swap);
    const char *link = read_string(&link_section);
    cursor_skip(&link_section, -(strlen(link) + 1) % 4);
    uint32_t checksum = read_u32(&link_section);

    struct file_search file_search = file_search_begin(target, &code->build_id, "debug");
    const char *path = file_search.path, *directory = file_search.directory;
    AUTO_FREE char *usual_name = format_string("%s.debug", base_name(path));
    file_search.validate = validate_debug_file;
    file_search.context = &checksum;
    file_search_linked_original(&file_search);
    file_search_by_build_id(&file_search, ".debug");
    if (*link)
        for_each_root(&file_search, directory, link, try_debug_link);
    if (code->build_id.size) {
        file_search.is_guessing = true;
        if (!equal_strings(link, usual_name))
            for_each_root(&file_search, directory, usual_name, try_beside);
        for_each (debug_directory, &target->search->options->debug_directories)
            file_search_at(&file_search, NULL, "%s/%s", *debug_directory, base_name(path));
        if (*path == '/')
            file_search_at(&file_search, NULL, "/usr/lib/debug%s", path);
        // The code may have come from a stripped copy.
        if (!equal_strings(code->path, path))
            for_each_root(&file_search, directory, path, try_beside);
        file_search_in_perf_cache(&file_search, "debug");
        file_search_in_perf_cache(&file_search, "elf");
    }
    file_search_debuginfod(&file_search, DEBUGINFOD_DEBUG_INFO);
    file_search_partial_copy(&file_search);
    return file_search_finish(&file_search);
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

static const char *validate_supplement(const struct file_search *file_search, struct elf *elf)
{
    const struct bytes *wanted = file_search->context, found = read_supplement_link(elf).checksum;
    if (!wanted->size || (found.size == wanted->size && memcmp(found.data, wanted->data, found.size) == 0))
        return NULL;
    return "its checksum is not the one in .debug_sup, so it is for another build";
}

struct elf *debug_file_find_supplement(const struct search_target *target, struct elf *debug)
{
    struct cursor gnu_link = cursor_over(elf_named_data(debug, ".gnu_debugaltlink"), debug->swap);
    struct supplement_link link =
        cursor_left(&gnu_link) ? (struct supplement_link){.name = read_string(&gnu_link)} : read_supplement_link(debug);
    const char *name = link.name;
    if (!*name)
        return NULL;
    struct build_id id = build_id_from(read_bytes(&gnu_link, cursor_left(&gnu_link)));
    AUTO_FREE char *real_path = realpath(debug->path, NULL);
    AUTO_FREE char *debug_directory = directory_name(real_path ? real_path : debug->path);
    struct file_search file_search = file_search_begin(target, &id, "supplement");
    file_search.validate = validate_supplement;
    file_search.context = &link.checksum;
    file_search_linked_original(&file_search);
    if (*name != '/')
        try_beside(&file_search, NULL, debug_directory, name);
    for_each_root(&file_search, file_search.directory, name, try_beside);
    file_search_by_build_id(&file_search, ".debug");
    file_search_debuginfod(&file_search, DEBUGINFOD_DEBUG_INFO);
    struct elf *found = file_search_finish(&file_search);
    if (!found)
        search_log_note(target->log, SEARCH_LOG_DAMAGE, debug->path,
                        "the supplementary file that dwz gave it is missing");
    return found;
}

// Units are looked up in a package by their own ids, so a wrong one does no harm.
struct elf *debug_file_find_package(const struct search_target *target, const struct elf *debug)
{
    if (!elf_section(debug, ".debug_addr"))
        return NULL;
    struct file_search file_search = file_search_begin(target, NULL, "package");
    AUTO_FREE char *name = format_string("%s.dwp", base_name(file_search.path));
    file_search_linked_original(&file_search);
    for_each_root(&file_search, file_search.directory, name, try_beside);
    return file_search_finish(&file_search);
}

struct elf *debug_file_unpack_mini(struct elf *code)
{
    struct bytes packed = elf_named_data(code, ".gnu_debugdata");
    if (!packed.size)
        return NULL;
    byte_buffer image = {0};
    if (collect_stream(decompress_stream, packed, MAX_MINI_DEBUG_SIZE, &image) != STREAM_COMPLETE)
        vector_free(&image);
    struct elf *elf = elf_open((struct file){.bytes = bytes_of(&image)}, code->path);
    if (!elf)
        elf_note_damage(code, "its MiniDebugInfo is damaged");
    return elf;
}

struct wanted_unit {
    const struct dwarf_unit *skeleton;
    struct dwarf_unit **found;
};

static const char *validate_split_file(const struct file_search *file_search, struct elf *elf)
{
    const struct wanted_unit *wanted = file_search->context;
    *wanted->found = dwarf_open_split_unit(elf, wanted->skeleton);
    return *wanted->found ? NULL : "its unit's id is not the one in the binary, so it is for another build";
}

struct dwarf_unit *debug_file_find_split_unit(const struct search_target *target, const struct elf *debug,
                                              struct elf *package, struct dwarf_unit *skeleton)
{
    struct dwarf_unit *unit = package ? dwarf_open_split_unit(package, skeleton) : NULL;
    struct dwarf_entry root;
    dwarf_read_root(skeleton, &root);
    const char *name = dwarf_string(skeleton, dwarf_field(&root, FIELD_SPLIT_NAME));
    const char *build_directory = dwarf_string(skeleton, dwarf_field(&root, FIELD_DIRECTORY));
    if (unit || !name)
        return unit;
    struct wanted_unit wanted = {skeleton, &unit};
    // The validation also opens the unit, so it must be set before the symbols folder is tried.
    struct file_search file_search = {target, target->search, .validate = validate_split_file, .context = &wanted};
    file_search.entry_name = format_string("dwo/%016" PRIx64 ".dwo", skeleton->split_id);
    const char *directory = file_search.directory = directory_name(target->identity->path);
    file_search_under(&file_search, target->search->symbols_folder, "%s", file_search.entry_name);
    for_each_root(&file_search, build_directory ? build_directory : directory, name, try_beside);
    for_each_root(&file_search, directory, base_name(name), try_beside);
    if (!file_search_finish(&file_search))
        search_log_note(target->log, SEARCH_LOG_DAMAGE, debug->path, "its split debug info (.dwo or .dwp) is missing");
    return unit;
}
