// The hash that a linker writes into a binary to identify it.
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

struct build_id build_id_from(struct bytes bytes);
struct build_id_text build_id_hex(const struct build_id *id);

// perf keeps at most 20 bytes of an id, and older versions pad shorter ones with zeros, so that is what counts.
bool build_ids_match(const struct build_id *a, const struct build_id *b);

// Looks through ELF notes.
struct build_id build_id_in_notes(struct cursor notes);
