// Decides which parts of an ELF file go into its snapshot. The parts keep their offsets, and the rest becomes holes.
#pragma once

#include "object/elf.h"

// Copying this much takes well under a second. A file that is no larger is copied whole.
#define SNAPSHOT_BUDGET (UINT64_C(256) << 20)

struct snapshot_extent {
    uint64_t start, end; // on page boundaries, or at the file's end
};

struct snapshot_plan {
    VECTOR(struct snapshot_extent) extents; // in order, and apart
    uint64_t size;                          // their sum
    index_vector omitted_sections;
    bool is_partial; // code or debug info that readers use did not fit
};

// Takes the headers, the symbols and the unwind tables, whatever their size; then the code, and then the debug info, if
// each fits in what is left of `budget`. Large sections that no reader uses are left out.
void snapshot_plan_init(struct snapshot_plan *plan, const struct elf *elf, uint64_t budget);

void snapshot_plan_free(struct snapshot_plan *plan);
