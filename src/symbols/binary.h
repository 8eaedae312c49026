// One recorded executable, library or kernel, and the files that describe it. Each file is searched for when it is
// first needed, by any thread, and a file that fails validation is never used.
#pragma once

#include "object/frame_index.h"
#include "object/go_table.h"
#include "symbols/identity.h"
#include "symbols/search.h"

struct dwarf_unit;

// Set `identity` and `search`, which is borrowed, and zero the rest. The files stay open until binary_free().
struct binary {
    struct binary_identity identity;
    struct search_context *search;
    struct search_log log;
    struct once code_sought, debug_sought;
    atomic_bool is_claimed;                        // by a thread that prepares it for the symbolizer
    struct elf *code;                              // the file that was mapped or, failing that, its debug file
    struct elf *debug;                             // `code` itself if it has debug info
    bool is_unverified;                            // `code` is a copy, and only its size could be checked
    struct elf *mini_debug, *supplement, *package; // set by binary_debug(); debug_file.h describes them
    struct frame_index eh_frame, debug_frame;
    struct go_table go; // of `code`
};

// These return the file, or NULL if it was not found, in which case `log` says where the search looked.
struct elf *binary_code(struct binary *binary);
struct elf *binary_debug(struct binary *binary);

// Gives the binary its file, in place of a search. The file stays the caller's, and must outlive the binary.
void binary_set_code(struct binary *binary, struct elf *code);

// Converts an offset in the mapped file to an address in the ELF file. Returns false if there is no file, or no
// executable segment holds the offset.
bool binary_address_of(struct binary *binary, uint64_t offset, uint64_t *address);

// Finds the call frame information for an ELF address, in .eh_frame or else .debug_frame. Returns false if there is
// none.
bool binary_find_frame(struct binary *binary, uint64_t address, struct frame_description *description);

// Returns the name of one of its files in the symbols folder, as a string to free().
#define binary_entry_name(binary, role) binary_identity_entry(&(binary)->identity, role)

// Returns the split unit of a loaded skeleton unit of `debug`, or NULL. Close the unit's `dwarf` after use.
struct dwarf_unit *binary_find_split_unit(struct binary *binary, struct dwarf_unit *skeleton);

void binary_free(struct binary *binary);
