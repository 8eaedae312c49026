// Writes gzip on several threads. The output is the same for any number of them.
#pragma once

#include <stdio.h>

// Returns a stream that compresses into `destination`, where write errors are left. fclose() finishes the data and
// leaves `destination` open.
__attribute__((returns_nonnull)) FILE *gzip_open(FILE *destination, unsigned jobs);
