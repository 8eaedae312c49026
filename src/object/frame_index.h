// Finds the entry of .eh_frame or .debug_frame that covers an address. The unwinder runs its instructions, and the
// symbolizer takes a function's bounds from it where there are no symbols.
#pragma once

#include "base/vector.h"
#include "object/elf.h"

// An FDE together with its CIE. The cursors point into the ELF file.
struct frame_description {
    uint64_t start, end;
    struct cursor initial_instructions, instructions;
    uint64_t code_alignment, return_register;
    int64_t data_alignment;
    uint64_t handlers; // the address of its table of exception handlers, or 0
    bool is_signal_frame;
};

struct frame_entry {
    uint64_t start, offset;
};

// A zeroed index is ready, and any thread may fill it on first use.
struct frame_index {
    struct once loaded;
    struct elf *elf;
    bool is_eh_frame;
    struct bytes section;
    uint64_t section_address;
    // The sorted table in .eh_frame_hdr, and the address that its entries are relative to. Without it, `entries` is
    // built.
    struct bytes header_table;
    uint64_t header_address;
    VECTOR(struct frame_entry) entries;
};

enum frame_section { EH_FRAME, DEBUG_FRAME };

// Returns false if `elf` is NULL or no sound entry covers the address. Always pass the same file and section with one
// index.
bool frame_index_find(struct frame_index *index, struct elf *elf, enum frame_section section, uint64_t address,
                      struct frame_description *description);

// Returns the address in this function at which an exception from the call at `address` lands, or 0.
uint64_t frame_landing_pad(const struct elf *elf, const struct frame_description *description, uint64_t address);

void frame_index_free(struct frame_index *index);
