#include "symbols/store.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

char *store_path_of(const char *input)
{
    size_t length = strlen(input);
    while (length > 1 && input[length - 1] == '/')
        length--;
    return format_string("%.*s.symbols", (int)length, input);
}

static uint64_t number_after(const char *text, const char *label)
{
    const char *found = strstr(text, label);
    return found ? strtoull(found + strlen(label), NULL, 10) : 0;
}

// Sets `fingerprint` to the manifest's, or to 0 if there is none. Never returns STORE_FOREIGN.
static enum store_state read_manifest(const char *store, bool *has_manifest, uint64_t *fingerprint)
{
    *has_manifest = false;
    *fingerprint = 0;
    struct stat status;
    if (stat(store, &status) != 0 || !S_ISDIR(status.st_mode))
        return STORE_ABSENT;
    struct file manifest;
    if (!(*has_manifest = file_open(&manifest, store, "manifest")))
        return errno == EACCES ? STORE_UNREADABLE : STORE_USABLE;
    char *text = format_string("%.*s", (int)MIN(manifest.bytes.size, 4096), (const char *)manifest.bytes.data);
    uint64_t version = number_after(text, "perflame-symbols ");
    *fingerprint = number_after(text, "recording ");
    free(text);
    file_close(&manifest);
    return version > STORE_VERSION ? STORE_TOO_NEW : STORE_USABLE;
}

// Returns 0 if it is unknown, as it is for a recording without samples or without times.
static uint64_t fingerprint_of(const char *store)
{
    bool has_manifest;
    uint64_t fingerprint;
    read_manifest(store, &has_manifest, &fingerprint);
    return fingerprint;
}

enum store_state store_check(const char *store, uint64_t fingerprint)
{
    bool has_manifest;
    uint64_t owner;
    enum store_state state = read_manifest(store, &has_manifest, &owner);
    return state == STORE_USABLE && has_manifest && owner != fingerprint ? STORE_FOREIGN : state;
}

static void list_siblings(string_vector *paths, struct arena *arena, const char *store, const char *pattern)
{
    char *folder = directory_name(store);
    list_folder(paths, arena, folder, pattern);
    free(folder);
}

char *store_find_by_fingerprint(const char *input, uint64_t fingerprint)
{
    struct stat recording, status;
    if (!fingerprint || stat(input, &recording) != 0)
        return NULL;
    char *own = store_path_of(input), *found = NULL;
    string_vector stores = {0};
    struct arena arena = {0};
    list_siblings(&stores, &arena, own, "*.symbols");
    // In a shared folder, anyone could have put one there.
    for_each (store, &stores)
        if (!found && lstat(*store, &status) == 0 &&
            (status.st_uid == recording.st_uid || status.st_uid == geteuid()) &&
            fingerprint_of(*store) == fingerprint && store_check(*store, fingerprint) == STORE_USABLE)
            found = copy_string(*store);
    vector_free(&stores);
    arena_free(&arena);
    free(own);
    return found;
}

struct relocation {
    store_recording_test *is_recording;
    string_vector candidates; // every file beside the folder
    struct arena arena;
};

// Returns the name that the folder should have: that of its recording's, if the recording lacks one. Else NULL.
static const char *find_rightful_name(struct relocation *relocation, const char *store)
{
    uint64_t fingerprint = fingerprint_of(store);
    for (size_t i = 0; fingerprint && i < relocation->candidates.count; i++) {
        const char *path = relocation->candidates.items[i];
        if (ends_with(path, ".symbols") || !relocation->is_recording(path, fingerprint))
            continue;
        const char *name = arena_format(&relocation->arena, "%s.symbols", path);
        if (store_check(name, fingerprint) != STORE_USABLE)
            return name;
    }
    return NULL;
}

// The folder that has the name goes to its own recording in turn, or is removed if that is gone.
static bool move_folder(struct relocation *relocation, const char *store, const char *name, unsigned depth)
{
    enum { LONGEST_CHAIN = 16 };
    if (store_check(name, 0) != STORE_ABSENT) {
        const char *next = find_rightful_name(relocation, name);
        if (!next)
            remove_tree(name);
        else if (depth == LONGEST_CHAIN || !move_folder(relocation, name, next, depth + 1))
            return false;
    }
    return rename(store, name) == 0;
}

