#include "record/snapshot.h"

#include "base/clock.h"
#include "record/snapshot_plan.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/fs.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/statvfs.h>
#include <unistd.h>

enum { PIECE_SIZE = 4 << 20 };

struct snapshot {
    const struct symbols_folder *symbols;
    struct snapshot_cache *cache;
    const struct elf *elf;
    int source; // -1 if only the mapping is left of the file
    struct symbols_entry entry;
    struct snapshot_plan plan;
};

static int reopen(const struct elf *elf)
{
    int descriptor = elf->file.mapped ? open_regular_file(NULL, elf->path) : -1;
    struct stat status;
    if (descriptor >= 0 && (fstat(descriptor, &status) != 0 || !is_same_file(&status, &elf->file.status)))
        close_if_open(&descriptor);
    return descriptor;
}

static bool have_same_version(const struct stat *a, const struct stat *b)
{
    return a->st_size == b->st_size && nanoseconds_of(a->st_mtim) == nanoseconds_of(b->st_mtim);
}

// Returns the ELF file that the descriptor has now, to close; or NULL.
static struct elf *read_elf(int descriptor)
{
    struct file file;
    return file_load(&file, descriptor) ? elf_open(file, "") : NULL;
}

// A file that was only touched still has its build id.
static bool source_has_changed(const struct snapshot *snapshot)
{
    const struct elf *elf = snapshot->elf;
    struct stat status;
    if (snapshot->source < 0 || fstat(snapshot->source, &status) != 0 || have_same_version(&status, &elf->file.status))
        return false;
    struct elf *present = status.st_size == elf->file.status.st_size ? read_elf(snapshot->source) : NULL;
    bool changed = !present || !build_ids_match(&present->build_id, &elf->build_id);
    elf_close(present);
    return changed;
}

// A mapping is made first and then moved, because a failed mmap() over the pages could leave none there.
static void map_from(const struct snapshot *snapshot, int copy)
{
    const struct file *file = &snapshot->elf->file;
    for (size_t i = 0; file->mapped && i < snapshot->plan.extents.count; i++) {
        struct snapshot_extent extent = snapshot->plan.extents.items[i];
        size_t size = extent.end - extent.start;
        void *pages = mmap(NULL, size, PROT_READ, MAP_PRIVATE, copy, (off_t)extent.start);
        if (pages != MAP_FAILED &&
            mremap(pages, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, file->bytes.data + extent.start) == MAP_FAILED)
            munmap(pages, size);
    }
}

static bool have_same_bytes(const struct elf *a, const struct elf *b, uint64_t offset, uint64_t size)
{
    bool same = true;
    for (uint64_t done = 0; same && done < MIN(size, a->file.bytes.size); done += PIECE_SIZE) {
        struct bytes first = bytes_slice(a->file.bytes, offset + done, MIN(size - done, PIECE_SIZE));
        struct bytes second = bytes_slice(b->file.bytes, offset + done, first.size);
        same = first.size == second.size && (!first.size || memcmp(first.data, second.data, first.size) == 0);
        file_release(&a->file, first);
        file_release(&b->file, second);
    }
    return same;
}

static bool has_same_content(const struct elf *copy, const struct elf *elf)
{
    if (elf->build_id.size)
        return build_ids_match(&copy->build_id, &elf->build_id);
    if (elf->file.bytes.size <= SNAPSHOT_BUDGET)
        return have_same_bytes(copy, elf, 0, elf->file.bytes.size);
    // Comparing all of a large file would take as long as copying it.
    bool same = copy->section_count == elf->section_count;
    for (size_t i = 0; same && i < copy->section_count; i++)
        same = copy->sections[i].type == SHT_NOBITS ||
               have_same_bytes(copy, elf, copy->sections[i].offset, MIN(copy->sections[i].size, 4 * PIECE_SIZE));
    return same;
}

// A snapshot has the size and the time of modification of its original, until someone writes to it.
static bool looks_like_snapshot(const struct stat *status, const struct elf *elf)
{
    return S_ISREG(status->st_mode) && status->st_uid == geteuid() && !(status->st_mode & 0222) &&
           have_same_version(status, &elf->file.status) && !is_same_file(status, &elf->file.status);
}

