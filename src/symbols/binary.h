// One piece of recorded code, and the files that describe it: the right ones or none. Each is looked for when first
// needed, by any thread.
#pragma once

#include "object/frame_index.h"
#include "symbols/search.h"

enum binary_kind { BINARY_USER, BINARY_VDSO, BINARY_KERNEL, BINARY_KERNEL_MODULE };

// What the recording knows. 0 is unknown.
struct binary_identity {
    enum binary_kind kind;
    const char *path;
    struct build_id build_id;
    bool id_is_late;       // it is that of whatever had the path when recording ended
    uint64_t first_mapped; // in the recording's clock
    uint64_t inode, generation;
    uint32_t pid;                      // a process that mapped it
    uint64_t start, end;               // where
    uint64_t first_offset, end_offset; // how much of the file was executable; for the kernel, see kernel.h
};

struct binary {
    struct binary_identity identity;
    struct search *search;
    struct search_log log;
    struct once code_sought, debug_sought;
    struct elf *code;   // or, failing that, a debug file
    struct elf *debug;  // `code` itself if it has debug info
    bool is_unverified; // `code` is a copy, and only its size could be checked
    struct elf *mini_debug, *supplement, *package;
    struct frame_index eh_frame, debug_frame;
};

// These give NULL if there is no such file.
struct elf *binary_code(struct binary *binary);
struct elf *binary_debug(struct binary *binary);

// Turns an offset in the mapped file into an address in the ELF file's own terms.
bool binary_address_of(struct binary *binary, uint64_t offset, uint64_t *address);

bool binary_find_frame(struct binary *binary, uint64_t address, struct frame_description *description);

// The path without the mark of a deleted file, as a string to free().
char *binary_plain_path(const struct binary_identity *identity);

// The place of one of its files in INPUT.symbols, as a string to free().
char *binary_store_name(const struct binary *binary, const char *file);

void binary_free(struct binary *binary);
