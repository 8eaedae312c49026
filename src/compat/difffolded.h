// Writes difffolded.pl's lines, `STACK BEFORE AFTER`. The script prints them in an order that changes from run to run;
// here they are sorted.
#pragma once

#include "base/error.h"
#include "compat/script_input.h"

#include <stdio.h>

struct difffolded_options {
    bool normalise;       // -n: scale the first file's counts to the second's total
    bool strip_addresses; // -s: write each hexadecimal address as 0x...
};

// Reads the files of before and after, of which "-" is standard input, and writes a line for each stack in either.
// Lines without a count are reported in `remarks`. Fails, and writes nothing, if a file cannot be read or if -n has no
// counts to scale. Write errors are left in the stream.
bool diff_folded(FILE *stream, const char *const paths[2], struct difffolded_options options, struct remarks *remarks,
                 struct error *error);
