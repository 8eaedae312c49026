// Looking for the files that name a recording's code, and remembering where we looked.
#pragma once

#include "base/arena.h"
#include "base/vector.h"
#include "object/elf.h"
#include "symbols/debuginfod.h"

struct map_option {
    uint32_t pid; // NONE for every process
    const char *path;
};

// What the user said. Any of it may be NULL or empty.
struct search_options {
    const char *symfs, *kallsyms, *vmlinux;
    string_vector debug_directories;
    VECTOR(struct map_option) maps;
};

struct search {
    const struct search_options *options;
    const char *store;      // INPUT.symbols, or NULL
    const char *perf_cache; // ~/.debug, or NULL
    const char *folder;     // the recording's, if it is one
    const char *kernel_release, *host;
    bool same_kernel;     // this machine runs the kernel that was recorded
    bool while_recording; // nothing slow is tried, and JIT tables are left for the recorder to fill
    // In nanoseconds since 1970, erring outwards; 0 when unknown. The second is known only for the very file that the
    // recorder wrote, and then a moment in the recording's clock is at most `wall_offset` later on the wall's.
    uint64_t recorded_until, recorded_from, wall_offset;
    struct debuginfod debuginfod;
};

struct used_file {
    const char *store_name; // its place in INPUT.symbols
    const struct file *file;
};

// What the search for one module's files has seen. A zeroed one is ready, for any thread.
struct search_log {
    pthread_mutex_t lock;
    struct arena arena;
    string_vector misses;   // "PLACE: why not"
    string_vector refusals; // the misses at which something lay, but the wrong thing
    string_vector damage;   // "FILE: what is wrong"
    const char *shortage;   // a miss for lack of memory or descriptors, or NULL
    VECTOR(struct used_file) used;
    VECTOR(struct elf *) files; // owned
    const struct elf *partial;  // one of them that is a partial copy, or NULL
};

enum search_log_list { SEARCH_LOG_MISS, SEARCH_LOG_REFUSAL, SEARCH_LOG_DAMAGE, SEARCH_LOG_SHORTAGE };

void search_log_note(struct search_log *log, enum search_log_list list, const char *place, const char *reason);

// Joins a root, which may be NULL, and a path, as a string to free().
char *place_name(const char *root, const char *path);

// Notes a miss if it cannot be opened.
bool search_log_open(struct search_log *log, struct file *file, const char *root, const char *path);

// The same, and text that another system saved becomes UTF-8 with LF.
bool search_log_open_text(struct search_log *log, struct file *file, const char *root, const char *path);

// The file must last as long as the trail.
void search_log_use(struct search_log *log, const char *store_name, const struct file *file);

void search_log_free(struct search_log *log);

// One ELF file being looked for. Once it is found, further tries do nothing.
struct file_search {
    struct search *search;
    struct search_log *log;
    const struct build_id *build_id; // checked if it has a size
    // Returns why the file will not do, or NULL. May be NULL.
    const char *(*validate)(const struct file_search *file_search, struct elf *candidate);
    const void *context;
    bool chance_places; // what lies at the next places is not expected to match, so a mismatch is no news
    struct elf *found;
    bool is_partial; // what was found is a partial copy
};

// `root` may be NULL.
void file_search_at(struct file_search *file_search, const char *root, const char *format, ...) PRINTF_LIKE(3, 4);

// The same, but nothing is tried if `root` is NULL.
#define file_search_under(file_search, root, ...) ((root) ? file_search_at(file_search, root, __VA_ARGS__) : (void)0)

// Takes the file over.
void file_search_consider(struct file_search *file_search, struct file file, const char *place);

// Tries `suffix` after the build id's path in each debug folder.
void file_search_by_build_id(struct file_search *file_search, const char *suffix);

// Tries `name` among what perf's cache has for the build id.
void file_search_in_perf_cache(struct file_search *file_search, const char *name);

// Tries the hard link that INPUT.symbols has to a file that was too large to copy. Set the objection first, because the
// file may have been overwritten.
void file_search_linked_original(struct file_search *file_search, const char *store_name);

// Tries the partial copy of such a file, which is a last resort.
void file_search_partial_copy(struct file_search *file_search, const char *store_name);

void file_search_debuginfod(struct file_search *file_search, enum debuginfod_part part);

// Gives what was found, which then belongs to the trail.
struct elf *file_search_finish(struct file_search *file_search, const char *store_name);
