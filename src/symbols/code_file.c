#include "symbols/code_file.h"

#include "base/clock.h"
#include "base/text.h"
#include "symbols/file_version.h"

#include <inttypes.h>
#include <linux/fs.h>
#include <sys/auxv.h>
#include <sys/ioctl.h>
#include <unistd.h>

static uint64_t round_up(uint64_t number, uint64_t page)
{
    return (number + page - 1) / page * page;
}

// The loader maps whole segments, or first the whole image, so a mapping ends where one of those does.
static bool segments_fit(const struct binary_identity *identity, const struct elf *elf, uint64_t page)
{
    // The kernel reports whole pages, but tools that write recordings may not.
    uint64_t base = UINT64_MAX, end = round_up(identity->end_offset, 4096);
    bool starts = false, ends = false;
    for (size_t i = 0; i < elf->segment_count; i++) {
        const struct elf_segment *segment = &elf->segments[i];
        if (segment->type != PT_LOAD)
            continue;
        base = MIN(base, segment->address / page * page);
        starts |= segment->offset / page * page == identity->first_offset;
        ends |= round_up(segment->offset + segment->file_size, page) == end ||
                round_up(segment->address + segment->memory_size - base, page) == end;
    }
    return starts && ends;
}

// All that can be checked of a copy, without a build id.
static const char *object_to_size(const struct hunt *hunt, struct elf *elf)
{
    const struct binary_identity *identity = hunt->context;
    if (!elf_segment(elf, PT_LOAD))
        return elf->damage ? elf->damage : "";
    if (identity->build_id.size || segments_fit(identity, elf, 4096) || segments_fit(identity, elf, 16384) ||
        segments_fit(identity, elf, 65536))
        return NULL;
    return "its code is not the size that was mapped, so it is another build";
}

static bool has_generation(const struct elf *elf, uint64_t wanted)
{
    int descriptor = open_regular_file(NULL, elf->path);
    long generation = 0;
    bool known = descriptor >= 0 && ioctl(descriptor, FS_IOC_GETVERSION, &generation) == 0;
    if (descriptor >= 0)
        close(descriptor);
    return !known || (uint32_t)generation == (uint32_t)wanted;
}

static const char *object_to_original(const struct hunt *hunt, struct elf *elf)
{
    const struct binary_identity *identity = hunt->context;
    if (identity->build_id.size)
        return object_to_size(hunt, elf);
    // An overlay may put its layer's number in the upper bits.
    if ((identity->inode && (uint32_t)elf->file.status.st_ino != (uint32_t)identity->inode) ||
        ((uint32_t)identity->generation && !has_generation(elf, identity->generation)))
        return "it is not the file that was mapped (its inode differs), and the recording has no build id for it";
    if (!file_version_allows(identity->generation, &elf->file.status))
        return "it was overwritten after it had been mapped, and the recording has no build id for it";
    if (hunt->search->recorded_until && nanoseconds_of(elf->file.status.st_mtim) > hunt->search->recorded_until)
        return "it was changed after the recording, which has no build id for it";
    return object_to_size(hunt, elf);
}

// A copy can be checked like the original if that is what it is.
static const char *object_to_copy(const struct hunt *hunt, struct elf *elf)
{
    const struct binary_identity *identity = hunt->context;
    if (file_version_tag(identity->generation) == FILE_VERSION_MISSED)
        return "the version that was mapped was overwritten at once, and the recording has no build id for it";
    return (elf->file.status.st_ino == identity->inode ? object_to_original : object_to_size)(hunt, elf);
}

// perf reads build ids as it ends. That of a file which was written after it had been mapped is the wrong one.
static bool was_replaced_while_recording(struct binary *binary, const char *path)
{
    const struct search *search = binary->search;
    struct stat status;
    if (!binary->identity.id_is_late || !search->recorded_from || stat(path, &status) != 0)
        return false;
    uint64_t written = nanoseconds_of(status.st_mtim);
    if (written <= MAX(search->recorded_from, binary->identity.first_mapped + search->wall_offset) ||
        written > search->recorded_until)
        return false;
    trail_note(
        &binary->trail, TRAIL_REFUSAL, path,
        "it was replaced during the recording, which has only the new file's build id. Record with --buildid-mmap");
    return true;
}

static void hunt_in_debug_directories(struct hunt *hunt, const char *path)
{
    if (!hunt->build_id->size)
        return;
    hunt_by_build_id(hunt, "");
    for_each (directory, &hunt->search->options->debug_directories)
        hunt_at(hunt, NULL, "%s/%s", *directory, base_name(path));
}

