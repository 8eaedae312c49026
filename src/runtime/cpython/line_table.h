// Finds an instruction's line in a code object's line table, which has had three formats.
#pragma once

#include "base/cursor.h"

// `offset` is in bytes. Returns 0 for an instruction that has no line, or that the table does not reach.
uint32_t cpython_line_at(unsigned minor, struct bytes table, uint32_t first_line, uint32_t offset);
