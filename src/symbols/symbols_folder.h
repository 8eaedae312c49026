// The symbols folder, INPUT.symbols, which keeps the files that symbolize a recording beside it. docs/symbols-folder.md
// has the layout.
//
// A folder belongs to the recording whose fingerprint is in its manifest, even if either has been renamed.
#pragma once

#include "base/error.h"
#include "base/file.h"
#include "base/text.h"

enum { SYMBOLS_FOLDER_VERSION = 1 };

// A file that is too large to copy whole has up to two entries, whose names are the usual one with these suffixes.
#define SYMBOLS_FOLDER_ORIGINAL_SUFFIX "-original" // a hard link, which changes if the original is overwritten
#define SYMBOLS_FOLDER_PARTIAL_SUFFIX "-partial"   // a copy without some of the code or debug info

enum symbols_folder_state {
    SYMBOLS_FOLDER_ABSENT,
    SYMBOLS_FOLDER_USABLE,
    SYMBOLS_FOLDER_FOREIGN,
    SYMBOLS_FOLDER_TOO_NEW,
    SYMBOLS_FOLDER_UNREADABLE
};

// Returns the path of a recording's own folder, as a string to free().
char *symbols_folder_path_of(const char *input);

// Returns whether the folder at this path can serve the recording that has this fingerprint. A folder without a
// manifest was put together by hand, and is usable.
enum symbols_folder_state symbols_folder_check(const char *symbols, uint64_t fingerprint);

// Looks beside a renamed or copied recording for the folder that it had. Returns a path to free(), or NULL.
char *symbols_folder_find_by_fingerprint(const char *input, uint64_t fingerprint);

// Tells whether the file at `path` is the recording that has this fingerprint.
typedef bool symbols_folder_recording_test(const char *path, uint64_t fingerprint);

// Frees the name INPUT.symbols for another recording. The folder goes to its own recording if that lies beside it under
// any name, and else takes the place of a folder whose recording is gone. Returns false with errno set.
bool symbols_folder_set_aside(const char *input, symbols_folder_recording_test *is_recording);

// A folder that is being written. It may be renamed meanwhile. Nothing is written through a symbolic link, for root may
// be writing into a folder of someone else's.
struct symbols_folder {
    char *path; // as it was when opened, for messages
    int folder;
};

// Creates or opens the recording's folder and writes its manifest. Another recording's folder is first set aside. Close
// the folder even after a failure.
bool symbols_folder_open(struct symbols_folder *symbols, const char *input, uint64_t fingerprint,
                         symbols_folder_recording_test *is_recording, struct error *error);
void symbols_folder_close(struct symbols_folder *symbols);

// Writes one file, whole or not at all. `name` must be one that perflame made, never a path from a recording.
bool symbols_folder_add(const struct symbols_folder *symbols, const char *name, struct bytes content,
                        struct error *error);

// Renames a subfolder, unless it is absent or the new name is taken.
bool symbols_folder_rename(const struct symbols_folder *symbols, const char *from, const char *to, struct error *error);

// A file that the caller makes as `staging` in `folder`, and that then appears under its name at once.
struct symbols_entry {
    int folder;
    struct short_text staging;
};

// Creates the folders that `name` lies in. These two return false with errno set. End the entry even after a failure.
bool symbols_entry_begin(struct symbols_entry *entry, const struct symbols_folder *symbols, const char *name);
bool symbols_entry_commit(const struct symbols_entry *entry, const char *name);

// Removes what has not been committed. Leaves errno as it is.
void symbols_entry_end(struct symbols_entry *entry);

// Sets an error that says what errno means for the file `name`, and returns false.
bool symbols_folder_fail(const struct symbols_folder *symbols, const char *name, struct error *error);
