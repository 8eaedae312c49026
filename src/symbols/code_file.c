#include "symbols/code_file.h"

#include "base/clock.h"
#include "base/system.h"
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
                round_up(segment->address + segment->memory_size - base + elf->start, page) == end;
    }
    return starts && ends;
}

// Checks the sizes of the segments, which is all that can be checked of a copy without a build id.
static const char *validate_size(const struct file_search *file_search, struct elf *elf)
{
    const struct binary_identity *identity = file_search->target->identity;
    if (!elf_segment(elf, PT_LOAD))
        return elf->damage ? elf->damage : "";
    if (identity->build_id.size || segments_fit(identity, elf, 4096) || segments_fit(identity, elf, 16384) ||
        segments_fit(identity, elf, 65536))
        return NULL;
    return "its code is not the size that was mapped, so it is another build";
}

static bool has_generation(const struct elf *elf, uint64_t wanted)
{
    AUTO_CLOSE int descriptor = open_regular_file(NULL, elf->path);
    long generation = 0;
    bool known = descriptor >= 0 && ioctl(descriptor, FS_IOC_GETVERSION, &generation) == 0;
    return !known || (uint32_t)generation == (uint32_t)wanted;
}

static const char *validate_original(const struct file_search *file_search, struct elf *elf)
{
    const struct binary_identity *identity = file_search->target->identity;
    if (identity->build_id.size)
        return validate_size(file_search, elf);
    // An overlay may put its layer's number in the upper bits.
    if ((identity->inode && (uint32_t)elf->file.status.st_ino != (uint32_t)identity->inode) ||
        ((uint32_t)identity->generation && !has_generation(elf, identity->generation)))
        return "it is not the file that was mapped (its inode differs), and the recording has no build id for it";
    if (!file_version_allows(identity->generation, &elf->file.status))
        return "it was overwritten after it had been mapped, and the recording has no build id for it";
    if (file_search->search->recorded_until &&
        nanoseconds_of(elf->file.status.st_mtim) > file_search->search->recorded_until)
        return "it was changed after the recording, which has no build id for it";
    return validate_size(file_search, elf);
}

// A file under --symfs may be the original itself, which allows the stricter checks.
static const char *validate_copy(const struct file_search *file_search, struct elf *elf)
{
    const struct binary_identity *identity = file_search->target->identity;
    if (file_version_tag(identity->generation) == FILE_VERSION_MISSED)
        return "the version that was mapped was overwritten at once, and the recording has no build id for it";
    return (elf->file.status.st_ino == identity->inode ? validate_original : validate_size)(file_search, elf);
}

// perf reads build ids when it ends, so it records the wrong one for a file that was rewritten after it was mapped.
static bool was_replaced_while_recording(const struct search_target *target, const char *path)
{
    const struct search_context *search = target->search;
    struct stat status;
    if (!target->identity->id_is_late || !search->recorded_from || stat(path, &status) != 0)
        return false;
    uint64_t written = nanoseconds_of(status.st_mtim);
    if (written <= MAX(search->recorded_from, target->identity->first_mapped + search->wall_offset) ||
        written > search->recorded_until)
        return false;
    search_log_note(
        target->log, SEARCH_LOG_REFUSAL, path,
        "it was replaced during the recording, which has only the new file's build id. Record with --buildid-mmap");
    return true;
}

static void try_debug_directories(struct file_search *file_search, const char *path)
{
    if (!file_search->build_id->size)
        return;
    file_search_by_build_id(file_search, "");
    for_each (directory, &file_search->search->options->debug_directories)
        file_search_at(file_search, NULL, "%s/%s", *directory, base_name(path));
}

static void try_user_file(struct file_search *file_search, const char *path, bool *is_unverified)
{
    const struct binary_identity *identity = file_search->target->identity;
    if (file_search->found)
        return;
    file_search->validate = validate_original;
    file_search_linked_original(file_search);
    file_search->validate = validate_copy;
    file_search_under(file_search, file_search->search->options->symfs, "%s", path);
    *is_unverified =
        file_search->found && !identity->build_id.size && file_search->found->file.status.st_ino != identity->inode;
    file_search->validate = validate_original;
    // With --symfs, this machine's file at the same path is probably another one.
    file_search->is_guessing = file_search->search->options->symfs != NULL;
    file_search_at(file_search, NULL, "%s", path);
    // The process may still run, in a container or from a file that has been deleted.
    file_search->is_guessing = true;
    AUTO_FREE char *root = format_string("/proc/%u/root", identity->pid);
    if (!file_search->found && access(root, F_OK) == 0) {
        file_search_at(file_search, root, "%s", path);
        file_search_at(file_search, NULL, "/proc/%u/map_files/%" PRIx64 "-%" PRIx64, identity->pid, identity->start,
                       identity->end);
        file_search_at(file_search, NULL, "/proc/%u/exe", identity->pid);
        AUTO_FREE char *open_file =
            file_search->found ? NULL : find_open_file(identity->pid, identity->path, identity->inode);
        if (open_file)
            file_search_at(file_search, NULL, "%s", open_file);
    }
    file_search_in_perf_cache(file_search, "elf");
    try_debug_directories(file_search, path);
}

