// The symbols folder, INPUT.symbols, which keeps the files that symbolize a recording beside it. docs/symbols-folder.md
// has the layout.
//
// A folder belongs to the recording whose fingerprint is in its manifest, even if either has been renamed.
#pragma once

#include "base/error.h"
#include "base/file.h"
#include "base/text.h"

enum { STORE_VERSION = 1 };

// A file that is too large to copy whole has up to two entries, whose names are the usual one with these suffixes.
#define STORE_ORIGINAL_SUFFIX "-original" // a hard link, which changes if the original is overwritten
#define STORE_PARTIAL_SUFFIX "-partial"   // a copy without some of the code or debug info

enum store_state { STORE_ABSENT, STORE_USABLE, STORE_FOREIGN, STORE_TOO_NEW, STORE_UNREADABLE };

// Returns the path of a recording's own folder, as a string to free().
char *store_path_of(const char *input);

// Returns whether the folder at this path can serve the recording that has this fingerprint. A folder without a
// manifest was put together by hand, and is usable.
enum store_state store_check(const char *symbols, uint64_t fingerprint);

// Looks beside a renamed or copied recording for the folder that it had. Returns a path to free(), or NULL.
char *store_find_by_fingerprint(const char *input, uint64_t fingerprint);

// Tells whether the file at `path` is the recording that has this fingerprint.
typedef bool store_recording_test(const char *path, uint64_t fingerprint);

// Frees the name INPUT.symbols for another recording. The folder goes to its own recording if that lies beside it under
// any name, and else takes the place of a folder whose recording is gone. Returns false with errno set.
bool store_set_aside(const char *input, store_recording_test *is_recording);

// A folder that is being written. It may be renamed meanwhile. Nothing is written through a symbolic link, for root may
// be writing into a folder of someone else's.
struct store {
    char *path; // as it was when opened, for messages
    int folder;
};

// Creates or opens the recording's folder and writes its manifest. Another recording's folder is first set aside. Close
// the folder even after a failure.
bool store_open(struct store *symbols, const char *input, uint64_t fingerprint, store_recording_test *is_recording,
                struct error *error);
void store_close(struct store *symbols);

// Writes one file, whole or not at all. `name` must be one that perflame made, never a path from a recording.
bool store_add(const struct store *symbols, const char *name, struct bytes content, struct error *error);

// Renames a subfolder, unless it is absent or the new name is taken.
bool store_rename(const struct store *symbols, const char *from, const char *to, struct error *error);

// A file that the caller makes as `staging` in `folder`, and that then appears under its name at once.
struct store_entry {
    int folder;
    struct short_text staging;
};

// Creates the folders that `name` lies in. These two return false with errno set. End the entry even after a failure.
bool store_entry_begin(struct store_entry *entry, const struct store *symbols, const char *name);
bool store_entry_commit(const struct store_entry *entry, const char *name);

// Removes what has not been committed. Leaves errno as it is.
void store_entry_end(struct store_entry *entry);

// Sets an error that says what errno means for the file `name`, and returns false.
bool store_fail(const struct store *symbols, const char *name, struct error *error);
