// The arguments that named files, for each program that a recorded command started. They tell a build's jobs apart.
// perflame's recorder stores them in a feature section, which perf passes over. docs/recording.md has the layout.
#pragma once

#include "base/arena.h"
#include "base/byte_buffer.h"

enum { FEATURE_JOB_FILES = 220, JOB_FILES_VERSION = 1 };

struct job_files {
    uint32_t pid;
    const char *name;  // of the process, after its exec
    const char *files; // separated by spaces
};

typedef VECTOR(struct job_files) job_files_vector;

// Appends an entry to the section, which may be empty.
void job_files_write(byte_buffer *feature, struct job_files entry);

// Appends the section's whole entries, whose texts are copied to the arena. A section of a later version adds none.
void job_files_read(job_files_vector *entries, struct arena *arena, struct cursor section);
