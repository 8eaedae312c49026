#include "symbols/symbols_folder.h"

#include "base/system.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

char *symbols_folder_path_of(const char *input)
{
    size_t length = strlen(input);
    while (length > 1 && input[length - 1] == '/')
        length--;
    return format_string("%.*s.symbols", (int)length, input);
}

static uint64_t number_after(const char *text, const char *key)
{
    const char *found = strstr(text, key);
    return found ? strtoull(found + strlen(key), NULL, 10) : 0;
}

struct manifest {
    enum symbols_folder_state state; // never SYMBOLS_FOLDER_FOREIGN
    bool exists;
    uint64_t fingerprint; // 0 if it is unknown, as it is for a recording without samples or without times
};

static struct manifest read_manifest(const char *symbols)
{
    struct stat status;
    if (stat(symbols, &status) != 0 || !S_ISDIR(status.st_mode))
        return (struct manifest){.state = SYMBOLS_FOLDER_ABSENT};
    CLEANUP(file_close) struct file file = {0};
    if (!file_open(&file, symbols, "manifest"))
        return (struct manifest){.state = errno == EACCES ? SYMBOLS_FOLDER_UNREADABLE : SYMBOLS_FOLDER_USABLE};
    AUTO_FREE char *text = format_string("%.*s", (int)MIN(file.bytes.size, 4096), (const char *)file.bytes.data);
    bool is_too_new = number_after(text, "perflame-symbols ") > SYMBOLS_FOLDER_VERSION;
    return (struct manifest){is_too_new ? SYMBOLS_FOLDER_TOO_NEW : SYMBOLS_FOLDER_USABLE, true,
                             number_after(text, "recording ")};
}

enum symbols_folder_state symbols_folder_check(const char *symbols, uint64_t fingerprint)
{
    struct manifest manifest = read_manifest(symbols);
    bool is_foreign = manifest.state == SYMBOLS_FOLDER_USABLE && manifest.exists && manifest.fingerprint != fingerprint;
    return is_foreign ? SYMBOLS_FOLDER_FOREIGN : manifest.state;
}

static void list_siblings(string_vector *paths, struct arena *arena, const char *symbols, const char *pattern)
{
    AUTO_FREE char *folder = directory_name(symbols);
    list_folder(paths, arena, folder, pattern);
}

char *symbols_folder_find_by_fingerprint(const char *input, uint64_t fingerprint)
{
    struct stat recording, status;
    if (!fingerprint || stat(input, &recording) != 0)
        return NULL;
    AUTO_FREE char *own = symbols_folder_path_of(input);
    char *found = NULL;
    AUTO_FREE string_vector candidates = {0};
    CLEANUP(arena_free) struct arena arena = {0};
    list_siblings(&candidates, &arena, own, "*.symbols");
    // In a shared folder, anyone could have put one there.
    for_each (symbols, &candidates)
        if (!found && lstat(*symbols, &status) == 0 &&
            (status.st_uid == recording.st_uid || status.st_uid == geteuid()) &&
            read_manifest(*symbols).fingerprint == fingerprint &&
            symbols_folder_check(*symbols, fingerprint) == SYMBOLS_FOLDER_USABLE)
            found = copy_string(*symbols);
    return found;
}

struct relocation {
    symbols_folder_recording_test *is_recording;
    string_vector candidates; // every file beside the folder
    struct arena arena;
};

// Returns the name that would put the folder beside its recording, or NULL if that is gone or already has a folder.
static const char *find_matching_name(struct relocation *relocation, const char *symbols)
{
    uint64_t fingerprint = read_manifest(symbols).fingerprint;
    for (size_t i = 0; fingerprint && i < relocation->candidates.count; i++) {
        const char *path = relocation->candidates.items[i];
        if (ends_with(path, ".symbols") || !relocation->is_recording(path, fingerprint))
            continue;
        const char *name = arena_format(&relocation->arena, "%s.symbols", path);
        if (symbols_folder_check(name, fingerprint) != SYMBOLS_FOLDER_USABLE)
            return name;
    }
    return NULL;
}

// A folder without our manifest is the user's, so it only gets a number after its name.
static void discard_folder(const char *path)
{
    AUTO_FREE char *manifest = read_text_file("%s/manifest", path);
    bool is_done = manifest && starts_with(manifest, "perflame-symbols ");
    if (is_done)
        remove_tree(path);
    for (unsigned number = 1; !is_done; number++) {
        AUTO_FREE char *name = format_string("%s.%u", path, number);
        is_done = rename_if_free(path, name) || errno != EEXIST;
    }
}

// Renames a folder. One that already has the name first moves to its own recording, or is discarded if that is gone.
static bool move_folder(struct relocation *relocation, const char *symbols, const char *name, unsigned depth)
{
    enum { LONGEST_CHAIN = 16 };
    if (symbols_folder_check(name, 0) != SYMBOLS_FOLDER_ABSENT) {
        const char *next = find_matching_name(relocation, name);
        if (!next)
            discard_folder(name);
        else if (depth == LONGEST_CHAIN || !move_folder(relocation, name, next, depth + 1))
            return false;
    }
    return rename(symbols, name) == 0;
}

