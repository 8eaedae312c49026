// The search for one ELF file. The caller begins it, tries places in the order of preference, and finishes it. The
// first file that passes validation wins, and later tries do nothing. Every failed try is noted in the search log.
#pragma once

#include "symbols/identity.h"
#include "symbols/search.h"

// The binary for which files are sought. All members are borrowed.
struct search_target {
    const struct binary_identity *identity;
    struct search_context *search;
    struct search_log *log;
    struct elf *code; // the binary's own file, once it has been found
};

struct file_search {
    const struct search_target *target;
    struct search_context *search;   // the target's
    const struct build_id *build_id; // a candidate must have this build id, unless it is NULL or has no size
    char *entry_name;                // the file's name in the symbols folder; owned
    char *path, *directory;          // of the binary, as recorded; owned
    // An optional further check. It returns NULL to accept the candidate, and otherwise the reason, which is "" for a
    // file that is right but useless.
    const char *(*validate)(const struct file_search *file_search, struct elf *candidate);
    const void *context; // for `validate`
    bool is_guessing;    // the next places are not expected to match, so a wrong file there is a miss and not a refusal
    struct elf *found;
    bool is_partial; // what was found is a partial copy
};

// Begins the search for the binary's file that has this role, such as "debug", and tries the symbols folder.
struct file_search file_search_begin(const struct search_target *target, const struct build_id *build_id,
                                     const char *role);

// Tries a formatted path under `root`, which may be NULL.
void file_search_at(struct file_search *file_search, const char *root, const char *format, ...) PRINTF_LIKE(3, 4);

// Tries a formatted path under `root`, and does nothing if `root` is NULL.
#define file_search_under(file_search, root, ...) ((root) ? file_search_at(file_search, root, __VA_ARGS__) : (void)0)

// Tries a file that is already open, and takes ownership of it. Call it only while nothing has been found.
void file_search_consider(struct file_search *file_search, struct file file, const char *place);

// Tries `suffix` after the build id's path in each debug folder.
void file_search_by_build_id(struct file_search *file_search, const char *suffix);

// Tries `name` among what perf's cache has for the build id.
void file_search_in_perf_cache(struct file_search *file_search, const char *name);

// Tries the hard link that the symbols folder has to a file that was too large to copy. Set `validate` first, because
// the file may have been overwritten.
void file_search_linked_original(struct file_search *file_search);

// Tries the partial copy of such a file, as a last resort. Clears `validate`.
void file_search_partial_copy(struct file_search *file_search);

// Asks the debuginfod servers, if the user has named any and the recording is over.
void file_search_debuginfod(struct file_search *file_search, enum debuginfod_part part);

// Ends the search. Returns the file, which now belongs to the log, or NULL.
struct elf *file_search_finish(struct file_search *file_search);
