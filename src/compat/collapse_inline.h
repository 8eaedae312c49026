// Finds inlined functions for stackcollapse-perf.pl's --inline. That option promises the names that binutils give, so
// this module runs addr2line and nm, though never through a shell.
#pragma once

#include "compat/collapse_lines.h"

// Appends the functions at the frame's address, as add_frame_names() does; `with_context` adds their files and lines.
// Returns false and appends nothing if there is no answer, and the caller then uses the line's own symbol. `*error` is
// set to an errno if binutils could not be run.
bool add_inlined_names(text_buffer *text, const struct collapse_frame *frame, bool with_context, int *error);
