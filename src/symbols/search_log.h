// Records where the search for one module's files has looked and why each place failed, for warnings and `diagnose`.
// The log also owns the ELF files that were found.
#pragma once

#include "base/arena.h"
#include "base/vector.h"
#include "object/elf.h"

struct used_file {
    const char *entry_name; // its name in the symbols folder
    const struct file *file;
};

// A zeroed log is ready. Any thread may add to it; read it only when the searches are over.
struct search_log {
    pthread_mutex_t lock;
    struct arena arena;
    string_vector misses;          // "PLACE: why not"
    string_vector refusals;        // the misses at which a file lay, but failed validation
    string_vector damage;          // "FILE: what is wrong"
    const char *shortage;          // a miss for lack of memory or descriptors, or NULL
    VECTOR(struct used_file) used; // what `perflame collect` copies
    VECTOR(struct elf *) files;    // owned
    const struct elf *partial;     // one of them that is a partial copy, or NULL
};

enum search_log_list { SEARCH_LOG_MISS, SEARCH_LOG_REFUSAL, SEARCH_LOG_DAMAGE, SEARCH_LOG_SHORTAGE };

// Adds "PLACE: REASON" to `misses`, and also to the chosen list. Copies both strings.
void search_log_note(struct search_log *log, enum search_log_list list, const char *place, const char *reason);

// Joins a root, which may be NULL, and a path, as a string to free().
char *search_log_place(const char *root, const char *path);

// Opens `path` under `root`, which may be NULL. On failure, notes a miss and returns false. The caller closes the file.
bool search_log_open(struct search_log *log, struct file *file, const char *root, const char *path);

// Opens a file like search_log_open(), and converts text that another system saved to UTF-8 with LF.
bool search_log_open_text(struct search_log *log, struct file *file, const char *root, const char *path);

// Notes that a file gave names. The file is borrowed, and must last as long as the log.
void search_log_use(struct search_log *log, const char *entry_name, const struct file *file);

// Takes ownership of a file, which search_log_free() closes.
void search_log_keep(struct search_log *log, struct elf *elf, bool is_partial);

void search_log_free(struct search_log *log);
