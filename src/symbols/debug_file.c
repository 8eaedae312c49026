#include "symbols/debug_file.h"

#include "base/decompress.h"
#include "base/text.h"
#include "symbols/dwarf/split.h"

#include <inttypes.h>
#include <libdeflate.h>

enum { MAX_MINI_DEBUG_SIZE = 256 << 20 };

struct wanted_debug {
    const struct elf *code;
    uint32_t checksum; // from the debug link
};

static struct hunt begin_hunt(struct binary *binary, const struct build_id *id, const char *store_name)
{
    struct hunt hunt = {.search = binary->search, .trail = &binary->trail, .build_id = id};
    hunt_under(&hunt, binary->search->store, "%s", store_name);
    return hunt;
}

// An empty objection is to a file that is right but useless.
static const char *object_to_debug_file(const struct hunt *hunt, struct elf *elf)
{
    const struct wanted_debug *wanted = hunt->context;
    if (!elf_section(elf, ".debug_info") && (!elf_section(elf, ".symtab") || elf_section(wanted->code, ".symtab")))
        return elf->damage ? elf->damage : "";
    if (!hunt->build_id->size && libdeflate_crc32(0, elf->file.bytes.data, elf->file.bytes.size) != wanted->checksum)
        return "its checksum is not the one in the debug link, so it is for another build";
    return NULL;
}

static void hunt_by_link(struct hunt *hunt, const char *root, const char *directory, const char *link)
{
    hunt_at(hunt, root, "%s/%s", directory, link);
    hunt_at(hunt, root, "%s/.debug/%s", directory, link);
    hunt_at(hunt, root, "/usr/lib/debug%s/%s", directory, link);
}

// Calls `look` with each root under which the binary's neighbours may lie: --symfs, its process's, and this machine's.
static void for_each_root(struct hunt *hunt, const struct binary *binary, const char *directory, const char *name,
                          void (*look)(struct hunt *hunt, const char *root, const char *directory, const char *name))
{
    if (hunt->search->options->symfs)
        look(hunt, hunt->search->options->symfs, directory, name);
    if (starts_with(binary->code->path, "/proc/")) {
        char *root = format_string("/proc/%u/root", binary->identity.pid);
        look(hunt, root, directory, name);
        free(root);
    }
    look(hunt, NULL, directory, name);
    for_each (debug_directory, &hunt->search->options->debug_directories)
        hunt_at(hunt, NULL, "%s/%s", *debug_directory, base_name(name));
}

static void hunt_beside(struct hunt *hunt, const char *root, const char *directory, const char *name)
{
    if (*name == '/')
        hunt_at(hunt, root, "%s", name);
    else
        hunt_at(hunt, root, "%s/%s", directory, name);
}

static struct elf *find_separate_file(struct binary *binary, const char *path, const char *directory)
{
    struct elf *code = binary->code;
    struct cursor link_section = cursor_over(elf_named_data(code, ".gnu_debuglink"), code->swap);
    const char *link = read_string(&link_section);
    cursor_skip(&link_section, -(strlen(link) + 1) % 4);
    struct wanted_debug wanted = {code, read_u32(&link_section)};

    char *store_name = binary_store_name(binary, "debug"), *usual_name = format_string("%s.debug", base_name(path));
    struct hunt hunt = begin_hunt(binary, &code->build_id, store_name);
    hunt.objection = object_to_debug_file;
    hunt.context = &wanted;
    hunt_linked_original(&hunt, store_name);
    hunt_by_build_id(&hunt, ".debug");
    if (*link)
        for_each_root(&hunt, binary, directory, link, hunt_by_link);
    if (code->build_id.size) {
        hunt.chance_places = true;
        if (!equal_strings(link, usual_name))
            for_each_root(&hunt, binary, directory, usual_name, hunt_beside);
        for_each (debug_directory, &binary->search->options->debug_directories)
            hunt_at(&hunt, NULL, "%s/%s", *debug_directory, base_name(path));
        hunt_at(&hunt, NULL, "/usr/lib/debug%s", path);
        // The code may have come from a stripped copy.
        if (!equal_strings(code->path, path))
            for_each_root(&hunt, binary, directory, path, hunt_beside);
        hunt_in_perf_cache(&hunt, "debug");
        hunt_in_perf_cache(&hunt, "elf");
    }
    hunt_debuginfod(&hunt, DEBUGINFOD_DEBUG_INFO);
    hunt_partial_copy(&hunt, store_name);
    struct elf *found = hunt_finish(&hunt, store_name);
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

static const char *object_to_supplement(const struct hunt *hunt, struct elf *elf)
{
    const struct bytes *wanted = hunt->context, found = read_supplement_link(elf).checksum;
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
    struct hunt hunt = begin_hunt(binary, &id, store_name);
    hunt.objection = object_to_supplement;
    hunt.context = &link.checksum;
    hunt_linked_original(&hunt, store_name);
    if (*name != '/')
        hunt_beside(&hunt, NULL, debug_directory, name);
    for_each_root(&hunt, binary, directory, name, hunt_beside);
    hunt_by_build_id(&hunt, ".debug");
    hunt_debuginfod(&hunt, DEBUGINFOD_DEBUG_INFO);
    struct elf *found = hunt_finish(&hunt, store_name);
    if (!found)
        trail_note(&binary->trail, TRAIL_DAMAGE, binary->debug->path,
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
    struct hunt hunt = begin_hunt(binary, NULL, store_name);
    hunt_linked_original(&hunt, store_name);
    for_each_root(&hunt, binary, directory, name, hunt_beside);
    struct elf *found = hunt_finish(&hunt, store_name);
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

static const char *object_to_split_file(const struct hunt *hunt, struct elf *elf)
{
    const struct wanted_unit *wanted = hunt->context;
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
    struct hunt hunt = {
        .search = binary->search, .trail = &binary->trail, .objection = object_to_split_file, .context = &wanted};
    char *store_name = format_string("dwo/%016" PRIx64 ".dwo", skeleton->split_id),
         *directory = directory_name(binary->identity.path);
    hunt_under(&hunt, binary->search->store, "%s", store_name);
    for_each_root(&hunt, binary, build_directory ? build_directory : directory, name, hunt_beside);
    for_each_root(&hunt, binary, directory, base_name(name), hunt_beside);
    if (!hunt_finish(&hunt, store_name))
        trail_note(&binary->trail, TRAIL_DAMAGE, binary->debug->path, "its split debug info (.dwo or .dwp) is missing");
    free(store_name);
    free(directory);
    return unit;
}
