#include "record/file_versions.h"

#include "base/file.h"
#include "base/text.h"
#include "formats/perf/sample.h"
#include "symbols/file_version.h"

#include <unistd.h>

// The start of an MMAP2 record's body, if it has no build id. The path follows.
struct mmap2_fields {
    uint32_t pid, tid;
    uint64_t start, size, offset;
    uint32_t major, minor;
    uint64_t inode, generation;
    uint32_t protection, flags;
};

// JIT compilers map these by the thousand.
static bool is_memory(const char *path)
{
    return *path != '/' || starts_with(path, "//anon") || starts_with(path, "/memfd:") ||
           starts_with(path, "/dev/zero") || starts_with(path, "/SYSV") || starts_with(path, "/anon_hugepage");
}

// An overlay may put its layer's number in the upper bits of an inode number.
static bool stat_if_mapped(const char *root, const char *path, const struct mmap2_fields *mapping, struct stat *status)
{
    int descriptor = root ? open_regular_file(root, path) : -1;
    bool found = root ? descriptor >= 0 && fstat(descriptor, status) == 0 : stat(path, status) == 0;
    if (descriptor >= 0)
        close(descriptor);
    return found && (uint32_t)status->st_ino == (uint32_t)mapping->inode;
}

static bool stat_mapped_file(const struct mmap2_fields *mapping, const char *path, struct stat *status)
{
    if (stat_if_mapped(NULL, path, mapping, status))
        return true;
    char *root = format_string("/proc/%u/root", mapping->pid);
    bool found = stat_if_mapped(root, path, mapping, status);
    free(root);
    return found;
}

// The time of change counts, because `cp -p` sets that of modification back. A time in the future is a file server's,
// and says nothing.
static bool was_changed_after(const struct stat *status, uint64_t time)
{
    uint64_t age = clock_now(CLOCK_MONOTONIC) - time, now = clock_now(CLOCK_REALTIME);
    uint64_t changed = nanoseconds_of(status->st_ctim);
    return time && changed <= now && now - changed < age;
}

// The kernel lets nobody write to a program while it runs.
static bool is_running_program(uint32_t pid, const struct stat *status)
{
    char *link = format_string("/proc/%u/exe", pid);
    struct stat program;
    bool same = stat(link, &program) == 0 && is_same_file(&program, status);
    free(link);
    return same;
}

static uint64_t choose_generation(struct versioned_file *file, const struct mmap2_fields *mapping, const char *path,
                                  uint64_t time)
{
    uint32_t generation = (uint32_t)mapping->generation, known_generation = (uint32_t)file->generation;
    struct stat status;
    if (!stat_mapped_file(mapping, path, &status))
        return file_version_pack(FILE_VERSION_UNCHECKED, 0, generation);
    uint32_t tag = file_version_tag_of(&status);
    // Mappings that were read from /proc have no generation.
    bool looks_known = tag == file_version_tag(file->generation) &&
                       (!generation || !known_generation || generation == known_generation);
    if (looks_known && nanoseconds_of(status.st_ctim) == file->change_time)
        return file->generation;
    if (was_changed_after(&status, time) && !is_running_program(mapping->pid, &status))
        return looks_known ? file->generation : file_version_pack(FILE_VERSION_MISSED, 0, generation);
    uint8_t serial = file->generation ? (uint8_t)((file->generation >> 32) + 1) : 0;
    file->change_time = nanoseconds_of(status.st_ctim);
    return file->generation = file_version_pack(tag, serial, generation);
}

void file_versions_stamp(struct file_versions *versions, const struct perf_header *header, const struct record *record)
{
    struct mmap2_fields mapping;
    size_t size = cursor_left(&record->body);
    if (record->type != PERF_RECORD_MMAP2 || record->misc & PERF_RECORD_MISC_MMAP_BUILD_ID || size <= sizeof mapping)
        return;
    memcpy(&mapping, record->body.next, sizeof mapping);
    const char *path = (const char *)record->body.next + sizeof mapping;
    size_t length = strnlen(path, size - sizeof mapping);
    if (!mapping.inode || length == size - sizeof mapping || is_memory(path))
        return;
    struct perf_sample trailer;
    perf_sample_read_trailer(header, record, &trailer);
    struct versioned_file_key key = {XXH64(path, length, 0), mapping.inode};
    uint64_t generation = choose_generation(table_entry(&versions->files, &key), &mapping, path, trailer.time);
    memcpy((uint8_t *)record->body.next + offsetof(struct mmap2_fields, generation), &generation, sizeof generation);
}

void file_versions_free(struct file_versions *versions)
{
    table_free(&versions->files);
}
