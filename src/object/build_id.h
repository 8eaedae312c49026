// A build id is the hash that a linker writes into a binary to identify it.
#pragma once

#include "base/cursor.h"

enum { MAX_BUILD_ID_SIZE = 32 };

struct build_id {
    uint8_t size; // 0 when there is none
    uint8_t bytes[MAX_BUILD_ID_SIZE];
};

struct build_id_text {
    char text[2 * MAX_BUILD_ID_SIZE + 1];
};

// Copies at most MAX_BUILD_ID_SIZE bytes. An id that is all zeros counts as none.
struct build_id build_id_from(struct bytes bytes);
struct build_id_text build_id_hex(const struct build_id *id);

// Returns whether both ids exist and agree in their first 20 bytes. perf keeps no more than that, and its older
// versions pad shorter ids with zeros.
bool build_ids_match(const struct build_id *a, const struct build_id *b);

// Returns the GNU build id among ELF notes. It has no size if there is none.
struct build_id build_id_in_notes(struct cursor notes);
