#include "record/file_versions.h"

#include "base/file.h"
#include "base/system.h"
#include "base/text.h"
#include "symbols/file_version.h"

#include <elf.h>
#include <inttypes.h>
#include <unistd.h>

_Static_assert(sizeof(struct versioned_file_key) == 2 * sizeof(uint64_t), "a hash key has no padding");

// A larger file is not rewritten within moments, and each of its generations would cost a snapshot.
enum { LARGEST_FRESH_FILE = 16 << 20 };

// An overlay may put its layer's number in the upper bits of an inode number.
static bool stat_if_mapped(const char *root, const char *path, const struct task_change *mapping, struct stat *status)
{
    AUTO_CLOSE int descriptor = root ? open_regular_file(root, path) : -1;
    bool found = root ? descriptor >= 0 && fstat(descriptor, status) == 0 : stat(path, status) == 0;
    return found && (uint32_t)status->st_ino == (uint32_t)mapping->map.inode;
}

static bool stat_mapped_file(const struct task_change *mapping, const char *path, struct stat *status)
{
    if (stat_if_mapped(NULL, path, mapping, status))
        return true;
    AUTO_FREE char *root = format_string("/proc/%u/root", mapping->pid);
    return stat_if_mapped(root, path, mapping, status);
}

// The time of change counts, because `cp -p` sets that of modification back. A time in the future is a file server's,
// and says nothing.
static bool was_changed_after(uint64_t changed, uint64_t time)
{
    uint64_t age = clock_now(CLOCK_MONOTONIC) - time, now = clock_now(CLOCK_REALTIME);
    return time && changed <= now && now - changed < age;
}

// The kernel lets nobody write to a program while it runs.
static bool is_running_program(uint32_t pid, const struct stat *status)
{
    AUTO_FREE char *link = format_string("/proc/%u/exe", pid);
    struct stat program;
    return stat(link, &program) == 0 && is_same_file(&program, status);
}

static uint64_t choose_version(struct versioned_file *file, const struct task_change *mapping,
                               const struct stat *status)
{
    uint32_t generation = (uint32_t)mapping->map.generation, known_generation = (uint32_t)file->version;
    uint32_t tag = file_version_tag_of(status);
    // Mappings that were read from /proc have no generation.
    bool looks_known =
        tag == file_version_tag(file->version) && (!generation || !known_generation || generation == known_generation);
    uint64_t changed = nanoseconds_of(status->st_ctim);
    // Mappings from different CPUs come in any order, so the known version may be later than this one.
    if (was_changed_after(changed, mapping->time) && !is_running_program(mapping->pid, status))
        return looks_known && !was_changed_after(file->change_time, mapping->time)
                   ? file->version
                   : file_version_pack(FILE_VERSION_MISSED, 0, generation);
    if (looks_known && changed == file->change_time)
        return file->version;
    uint8_t serial = file->version ? (uint8_t)((file->version >> 32) + 1) : 0;
    file->change_time = changed;
    return file->version = file_version_pack(tag, serial, generation);
}

// JIT compilers map a memfd by the thousand, so each is looked at once.
static bool is_elf_memfd(struct file_versions *versions, const struct task_change *mapping, const char *path)
{
    size_t known = versions->files.count;
    struct versioned_file_key key = {XXH64(path, strlen(path), 0), mapping->map.inode};
    struct versioned_file *file = table_entry(&versions->files, &key);
    if (versions->files.count > known) {
        AUTO_FREE char *link = find_open_file(mapping->pid, path, mapping->map.inode),
                       *program = format_string("/proc/%u/exe", mapping->pid),
                       *mapped = format_string("/proc/%u/map_files/%" PRIx64 "-%" PRIx64, mapping->pid,
                                               mapping->map.start, mapping->map.start + mapping->map.size);
        // Only a privileged user may open a file that the process has closed.
        AUTO_CLOSE int descriptor = open_regular_file(NULL, link ? link : access(mapped, R_OK) == 0 ? mapped : program);
        struct stat status;
        char magic[SELFMAG];
        file->version = descriptor >= 0 && fstat(descriptor, &status) == 0 && status.st_ino == mapping->map.inode &&
                        read(descriptor, magic, SELFMAG) == SELFMAG && memcmp(magic, ELFMAG, SELFMAG) == 0;
    }
    return file->version;
}

bool file_versions_identify(struct file_versions *versions, struct task_change *mapping, const char *path)
{
    bool has_id = mapping->map.build_id.size;
    if (!has_id && starts_with(path, "/memfd:") && is_elf_memfd(versions, mapping, path)) {
        mapping->map.generation = file_version_pack(FILE_VERSION_UNCHECKED, 0, 0);
        return true;
    }
    if (*path != '/' || is_memory_path(path) || !(has_id || mapping->map.inode))
        return false;
    struct stat status;
    bool is_found = has_id ? stat(path, &status) == 0 : stat_mapped_file(mapping, path, &status);
    bool is_fresh = is_found && status.st_size <= LARGEST_FRESH_FILE && mapping->time && versions->start_time &&
                    nanoseconds_of(status.st_ctim) > versions->start_time;
    if (is_fresh)
        versions->last_fresh = mapping->time;
    struct versioned_file_key key = {XXH64(path, strlen(path), 0), mapping->map.inode};
    // A build id names the version. But one that was overwritten before we looked may come back, and then a new
    // generation has it looked for again.
    if (has_id)
        mapping->map.generation = is_fresh ? (uint32_t)nanoseconds_of(status.st_ctim) | 1 : 0;
    else if (is_found)
        mapping->map.generation = choose_version(table_entry(&versions->files, &key), mapping, &status);
    else
        mapping->map.generation = file_version_pack(FILE_VERSION_UNCHECKED, 0, (uint32_t)mapping->map.generation);
    return !has_id;
}

void file_versions_free(struct file_versions *versions)
{
    table_free(&versions->files);
}
