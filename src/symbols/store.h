// INPUT.symbols: the files that name one recording, kept beside it. docs/symbols-folder.md has the layout.
#pragma once

#include "base/error.h"
#include "base/file.h"

enum { STORE_VERSION = 1 };

enum store_state { STORE_ABSENT, STORE_USABLE, STORE_FOREIGN, STORE_TOO_NEW, STORE_UNREADABLE };

// As a string to free().
char *store_path_of(const char *input);

// `fingerprint` is the recording's. A folder without a manifest has been put together by hand, and is usable.
enum store_state store_check(const char *store, uint64_t fingerprint);

// Moves the folder to where its recording goes when another takes the name: INPUT.old.
bool store_set_aside(const char *input);

// Makes the folder this recording's. One that was another's is set aside.
bool store_begin(const char *input, uint64_t fingerprint, struct error *error);

// Writes one file, whole or not at all. `name` is one of ours, never a path from a recording.
bool store_add(const char *store, const char *name, struct bytes content, struct error *error);
