#include "record/snapshot_cache.h"

#include "base/clock.h"
#include "base/hash.h"
#include "record/user_cache.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <unistd.h>

// The name of a folder that `perflame run` has made.
#define RUN_FOLDER "*-[0-9][0-9][0-9][0-9][0-9][0-9][0-9][0-9]-[0-9][0-9][0-9][0-9][0-9][0-9]*"

// With --every there are thousands, and the last by name are the newest.
enum { MOST_SIBLINGS = 64 };

static void add_siblings(struct snapshot_cache *cache, const char *folder, const char *pattern, const char *suffix)
{
    AUTO_FREE string_vector paths = {0};
    list_folder(&paths, &cache->arena, folder, pattern);
    for (size_t i = 1; i <= MIN(paths.count, MOST_SIBLINGS); i++)
        vector_push(&cache->siblings, arena_format(&cache->arena, "%s%s", paths.items[paths.count - i], suffix));
}

void snapshot_cache_open(struct snapshot_cache *cache, const struct symbols_folder *symbols)
{
    *cache = (struct snapshot_cache){0};
    struct stat status;
    if (fstat(symbols->folder, &status) == 0)
        cache->folder = user_cache_folder("binaries", &status.st_dev);
    AUTO_FREE char *folder = directory_name(symbols->path);
    add_siblings(cache, folder, "*.symbols", "");
    if (fnmatch(RUN_FOLDER, base_name(folder), 0) == 0)
        add_siblings(cache, arena_format(&cache->arena, "%s/..", folder), RUN_FOLDER,
                     arena_format(&cache->arena, "/%s", base_name(symbols->path)));
}

// A stripped file has the build id of its original, so the size counts too. The name of a file without an id depends on
// the recording, so the inode stands in for it.
static const char *link_path(struct snapshot_cache *cache, const char *name, const struct stat *source)
{
    bool has_id = starts_with(name, "build-id/");
    const char *key = has_id ? name : base_name(name);
    const uint64_t version[] = {(uint64_t)source->st_size, nanoseconds_of(source->st_mtim),
                                has_id ? 0 : source->st_ino};
    return arena_format(&cache->arena, "%s/%016" PRIx64, cache->folder,
                        XXH64(key, strlen(key), XXH64(version, sizeof version, 0)));
}

void snapshot_cache_list(struct snapshot_cache *cache, const char *name, const struct stat *source,
                         string_vector *paths)
{
    if (cache->folder)
        vector_push(paths, link_path(cache, name, source));
    for_each (sibling, &cache->siblings)
        vector_push(paths, arena_format(&cache->arena, "%s/%s", *sibling, name));
}

void snapshot_cache_add(struct snapshot_cache *cache, const struct symbols_folder *symbols, const char *name,
                        const struct stat *source)
{
    if (!cache->folder)
        return;
    const char *path = link_path(cache, name, source);
    struct stat entry, cached;
    if (fstatat(symbols->folder, name, &entry, AT_SYMLINK_NOFOLLOW) != 0 ||
        (lstat(path, &cached) == 0 && is_same_file(&entry, &cached)))
        return;
    unlink(path);
    linkat(symbols->folder, name, AT_FDCWD, path, 0);
}

void snapshot_cache_close(struct snapshot_cache *cache)
{
    AUTO_FREE string_vector links = {0};
    if (cache->folder)
        list_folder(&links, &cache->arena, cache->folder, "*");
    struct stat status;
    for_each (path, &links)
        if (lstat(*path, &status) == 0 && status.st_nlink == 1)
            unlink(*path);
    vector_free(&cache->siblings);
    arena_free(&cache->arena);
    free(cache->folder);
    cache->folder = NULL;
}