// The file is checked once more after it has been linked, when nobody can exchange it any longer.
static bool reuse_file(struct snapshot *snapshot, const char *path, const char *name)
{
    const struct symbols_entry *entry = &snapshot->entry;
    struct stat status;
    if (lstat(path, &status) != 0 || !looks_like_snapshot(&status, snapshot->elf) ||
        linkat(AT_FDCWD, path, entry->folder, entry->staging.text, 0) != 0)
        return false;
    int descriptor = openat(entry->folder, entry->staging.text, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    struct elf *copy = descriptor >= 0 && fstat(descriptor, &status) == 0 && looks_like_snapshot(&status, snapshot->elf)
                           ? read_elf(descriptor)
                           : NULL;
    bool reused = copy && has_same_content(copy, snapshot->elf) && symbols_entry_commit(entry, name);
    elf_close(copy);
    if (reused)
        map_from(snapshot, descriptor);
    close_if_open(&descriptor);
    unlinkat(entry->folder, entry->staging.text, 0);
    return reused;
}

static bool reuse(struct snapshot *snapshot, const char *name)
{
    AUTO_FREE string_vector paths = {0};
    if (snapshot->elf->file.mapped)
        snapshot_cache_list(snapshot->cache, name, &snapshot->elf->file.status, &paths);
    bool reused = false;
    for_each (path, &paths)
        reused = reused || reuse_file(snapshot, *path, name);
    return reused;
}

// Where the kernel cannot copy, the mapping is written. That fails with EFAULT, and no signal, if the file has shrunk.
static bool copy_extent(const struct snapshot *snapshot, struct snapshot_extent extent, int copy)
{
    const struct file *file = &snapshot->elf->file;
    bool kernel_copies = snapshot->source >= 0;
    for (uint64_t offset = extent.start; offset < extent.end;) {
        struct bytes piece = {file->bytes.data + offset, MIN(extent.end - offset, PIECE_SIZE)};
        off64_t from = (off64_t)offset, to = from;
        ssize_t size = kernel_copies ? copy_file_range(snapshot->source, &from, copy, &to, piece.size, 0) : 0;
        if (!(kernel_copies = size > 0)) {
            size = pwrite(copy, piece.data, piece.size, (off_t)offset);
            file_release(file, piece);
        }
        if (size < 0 && errno != EINTR)
            return false;
        offset += (uint64_t)MAX(size, 0);
    }
    return true;
}

// Readers must not take a hole for content.
static bool mark_omitted_sections(const struct snapshot *snapshot, int copy)
{
    const struct elf *elf = snapshot->elf;
    const uint32_t type = elf->swap ? __builtin_bswap32(SHT_NOBITS) : SHT_NOBITS;
    for_each (section, &snapshot->plan.omitted_sections) {
        uint64_t header = elf->section_table.offset + (uint64_t)*section * elf->section_table.entry_size;
        if (pwrite(copy, &type, sizeof type, (off_t)(header + offsetof(Elf64_Shdr, sh_type))) != sizeof type)
            return false;
    }
    return true;
}

static bool copy_planned_parts(const struct snapshot *snapshot, int copy)
{
    // A copy that is bound to fail must not fill the disk under the recording first.
    struct statvfs disk;
    if (fstatvfs(copy, &disk) == 0 && disk.f_blocks &&
        snapshot->plan.size > (geteuid() ? disk.f_bavail : disk.f_bfree) * (uint64_t)disk.f_frsize) {
        errno = ENOSPC;
        return false;
    }
    for_each (extent, &snapshot->plan.extents)
        if (!copy_extent(snapshot, *extent, copy))
            return false;
    return ftruncate(copy, (off_t)snapshot->elf->file.bytes.size) == 0 && mark_omitted_sections(snapshot, copy);
}

static bool clone_whole(const struct snapshot *snapshot, int copy)
{
    return snapshot->source >= 0 && ioctl(copy, FICLONE, snapshot->source) == 0;
}

// The file is read-only, since other recordings will share it. Leaves errno set for SNAPSHOT_FAILED.
static enum snapshot_result create(struct snapshot *snapshot, const char *name,
                                   bool (*fill)(const struct snapshot *snapshot, int copy))
{
    const struct symbols_entry *entry = &snapshot->entry;
    int copy = openat(entry->folder, entry->staging.text, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0400);
    if (copy < 0)
        return SNAPSHOT_FAILED;
    // Closing any descriptor makes NFS report the writes that it has put off.
    bool filled = fill(snapshot, copy) && close(dup(copy)) == 0;
    int cause = errno;
    enum snapshot_result result = SNAPSHOT_FAILED;
    if ((!filled && cause == EFAULT) || source_has_changed(snapshot)) {
        result = SNAPSHOT_CHANGED;
    } else if (filled) {
        if (snapshot->elf->file.mapped)
            futimens(copy, (struct timespec[]){{.tv_nsec = UTIME_OMIT}, snapshot->elf->file.status.st_mtim});
        map_from(snapshot, copy);
        result = symbols_entry_commit(entry, name) ? SNAPSHOT_KEPT : SNAPSHOT_FAILED;
        cause = errno;
    }
    close(copy);
    unlinkat(entry->folder, entry->staging.text, 0);
    errno = cause;
    return result;
}

// People hand root's recordings to themselves with `chown -R`, which through a link would reach the original.
static bool may_link_original(const struct elf *elf)
{
    const char *invoker = geteuid() == 0 ? getenv("SUDO_UID") : NULL;
    uid_t user = invoker ? (uid_t)strtoul(invoker, NULL, 10) : geteuid();
    bool is_installed = starts_with(elf->path, "/usr/") || starts_with(elf->path, "/opt/") ||
                        starts_with(elf->path, "/lib") || starts_with(elf->path, "/proc/");
    return elf->file.status.st_uid == user && !(elf->file.status.st_mode & (S_ISUID | S_ISGID)) &&
           !(user == 0 && is_installed);
}

static bool link_original(const struct snapshot *snapshot, const char *name)
{
    if (snapshot->source < 0 || !may_link_original(snapshot->elf))
        return false;
    const struct symbols_entry *entry = &snapshot->entry;
    AUTO_FREE char *source = format_string("/proc/self/fd/%d", snapshot->source),
                   *link_name = format_string("%s" SYMBOLS_FOLDER_ORIGINAL_SUFFIX, name);
    bool linked = linkat(AT_FDCWD, source, entry->folder, entry->staging.text, AT_SYMLINK_FOLLOW) == 0 &&
                  symbols_entry_commit(entry, link_name);
    unlinkat(entry->folder, entry->staging.text, 0);
    return linked;
}

static enum snapshot_result share(const struct snapshot *snapshot, const char *name, enum snapshot_result result)
{
    if (result == SNAPSHOT_KEPT && snapshot->elf->file.mapped)
        snapshot_cache_add(snapshot->cache, snapshot->symbols, name, &snapshot->elf->file.status);
    return result;
}

static enum snapshot_result take(struct snapshot *snapshot, const char *name)
{
    const struct elf *elf = snapshot->elf;
    snapshot_plan_init(&snapshot->plan, elf, UINT64_MAX);
    enum snapshot_result result = reuse(snapshot, name) ? SNAPSHOT_KEPT : create(snapshot, name, clone_whole);
    if (result != SNAPSHOT_FAILED)
        return share(snapshot, name, result);
    // A file that is deleted or in a container cannot be found later, so all that readers use is worth its time.
    bool is_out_of_reach = snapshot->source < 0 || starts_with(elf->path, "/proc/");
    snapshot_plan_free(&snapshot->plan);
    snapshot_plan_init(&snapshot->plan, elf, is_out_of_reach ? UINT64_MAX : SNAPSHOT_BUDGET);
    if (!snapshot->plan.is_partial)
        return share(snapshot, name, create(snapshot, name, copy_planned_parts));

    bool linked = link_original(snapshot, name);
    AUTO_FREE char *partial = format_string("%s" SYMBOLS_FOLDER_PARTIAL_SUFFIX, name);
    result = reuse(snapshot, partial) ? SNAPSHOT_KEPT : create(snapshot, partial, copy_planned_parts);
    share(snapshot, partial, result);
    return result == SNAPSHOT_KEPT && !linked ? SNAPSHOT_PARTIAL : result;
}

enum snapshot_result snapshot_take(const struct symbols_folder *symbols, struct snapshot_cache *cache, const char *name,
                                   const struct elf *elf, struct error *error)
{
    // A stripped file has the name of its original, which is the better one to have.
    struct stat present;
    if (fstatat(symbols->folder, name, &present, AT_SYMLINK_NOFOLLOW) == 0 &&
        (uint64_t)present.st_size > elf->file.bytes.size)
        return SNAPSHOT_KEPT;
    struct snapshot snapshot = {.symbols = symbols, .cache = cache, .elf = elf, .source = reopen(elf)};
    enum snapshot_result result =
        symbols_entry_begin(&snapshot.entry, symbols, name) ? take(&snapshot, name) : SNAPSHOT_FAILED;
    if (result == SNAPSHOT_FAILED)
        symbols_folder_fail(symbols, name, error);
    symbols_entry_end(&snapshot.entry);
    snapshot_plan_free(&snapshot.plan);
    close_if_open(&snapshot.source);
    return result;
}
