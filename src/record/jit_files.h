// Holds the perf maps and jitdumps of recorded processes open, so that they outlast the process and its container, and
// saves them in the symbols folder.
#pragma once

#include "base/error.h"
#include "process/module_map.h"
#include "record/logger.h"
#include "symbols/symbols_folder.h"

struct jit_process {
    uint32_t pid, inner_pid;
    uid_t owner;
    int directory;     // its /tmp, or -1 if that is ours
    int map, dump;     // -1 until they are there
    uint64_t map_read; // how far the map has been searched for trampolines
    bool is_jvm, was_asked, had_no_map, has_ended, is_saved;
};

// A zeroed set is empty.
struct jit_files {
    TABLE(struct jit_process) processes;
    // We have switched on the maps of every process, or else those of the processes in `owned`.
    bool owns_all;
    TABLE(uint32_t) owned;
};

// Starts to watch the process if the mapping shows that it may have JIT code.
void jit_files_note_mapping(struct jit_files *files, const struct mapped_file *file, uint32_t pid);

// A child's map is ours if its parent's is.
void jit_files_note_fork(struct jit_files *files, uint32_t parent, uint32_t child);

// Opens the maps that have appeared. Returns whether one of the module map's JIT tables has grown.
bool jit_files_update(struct jit_files *files, struct module_map *module_map);

// Has the process write its map, if it is a JVM. A failure becomes a warning.
void jit_files_ask_jvm(struct jit_files *files, uint32_t pid, const struct logger *logger);

// Calls jit_files_ask_jvm() for each JVM that has been seen.
void jit_files_ask_jvms(struct jit_files *files, const struct logger *logger);

// Copies the maps and jitdumps into the symbols folder. Fails at the first that cannot be written.
bool jit_files_save(struct jit_files *files, const struct symbols_folder *symbols, struct error *error);

// Deletes the maps that exist only because of us, and that no process still writes.
void jit_files_tidy(const struct jit_files *files);

// Tells `next` whose maps are ours.
void jit_files_hand_over(const struct jit_files *files, struct jit_files *next);

void jit_files_free(struct jit_files *files);