static void try_own_vdso(struct file_search *file_search, const struct binary_identity *identity)
{
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR); // NOLINT(performance-no-int-to-ptr)
    bool may_be_ours = identity->build_id.size || (file_search->search->same_kernel && identity->start > UINT32_MAX);
    if (file_search->found || !header || !may_be_ours || header->e_ident[EI_CLASS] != ELFCLASS64)
        return;
    size_t size = header->e_shoff + (size_t)header->e_shnum * header->e_shentsize;
    file_search->is_guessing = true;
    file_search_consider(file_search, (struct file){.bytes = {memcpy(allocate(size, 1), header, size), size}},
                         "this machine's vdso");
}

// A 32-bit process has another vdso than we do.
static void try_process_vdso(struct file_search *file_search, const struct binary_identity *identity)
{
    enum { LARGEST_VDSO = 1 << 20 };
    if (file_search->found || !file_search->search->while_recording || !is_32_bit_vdso(identity))
        return;
    byte_buffer image = {0};
    read_process_memory(&image, identity->pid, identity->start, MIN(identity->end - identity->start, LARGEST_VDSO));
    file_search_consider(file_search, (struct file){.bytes = bytes_of(&image)}, "the process's vdso");
}

static void try_kernel_image(struct file_search *file_search)
{
    const struct search_options *options = file_search->search->options;
    const char *release = file_search->search->kernel_release;
    if (options->vmlinux)
        file_search_at(file_search, NULL, "%s", options->vmlinux);
    if (!file_search->build_id->size)
        return;
    file_search->is_guessing = true;
    file_search_by_build_id(file_search, ".debug");
    try_debug_directories(file_search, "vmlinux");
    file_search_in_perf_cache(file_search, "elf");
    static const char *const places[][2] = {
        {"/usr/lib/debug/boot/vmlinux-", ""},
        {"/usr/lib/debug/lib/modules/", "/vmlinux"},
        {"/lib/modules/", "/build/vmlinux"},
        {"/boot/vmlinux-", ""},
    };
    for (size_t i = 0; release && i < COUNT_OF(places); i++) {
        file_search_under(file_search, options->symfs, "%s%s%s", places[i][0], release, places[i][1]);
        file_search_at(file_search, NULL, "%s%s%s", places[i][0], release, places[i][1]);
    }
}

static void try_kernel_module(struct file_search *file_search, const char *path)
{
    file_search_under(file_search, file_search->search->options->symfs, "%s", path);
    if (!file_search->build_id->size)
        return;
    file_search->is_guessing = true;
    file_search_at(file_search, NULL, "%s", path);
    file_search_in_perf_cache(file_search, "elf");
    try_debug_directories(file_search, path);
}

struct elf *code_file_find(const struct search_target *target, bool *is_unverified)
{
    static const struct build_id no_id;
    const struct binary_identity *identity = target->identity;
    struct file_search file_search = file_search_begin(target, &identity->build_id, "binary");
    const char *path = file_search.path;
    if (identity->kind == BINARY_USER && !file_search.found && was_replaced_while_recording(target, path)) {
        file_search.build_id = &no_id;
    } else if (identity->kind == BINARY_USER) {
        try_user_file(&file_search, path, is_unverified);
    } else if (identity->kind == BINARY_VDSO) {
        file_search_in_perf_cache(&file_search, "vdso");
        try_own_vdso(&file_search, identity);
        try_process_vdso(&file_search, identity);
    } else if (identity->kind == BINARY_KERNEL) {
        try_kernel_image(&file_search);
    } else {
        try_kernel_module(&file_search, path);
    }
    if (identity->kind == BINARY_USER)
        file_search_debuginfod(&file_search, DEBUGINFOD_EXECUTABLE);
    // Debug info alone still gives names. A kernel's is too large to fetch for the inlined frames that it would add.
    file_search_by_build_id(&file_search, ".debug");
    if (identity->kind == BINARY_USER)
        file_search_debuginfod(&file_search, DEBUGINFOD_DEBUG_INFO);
    file_search_partial_copy(&file_search);
    return file_search_finish(&file_search);
}
