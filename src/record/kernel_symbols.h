// The running kernel's symbols, for the recorder.
//
// The kernel takes a twentieth of a second to print /proc/kallsyms. The lines of its image cannot change until the next
// boot, so they are cached. Those of modules and BPF programs come last, and are read only if they are asked for.
#pragma once

#include "base/byte_buffer.h"
#include "base/file.h"
#include "base/parallel.h"

// A zeroed one has no symbols. Threads may share it once it is open.
struct kernel_symbols {
    const char *start_name;        // of the symbol at `text_start`
    uint64_t text_start, text_end; // of the image's code; 0 if the addresses are hidden
    uint64_t last_address;         // of the image's symbols
    struct bytes image;            // its lines, in the order of their addresses
    struct file cached;

    struct once read;
    struct file whole;   // /proc/kallsyms
    byte_buffer modules; // the lines after the image's, sorted
};

// Cannot fail: without a cache it is slower, and without /proc/kallsyms there are no symbols.
void kernel_symbols_open(struct kernel_symbols *symbols);

static inline bool kernel_image_covers(const struct kernel_symbols *symbols, uint64_t address)
{
    return address >= symbols->text_start && address <= symbols->last_address;
}

// Returns the whole of /proc/kallsyms. The first call may be slow.
struct bytes kernel_symbols_read_all(struct kernel_symbols *symbols);

// Appends the lines that name the addresses, and those by which a reader knows the kernel. The symbol after a function
// gets the type '?' unless it is wanted too, so that it only marks that function's end. This reorders `addresses`.
void kernel_symbols_select(struct kernel_symbols *symbols, number_vector *addresses, byte_buffer *lines);

void kernel_symbols_close(struct kernel_symbols *symbols);
