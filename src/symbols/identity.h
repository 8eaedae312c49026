// What a recording knows about a binary. Every file that claims to be the binary is validated against this.
#pragma once

#include "object/build_id.h"

enum binary_kind { BINARY_USER, BINARY_VDSO, BINARY_KERNEL, BINARY_KERNEL_MODULE };

// A member that is 0 is unknown.
struct binary_identity {
    enum binary_kind kind;
    const char *path;
    struct build_id build_id;
    bool id_is_late;       // the build id was read when recording ended, from whichever file had the path then
    uint64_t first_mapped; // in the recording's clock
    uint64_t inode, generation;
    uint32_t pid;                      // a process that mapped it
    uint64_t start, end;               // the addresses of that mapping
    uint64_t first_offset, end_offset; // the part of the file that was executable; for the kernel, see kernel.h
};

static inline bool is_32_bit_vdso(const struct binary_identity *identity)
{
    return identity->kind == BINARY_VDSO && identity->start && identity->start <= UINT32_MAX;
}

// Returns the path without the suffix " (deleted)", as a string to free().
char *binary_plain_path(const struct binary_identity *identity);

// Returns the name in the symbols folder of the binary's file that has this role, such as "debug", as a string to
// free().
char *binary_identity_entry(const struct binary_identity *identity, const char *role);