static void hunt_user_file(struct hunt *hunt, struct binary *binary, const char *path, const char *store_name)
{
    const struct binary_identity *identity = &binary->identity;
    if (hunt->found)
        return;
    hunt->objection = object_to_original;
    hunt_linked_original(hunt, store_name);
    hunt->objection = object_to_copy;
    hunt_under(hunt, hunt->search->options->symfs, "%s", path);
    binary->is_unverified =
        hunt->found && !identity->build_id.size && hunt->found->file.status.st_ino != identity->inode;
    hunt->objection = object_to_original;
    // Beside a --symfs, this machine's file at the same path is just a namesake.
    hunt->chance_places = hunt->search->options->symfs != NULL;
    hunt_at(hunt, NULL, "%s", path);
    // The process may still run, in a container or from a file that has been deleted.
    hunt->chance_places = true;
    char *root = format_string("/proc/%u/root", identity->pid);
    if (!hunt->found && access(root, F_OK) == 0) {
        hunt_at(hunt, root, "%s", path);
        hunt_at(hunt, NULL, "/proc/%u/map_files/%" PRIx64 "-%" PRIx64, identity->pid, identity->start, identity->end);
        hunt_at(hunt, NULL, "/proc/%u/exe", identity->pid);
    }
    free(root);
    hunt_in_perf_cache(hunt, "elf");
    hunt_in_debug_directories(hunt, path);
}

static void hunt_own_vdso(struct hunt *hunt, const struct binary_identity *identity)
{
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR); // NOLINT(performance-no-int-to-ptr)
    bool may_be_ours = identity->build_id.size || (hunt->search->same_kernel && identity->start > UINT32_MAX);
    if (hunt->found || !header || !may_be_ours || header->e_ident[EI_CLASS] != ELFCLASS64)
        return;
    size_t size = header->e_shoff + (size_t)header->e_shnum * header->e_shentsize;
    hunt->chance_places = true;
    hunt_consider(hunt, (struct file){.bytes = {memcpy(allocate(size, 1), header, size), size}}, "this machine's vdso");
}

static void hunt_kernel_image(struct hunt *hunt)
{
    const struct search_options *options = hunt->search->options;
    const char *release = hunt->search->kernel_release;
    if (options->vmlinux)
        hunt_at(hunt, NULL, "%s", options->vmlinux);
    if (!hunt->build_id->size)
        return;
    hunt->chance_places = true;
    hunt_by_build_id(hunt, ".debug");
    hunt_in_debug_directories(hunt, "vmlinux");
    hunt_in_perf_cache(hunt, "elf");
    static const char *const places[][2] = {
        {"/usr/lib/debug/boot/vmlinux-", ""},
        {"/usr/lib/debug/lib/modules/", "/vmlinux"},
        {"/lib/modules/", "/build/vmlinux"},
        {"/boot/vmlinux-", ""},
    };
    for (size_t i = 0; release && i < COUNT_OF(places); i++) {
        hunt_under(hunt, options->symfs, "%s%s%s", places[i][0], release, places[i][1]);
        hunt_at(hunt, NULL, "%s%s%s", places[i][0], release, places[i][1]);
    }
}

static void hunt_kernel_module(struct hunt *hunt, const char *path)
{
    hunt_under(hunt, hunt->search->options->symfs, "%s", path);
    if (!hunt->build_id->size)
        return;
    hunt->chance_places = true;
    hunt_at(hunt, NULL, "%s", path);
    hunt_in_perf_cache(hunt, "elf");
    hunt_in_debug_directories(hunt, path);
}

struct elf *find_code_file(struct binary *binary)
{
    const struct binary_identity *identity = &binary->identity;
    struct hunt hunt = {
        .search = binary->search, .trail = &binary->trail, .build_id = &identity->build_id, .context = identity};
    static const struct build_id no_id;
    char *path = binary_plain_path(identity), *store_name = binary_store_name(binary, "binary");
    hunt_under(&hunt, binary->search->store, "%s", store_name);
    if (identity->kind == BINARY_USER && !hunt.found && was_replaced_while_recording(binary, path)) {
        hunt.build_id = &no_id;
    } else if (identity->kind == BINARY_USER) {
        hunt_user_file(&hunt, binary, path, store_name);
    } else if (identity->kind == BINARY_VDSO) {
        hunt_in_perf_cache(&hunt, "vdso");
        hunt_own_vdso(&hunt, identity);
    } else if (identity->kind == BINARY_KERNEL) {
        hunt_kernel_image(&hunt);
    } else {
        hunt_kernel_module(&hunt, path);
    }
    if (identity->kind == BINARY_USER)
        hunt_debuginfod(&hunt, DEBUGINFOD_EXECUTABLE);
    // Debug info alone still gives names. A kernel's is too large to fetch for the inlined frames that it would add.
    hunt_by_build_id(&hunt, ".debug");
    if (identity->kind == BINARY_USER)
        hunt_debuginfod(&hunt, DEBUGINFOD_DEBUG_INFO);
    hunt_partial_copy(&hunt, store_name);
    struct elf *found = hunt_finish(&hunt, store_name);
    free(path);
    free(store_name);
    return found;
}
