// Writes difffolded.pl's lines, `STACK BEFORE AFTER`. The script prints them in an order that changes from run to run;
// here they are sorted.
#pragma once

#include "base/error.h"
#include "compat/script_input.h"

#include <stdio.h>

struct difffolded_options {
    bool normalise, strip_addresses;
};

bool diff_folded(FILE *stream, const char *const paths[2], struct difffolded_options options, struct remarks *remarks,
                 struct error *error);
