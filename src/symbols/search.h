// Looking for the files that name a recording's code, and remembering where we looked.
#pragma once

#include "base/arena.h"
#include "base/vector.h"
#include "symbols/debuginfod.h"
#include "symbols/elf.h"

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
struct trail {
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

enum trail_list { TRAIL_MISS, TRAIL_REFUSAL, TRAIL_DAMAGE, TRAIL_SHORTAGE };

void trail_note(struct trail *trail, enum trail_list list, const char *place, const char *reason);

// Joins a root, which may be NULL, and a path, as a string to free().
char *place_name(const char *root, const char *path);

// Notes a miss if it cannot be opened.
bool trail_open(struct trail *trail, struct file *file, const char *root, const char *path);

// The same, and text that another system saved becomes UTF-8 with LF.
bool trail_open_text(struct trail *trail, struct file *file, const char *root, const char *path);

// The file must last as long as the trail.
void trail_use(struct trail *trail, const char *store_name, const struct file *file);

void trail_free(struct trail *trail);

// One ELF file being looked for. Once it is found, further tries do nothing.
struct hunt {
    struct search *search;
    struct trail *trail;
    const struct build_id *build_id; // checked if it has a size
    // Returns why the file will not do, or NULL. May be NULL.
    const char *(*objection)(const struct hunt *hunt, struct elf *candidate);
    const void *context;
    bool chance_places; // what lies at the next places is not expected to match, so a mismatch is no news
    struct elf *found;
    bool is_partial; // what was found is a partial copy
};

// `root` may be NULL.
void hunt_at(struct hunt *hunt, const char *root, const char *format, ...) PRINTF_LIKE(3, 4);

// The same, but nothing is tried if `root` is NULL.
#define hunt_under(hunt, root, ...) ((root) ? hunt_at(hunt, root, __VA_ARGS__) : (void)0)

// Takes the file over.
void hunt_consider(struct hunt *hunt, struct file file, const char *place);

// Tries `suffix` after the build id's path in each debug folder.
void hunt_by_build_id(struct hunt *hunt, const char *suffix);

// Tries `name` among what perf's cache has for the build id.
void hunt_in_perf_cache(struct hunt *hunt, const char *name);

// Tries the hard link that INPUT.symbols has to a file that was too large to copy. Set the objection first, because the
// file may have been overwritten.
void hunt_linked_original(struct hunt *hunt, const char *store_name);

// Tries the partial copy of such a file, which is a last resort.
void hunt_partial_copy(struct hunt *hunt, const char *store_name);

void hunt_debuginfod(struct hunt *hunt, enum debuginfod_part part);

// Gives what was found, which then belongs to the trail.
struct elf *hunt_finish(struct hunt *hunt, const char *store_name);