bool symbols_folder_set_aside(const char *input, symbols_folder_recording_test *is_recording)
{
    AUTO_FREE char *symbols = symbols_folder_path_of(input);
    if (symbols_folder_check(symbols, 0) == SYMBOLS_FOLDER_ABSENT)
        return true;
    struct relocation relocation = {.is_recording = is_recording};
    struct arena *arena = &relocation.arena;
    const char *stem = arena_copy(arena, symbols, strlen(symbols) - strlen(".symbols"));
    const char *old = arena_format(arena, "%s.old", stem), *old_symbols = arena_format(arena, "%s.symbols", old);
    // The temporary name lets two folders swap names. If a later step fails, readers find the folder there too.
    const char *temporary = arena_format(arena, "%s.moved-%d.symbols", stem, gettid());
    bool moved = rename(symbols, temporary) == 0;
    int cause = errno;
    if (moved) {
        AUTO_FREE string_vector siblings = {0};
        list_siblings(&siblings, arena, symbols, "*");
        vector_push(&relocation.candidates, old); // preferred to a copy of it
        for_each (path, &siblings)
            vector_push(&relocation.candidates, *path);
        const char *name = find_matching_name(&relocation, temporary);
        uint64_t old_fingerprint = read_manifest(old_symbols).fingerprint;
        // Its recording may have been moved elsewhere, so it is kept until another such folder takes its place.
        if (!name)
            name = old_fingerprint && is_recording(old, old_fingerprint)
                       ? arena_format(arena, "%s.orphan.symbols", stem)
                       : old_symbols;
        move_folder(&relocation, temporary, name, 0);
    }
    vector_free(&relocation.candidates);
    arena_free(arena);
    errno = cause;
    return moved;
}

// Creates the folder if need be. Returns a descriptor, or -1 with errno set.
static int enter(int parent, const char *name)
{
    bool exists = mkdirat(parent, name, 0700) == 0 || errno == EEXIST;
    return exists ? openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC) : -1;
}

bool symbols_folder_fail(const struct symbols_folder *symbols, const char *name, struct error *error)
{
    return fail(error, "%s/%s: cannot write it: %s", symbols->path, name,
                errno == ENOTDIR ? "a link or a file stands where its folder belongs. Remove that" : strerror(errno));
}

bool symbols_folder_open(struct symbols_folder *symbols, const char *input, uint64_t fingerprint,
                         symbols_folder_recording_test *is_recording, struct error *error)
{
    *symbols = (struct symbols_folder){.path = symbols_folder_path_of(input), .folder = -1};
    enum symbols_folder_state state = symbols_folder_check(symbols->path, fingerprint);
    if ((state == SYMBOLS_FOLDER_FOREIGN || state == SYMBOLS_FOLDER_TOO_NEW) &&
        !symbols_folder_set_aside(input, is_recording))
        return fail(error, "%s: it is another recording's, and cannot be moved aside: %s", symbols->path,
                    strerror(errno));
    if ((symbols->folder = enter(AT_FDCWD, symbols->path)) < 0)
        return symbols_folder_fail(symbols, "manifest", error);
    AUTO_FREE char *manifest =
        format_string("perflame-symbols %d\nrecording %" PRIu64 "\n", SYMBOLS_FOLDER_VERSION, fingerprint);
    return symbols_folder_add(symbols, "manifest", (struct bytes){(const uint8_t *)manifest, strlen(manifest)}, error);
}

void symbols_folder_close(struct symbols_folder *symbols)
{
    if (symbols->path && symbols->folder >= 0)
        close(symbols->folder);
    free(symbols->path);
    *symbols = (struct symbols_folder){0};
}

bool symbols_entry_begin(struct symbols_entry *entry, const struct symbols_folder *symbols, const char *name)
{
    snprintf(entry->staging.text, sizeof entry->staging.text, ".%d.tmp", gettid());
    AUTO_FREE char *path = copy_string(name);
    char *rest = path;
    entry->folder = fcntl(symbols->folder, F_DUPFD_CLOEXEC, 0);
    while (entry->folder >= 0 && strchr(rest, '/')) {
        int parent = entry->folder;
        entry->folder = enter(parent, strsep(&rest, "/"));
        close(parent);
    }
    if (entry->folder >= 0)
        unlinkat(entry->folder, entry->staging.text, 0);
    return entry->folder >= 0;
}

bool symbols_entry_commit(const struct symbols_entry *entry, const char *name)
{
    return renameat(entry->folder, entry->staging.text, entry->folder, base_name(name)) == 0;
}

void symbols_entry_end(struct symbols_entry *entry)
{
    int cause = errno;
    if (entry->folder >= 0) {
        unlinkat(entry->folder, entry->staging.text, 0);
        close(entry->folder);
    }
    entry->folder = -1;
    errno = cause;
}

bool symbols_folder_add(const struct symbols_folder *symbols, const char *name, struct bytes content,
                        struct error *error)
{
    struct symbols_entry entry;
    int file = symbols_entry_begin(&entry, symbols, name)
                   ? openat(entry.folder, entry.staging.text, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600)
                   : -1;
    bool added = file >= 0 && write_all(file, content.data, content.size);
    added = file >= 0 && close(file) == 0 && added && symbols_entry_commit(&entry, name);
    symbols_entry_end(&entry);
    return added || symbols_folder_fail(symbols, name, error);
}

bool symbols_folder_rename(const struct symbols_folder *symbols, const char *from, const char *to, struct error *error)
{
    if (faccessat(symbols->folder, from, F_OK, 0) != 0)
        return true;
    struct symbols_entry source = {.folder = -1}, target = {.folder = -1};
    bool renamed = symbols_entry_begin(&source, symbols, from) && symbols_entry_begin(&target, symbols, to) &&
                   (renameat(source.folder, base_name(from), target.folder, base_name(to)) == 0 || errno == ENOTEMPTY ||
                    errno == EEXIST);
    symbols_entry_end(&source);
    symbols_entry_end(&target);
    return renamed || symbols_folder_fail(symbols, to, error);
}
