// Fills OUTPUT.symbols with all that naming a recording needs, so that no rebuild, upgrade or exit costs it its names.
//
// A binary is saved soon after its first sample, by a thread of the archive's own, because it may be overwritten while
// the recording goes on, and because the thread that reads the rings must not wait for a copy.
#pragma once

#include "formats/perf/recording.h"
#include "process/resolver.h"
#include "record/jit_files.h"
#include "record/kernel_symbols.h"
#include "record/snapshot_cache.h"

struct archived_binary {
    bool is_sampled;
    bool has_foreign_code;     // Code ran in it that no ELF segment holds, which only a perf map can name.
    bool may_have_split_units; // so that its sampled addresses are collected
    char *first_folder;        // in the symbols folder, before any late build id; NULL unless it is sampled
};

// A file that changed while it was being saved.
struct overwritten_file {
    char *name; // in the symbols folder
    const char *path;
};

// How much of kallsyms is meant.
enum kernel_part { KERNEL_NOTHING, KERNEL_IMAGE, KERNEL_WITH_MODULES };

struct symbol_archive {
    struct recording *recording;
    struct module_map *module_map;
    const struct logger *logger;
    struct jit_files jit;
    struct kernel_symbols *kernel_symbols; // the caller's

    size_t mappings_seen, locations_seen;
    VECTOR(struct archived_binary) binaries; // numbered as in the module map
    TABLE(struct location) split_locations;
    TABLE(uint64_t) kernel_addresses;
    enum kernel_part sampled_kernel;

    pthread_t thread;
    bool has_thread;
    pthread_mutex_t lock; // guards the next five
    pthread_cond_t wakeup;
    VECTOR(struct binary *) queue;
    size_t next_in_queue;
    enum kernel_part wanted_kernel, saved_kernel;
    bool is_closing;

    // While there is a thread, only it uses these.
    char *output; // NULL until the recording has a name
    uint64_t fingerprint;
    struct symbols_folder symbols;
    struct snapshot_cache cache;
    VECTOR(struct overwritten_file) overwritten;
    bool has_failed;
    struct error failure; // the first
};

// The archive borrows the other arguments. It must not move, and must be freed before the module map.
void symbol_archive_init(struct symbol_archive *archive, struct recording *recording, struct module_map *module_map,
                         const struct logger *logger);

// Gives the recording's path, once the file is there. Until then nothing is written.
void symbol_archive_set_output(struct symbol_archive *archive, const char *output);

// Takes in the new mappings. Call it after each update of the module map. Returns whether a JIT table has grown.
bool symbol_archive_update(struct symbol_archive *archive);

// Takes in the resolver's new locations, and queues their binaries. Call it after each sample, by which time the
// recording has its fingerprint.
void symbol_archive_note_locations(struct symbol_archive *archive, const struct resolver *resolver);

// Call this when the resolver starts afresh.
void symbol_archive_forget_locations(struct symbol_archive *archive);

// Call this before each write to a file that is still to grow. Only the end shows which kernel symbols are needed, so
// until then the folder gets them all, in case the recorder is killed.
void symbol_archive_checkpoint(struct symbol_archive *archive);

// Reads the names of the kernel's modules and BPF programs now, if any were sampled and that is still to do.
void symbol_archive_read_modules(struct symbol_archive *archive);

// Waits for the queued binaries, and appends the build ids of the sampled ones to the header's feature.
void symbol_archive_list_build_ids(struct symbol_archive *archive, byte_buffer *feature);

// Saves the rest, after symbol_archive_list_build_ids(). `output` is the recording's present path. If anything could
// not be saved, this warns and sets `has_failed`.
void symbol_archive_finish(struct symbol_archive *archive, const char *output);

// Also drops the snapshot cache's links to files that no recording has any more.
void symbol_archive_free(struct symbol_archive *archive);
