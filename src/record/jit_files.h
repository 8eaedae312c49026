// The perf maps and jitdumps of recorded processes, held so that they outlast the process and its container.
#pragma once

#include "base/error.h"
#include "process/module_map.h"
#include "record/logger.h"
#include "symbols/store.h"

struct jit_process {
    uint32_t pid, inner_pid;
    uid_t owner;
    int directory;     // its /tmp, or -1 if that is ours
    int map, dump;     // -1 until they are there
    uint64_t map_read; // how far the map has been searched for trampolines
    bool is_jvm, was_asked, had_no_map, has_ended, is_saved;
};

// A zeroed one is ready.
struct jit_files {
    TABLE(struct jit_process) processes;
    // Whose maps we have switched on: every process's, or those of these and of their descendants.
    bool owns_all;
    TABLE(uint32_t) owned;
};

void jit_files_note_mapping(struct jit_files *files, const struct mapped_file *file, uint32_t pid);
void jit_files_note_fork(struct jit_files *files, uint32_t parent, uint32_t child);

// Opens the maps that have appeared. Returns whether one of the catalog's JIT tables has grown.
bool jit_files_update(struct jit_files *files, struct module_map *module_map);

// Has the process write its map, if it is a JVM.
void jit_files_ask_jvm(struct jit_files *files, uint32_t pid, const struct logger *logger);
void jit_files_ask_jvms(struct jit_files *files, const struct logger *logger);

bool jit_files_save(struct jit_files *files, const struct store *store, struct error *error);

// Deletes the maps that exist only because of us, and that no process still writes.
void jit_files_tidy(const struct jit_files *files);

// Tells `next` whose maps are ours.
void jit_files_hand_over(const struct jit_files *files, struct jit_files *next);

void jit_files_free(struct jit_files *files);
