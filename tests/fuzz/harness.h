// The fuzzer's entry points into the parsers. Each gets the fuzzer's bytes, which are also in the file $FUZZED_FILE.
#pragma once

#include "base/cursor.h"
#include "profile/profile.h"

#include <stdio.h>

struct trial {
    struct bytes data;
    const char *input; // $FUZZED_INPUT: that file, or a recording or a folder that needs it
    FILE *nowhere;
};

extern unsigned profiles_written;

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

void try_reading(const struct trial *trial);

// Reading CTF happens in a child process, whose crashes are forgiven. These two go to our own code directly.
void try_salvaging(const struct trial *trial);
void try_decoding(const struct trial *trial);

void try_answers(const struct trial *trial);
void try_url(const struct trial *trial);
void try_scripts(const struct trial *trial);
void try_runtime_memory(const struct trial *trial);

// Runs the writers on a profile that the bytes have led to.
void write_profile(const struct trial *trial, const struct profile *profile);
