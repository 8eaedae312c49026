// The versions of a file that has no build id and is overwritten in place. They share path, inode and generation, so
// the recorder stores a 64-bit version with each mapping, which readers take as its generation:
//
//   bits 40 to 63   a tag: one of the constants below, or a hash of the file's size and time of modification
//   bits 32 to 39   a serial number, for versions that have the same tag
//   bits 0 to 31    the inode's generation
#pragma once

#include "base/clock.h"
#include "base/hash.h"

#include <stdbool.h>
#include <sys/stat.h>

// These numbers are stored.
enum {
    FILE_VERSION_NONE = 0,      // another recorder wrote the mapping
    FILE_VERSION_UNCHECKED = 1, // the file was no longer at its path
    FILE_VERSION_MISSED = 2,    // it was overwritten before the recorder looked, so no file is that version
    FILE_VERSION_FIRST_HASH = 3,
    FILE_VERSION_TAG_COUNT = 1 << 24,
};

// Returns the tag of the version that a file with this status holds.
static inline uint32_t file_version_tag_of(const struct stat *status)
{
    uint64_t hash = XXH64("", 0, XXH64("", 0, nanoseconds_of(status->st_mtim)) ^ (uint64_t)status->st_size);
    return FILE_VERSION_FIRST_HASH + (uint32_t)(hash % (FILE_VERSION_TAG_COUNT - FILE_VERSION_FIRST_HASH));
}

static inline uint64_t file_version_pack(uint32_t tag, uint8_t serial, uint32_t inode_generation)
{
    return (uint64_t)tag << 40 | (uint64_t)serial << 32 | inode_generation;
}

static inline uint32_t file_version_tag(uint64_t generation)
{
    return (uint32_t)(generation >> 40);
}

// Whether the file with this status can be the version that was mapped.
static inline bool file_version_allows(uint64_t generation, const struct stat *status)
{
    uint32_t tag = file_version_tag(generation);
    return tag == FILE_VERSION_NONE || tag == FILE_VERSION_UNCHECKED || tag == file_version_tag_of(status);
}
