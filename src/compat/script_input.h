// Reads a script's input as Perl's <> does: the named files one after the other, or else standard input.
#pragma once

#include "base/byte_buffer.h"
#include "base/file.h"
#include "compat/perl.h"

struct script_input {
    const char *const *paths; // "-" is standard input
    size_t count, opened;
    struct remarks *remarks; // gets a warning for each file that cannot be read, which is skipped
    int descriptor;          // of the current file, or -1
    bool ends_line;          // the last byte that was read is a newline
};

// Returns an input that has opened nothing yet. The paths and the remarks are borrowed. Each file is closed when its
// end is reached, so an input that is read to its end needs no freeing.
struct script_input script_input_of(const string_vector *paths, struct remarks *remarks);

// Appends the next `size` bytes, or what is left. Each file's last line gets a newline if it has none. Returns false if
// nothing was left.
bool script_input_read(struct script_input *input, byte_buffer *buffer, size_t size);

// Reads the whole of an input that has not been read from. A single regular file is mapped, so its last line may lack
// a newline. The caller releases the file with file_close(), and must not read from the input again.
void script_input_load(struct script_input *input, struct file *file);
