// Reads a script's input as Perl's <> does: the named files one after the other, or else standard input.
#pragma once

#include "base/byte_buffer.h"
#include "base/file.h"
#include "compat/perl.h"

struct script_input {
    const char *const *paths; // "-" is standard input
    size_t count, opened;
    struct remarks *remarks; // hears of a file that cannot be read, which is skipped
    int descriptor;
    bool ends_line;
};

// The paths and the remarks are borrowed.
struct script_input script_input_of(const string_vector *paths, struct remarks *remarks);

// Appends up to `size` bytes, and fails at the end. Each file's last line gets a newline if it has none.
bool script_input_read(struct script_input *input, byte_buffer *buffer, size_t size);

// Reads the whole of an input that has not been read from. The caller closes the file.
void script_input_load(struct script_input *input, struct file *file);
