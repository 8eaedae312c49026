// Holds the perf maps and jitdumps of recorded processes open, so that they outlast the process and its container, and
// saves them in the symbols folder.
#pragma once

#include "base/error.h"
#include "process/module_map.h"
#include "record/jit_switches.h"
#include "symbols/symbols_folder.h"

struct jit_process {
    uint32_t pid, inner_pid;
    uid_t owner;
    int directory;                // its /tmp, or -1 if that is ours
    int map, dump;                // -1 until they are there
    const char *dump_path;        // borrowed from the mapping
    uint64_t map_read, dump_read; // how far they have been read for unwinding
    uint32_t renewals;            // of its request, before the jitdump that is being read
    bool is_dotnet, has_ended, has_map, is_saved;
};

// Set `switches`, and leave the rest zeroed.
struct jit_files {
    struct jit_switches *switches;
    TABLE(struct jit_process) processes;
    // Every process has our variables, or else those in `owned` have.
    bool owns_all;
    TABLE(uint32_t) owned;
};

// Starts to watch the process if the mapping shows that it may have JIT code.
void jit_files_note_mapping(struct jit_files *files, const struct mapped_file *file, uint32_t pid);

// Starts to watch a process that runs code from a file which is no executable, as wasmtime's precompiled modules are.
void jit_files_watch(struct jit_files *files, uint32_t pid);

// A child has our variables if its parent has.
void jit_files_note_fork(struct jit_files *files, uint32_t parent, uint32_t child);

// Opens the maps that have appeared, and reads what unwinding needs. Returns whether one of the module map's JIT tables
// has grown.
bool jit_files_update(struct jit_files *files, struct module_map *module_map);

// Waits until the .NET processes that were asked have named all their code, and reads that. Call it at the end.
void jit_files_catch_up(struct jit_files *files, struct module_map *module_map);

// Copies the maps and jitdumps into the symbols folder. Fails at the first that cannot be written.
bool jit_files_save(struct jit_files *files, const struct module_map *module_map, const struct symbols_folder *symbols,
                    struct error *error);

// Deletes the files that exist only because of our variables, and that no process still writes. It tells the user which
// variables had an effect.
void jit_files_tidy(const struct jit_files *files, const struct module_map *module_map);

// Tells `next` which processes have our variables.
void jit_files_hand_over(const struct jit_files *files, struct jit_files *next);

void jit_files_free(struct jit_files *files);