bool store_set_aside(const char *input, store_recording_test *is_recording)
{
    char *store = store_path_of(input);
    if (store_check(store, 0) == STORE_ABSENT) {
        free(store);
        return true;
    }
    struct relocation relocation = {.is_recording = is_recording};
    struct arena *arena = &relocation.arena;
    const char *stem = arena_copy(arena, store, strlen(store) - strlen(".symbols"));
    const char *old = arena_format(arena, "%s.old", stem), *old_store = arena_format(arena, "%s.symbols", old);
    // The detour lets two folders change places. Should the rest fail, readers find the folder there too.
    const char *detour = arena_format(arena, "%s.moved-%d.symbols", stem, gettid());
    bool moved = rename(store, detour) == 0;
    int cause = errno;
    if (moved) {
        string_vector siblings = {0};
        list_siblings(&siblings, arena, store, "*");
        vector_push(&relocation.candidates, old); // preferred to a copy of it
        for_each (path, &siblings)
            vector_push(&relocation.candidates, *path);
        vector_free(&siblings);
        const char *name = find_rightful_name(&relocation, detour);
        uint64_t old_fingerprint = fingerprint_of(old_store);
        // Its recording may have been moved elsewhere, so it is kept until another such folder takes its place.
        if (!name)
            name = old_fingerprint && is_recording(old, old_fingerprint)
                       ? arena_format(arena, "%s.orphan.symbols", stem)
                       : old_store;
        move_folder(&relocation, detour, name, 0);
    }
    vector_free(&relocation.candidates);
    arena_free(arena);
    free(store);
    errno = cause;
    return moved;
}

// Creates the folder if need be. Returns a descriptor, or -1 with errno set.
static int enter(int parent, const char *name)
{
    bool exists = mkdirat(parent, name, 0700) == 0 || errno == EEXIST;
    return exists ? openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC) : -1;
}

bool store_fail(const struct store *store, const char *name, struct error *error)
{
    return fail(error, "%s/%s: cannot write it: %s", store->path, name,
                errno == ENOTDIR ? "a link or a file stands where its folder belongs. Remove that" : strerror(errno));
}

bool store_open(struct store *store, const char *input, uint64_t fingerprint, store_recording_test *is_recording,
                struct error *error)
{
    *store = (struct store){.path = store_path_of(input), .folder = -1};
    enum store_state state = store_check(store->path, fingerprint);
    if ((state == STORE_FOREIGN || state == STORE_TOO_NEW) && !store_set_aside(input, is_recording))
        return fail(error, "%s: it is another recording's, and cannot be moved aside: %s", store->path,
                    strerror(errno));
    if ((store->folder = enter(AT_FDCWD, store->path)) < 0)
        return store_fail(store, "manifest", error);
    char *manifest = format_string("perflame-symbols %d\nrecording %" PRIu64 "\n", STORE_VERSION, fingerprint);
    bool added = store_add(store, "manifest", (struct bytes){(const uint8_t *)manifest, strlen(manifest)}, error);
    free(manifest);
    return added;
}

void store_close(struct store *store)
{
    if (store->path && store->folder >= 0)
        close(store->folder);
    free(store->path);
    *store = (struct store){0};
}

bool store_entry_begin(struct store_entry *entry, const struct store *store, const char *name)
{
    snprintf(entry->staging.text, sizeof entry->staging.text, ".%d.tmp", gettid());
    char *path = copy_string(name), *rest = path;
    entry->folder = fcntl(store->folder, F_DUPFD_CLOEXEC, 0);
    while (entry->folder >= 0 && strchr(rest, '/')) {
        int parent = entry->folder;
        entry->folder = enter(parent, strsep(&rest, "/"));
        close(parent);
    }
    free(path);
    if (entry->folder >= 0)
        unlinkat(entry->folder, entry->staging.text, 0);
    return entry->folder >= 0;
}

bool store_entry_commit(const struct store_entry *entry, const char *name)
{
    return renameat(entry->folder, entry->staging.text, entry->folder, base_name(name)) == 0;
}

void store_entry_end(struct store_entry *entry)
{
    int cause = errno;
    if (entry->folder >= 0) {
        unlinkat(entry->folder, entry->staging.text, 0);
        close(entry->folder);
    }
    entry->folder = -1;
    errno = cause;
}

bool store_add(const struct store *store, const char *name, struct bytes content, struct error *error)
{
    struct store_entry entry;
    int file = store_entry_begin(&entry, store, name)
                   ? openat(entry.folder, entry.staging.text, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600)
                   : -1;
    bool added = file >= 0 && write_all(file, content.data, content.size);
    added = file >= 0 && close(file) == 0 && added && store_entry_commit(&entry, name);
    store_entry_end(&entry);
    return added || store_fail(store, name, error);
}

bool store_rename(const struct store *store, const char *from, const char *to, struct error *error)
{
    if (faccessat(store->folder, from, F_OK, 0) != 0)
        return true;
    struct store_entry source = {.folder = -1}, target = {.folder = -1};
    bool renamed = store_entry_begin(&source, store, from) && store_entry_begin(&target, store, to) &&
                   (renameat(source.folder, base_name(from), target.folder, base_name(to)) == 0 || errno == ENOTEMPTY ||
                    errno == EEXIST);
    store_entry_end(&source);
    store_entry_end(&target);
    return renamed || store_fail(store, to, error);
}
