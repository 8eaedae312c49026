// Ends the program with a clear message when it runs out of memory or descriptors, or a mapped file shrinks under it.
#pragma once

#include "base/error.h"

// Installs the handler of SIGBUS. Call it first in main().
void faults_init(void);

// Sets the exit status for such an end, which is EXIT_FAILED until then.
void faults_set_status(int status);

// A recording cannot be repeated, so between these two calls only a failed allocation ends the program. The missing
// part of a file that has shrunk reads as zeros. faults_end_tolerance() fails if a file was left unread meanwhile for
// lack of memory or descriptors.
void faults_begin_tolerance(void);
bool faults_end_tolerance(struct error *error);
