#include "formats/perf/load/collect.h"

#include "formats/perf/fingerprint.h"
#include "symbols/symbols_folder.h"

#include <fcntl.h>

struct collection {
    struct symbols_folder symbols;
    struct string_table saved;
    uint64_t size;
};

static bool save_file(struct collection *collection, const char *name, const struct file *file, struct error *error)
{
    size_t known = string_count(&collection->saved);
    if (intern_string(&collection->saved, name) < known)
        return true;
    collection->size += file->bytes.size;
    // Writing a file anew would fill its holes, and end its sharing with other recordings.
    struct stat present;
    return (fstatat(collection->symbols.folder, name, &present, AT_SYMLINK_NOFOLLOW) == 0 &&
            is_same_file(&present, &file->status)) ||
           symbols_folder_add(&collection->symbols, name, file->bytes, error);
}

bool perf_collect_files(struct perf_loader *loader, struct error *error)
{
    if (!loader->input->path)
        return fail(error, "%s: collect saves files beside a recording, so that must be a file too",
                    loader->input->name);
    struct collection collection = {0};
    bool saved = symbols_folder_open(&collection.symbols, loader->input->path, loader->recording.fingerprint,
                                     fingerprint_matches_file, error);
    const struct module_builder *modules = &loader->builder.modules;
    for_each (log, &modules->logs)
        for_each (used, &(*log)->used)
            saved = saved && save_file(&collection, used->entry_name, used->file, error);
    saved = saved && (!modules->kallsyms || save_file(&collection, "kallsyms", &modules->kallsyms->file, error));
    size_t count = string_count(&collection.saved) - 1;
    if (saved)
        profile_note(loader->profile, NOTE_NOTICE, "saved %zu file%s (%.1f MB) in %s. Copy that folder along with %s",
                     count, plural(count), (double)collection.size / 1e6, collection.symbols.path, loader->input->name);
    string_table_free(&collection.saved);
    symbols_folder_close(&collection.symbols);
    return saved;
}
