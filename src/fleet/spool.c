#include "fleet/spool.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/gzip.h"
#include "base/memory_stream.h"
#include "base/output_file.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <sys/file.h>
#include <unistd.h>

#define STAGING_PREFIX ".perflame-" // and then the writer's pid, as base/output_file.c names them

void spool_list(const struct spool *spool, const char *pattern, string_vector *paths, struct arena *arena)
{
    list_folder(paths, arena, spool->folder, pattern);
}

// Drops the oldest of the matching files until the others take at most `room` bytes. Returns how many.
static size_t trim(const struct spool *spool, const char *pattern, uint64_t room)
{
    AUTO_FREE string_vector paths = {0};
    CLEANUP(arena_free) struct arena arena = {0};
    spool_list(spool, pattern, &paths, &arena);
    size_t dropped = 0;
    uint64_t size = 0;
    for (size_t i = paths.count; i-- > 0;) {
        struct stat status;
        size += stat(paths.items[i], &status) == 0 ? (uint64_t)status.st_size : 0;
        dropped += (size > room || !room) && unlink(paths.items[i]) == 0;
    }
    return dropped;
}

// What a recorder was writing when it was killed. The folder may also hold the outputs of commands that still run.
static void remove_unfinished(const struct spool *spool)
{
    AUTO_FREE string_vector paths = {0};
    CLEANUP(arena_free) struct arena arena = {0};
    spool_list(spool, STAGING_PREFIX "[1-9]*.tmp", &paths, &arena);
    for_each (path, &paths) {
        pid_t writer = (pid_t)strtol(base_name(*path) + strlen(STAGING_PREFIX), NULL, 10);
        if (kill(writer, 0) != 0 && errno == ESRCH)
            unlink(*path);
    }
}

enum spool_state spool_open(struct spool *spool, const char *folder, uint64_t cap, struct error *error)
{
    bool usable = create_directories(folder) && access(folder, W_OK) == 0;
    int lock = usable ? open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
    if (lock < 0) {
        error_set(error, "%s: it cannot be the spool: %s. Give --spool another folder", folder, strerror(errno));
        return SPOOL_FAILED;
    }
    if (flock(lock, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
        close(lock);
        error_set(error, "%s: another recorder uses this spool. Give --spool another folder", folder);
        return SPOOL_TAKEN;
    }
    *spool = (struct spool){copy_string(folder), lock, cap};
    remove_unfinished(spool);
    return SPOOL_OPEN;
}

static bool write_durably(const struct spool *spool, const uint8_t *bytes, size_t size, struct error *error)
{
    AUTO_FREE char *path =
        format_string("%s/%020" PRIu64 "%s", spool->folder, clock_now(CLOCK_REALTIME), &SPOOLED_BATCHES[1]);
    struct output_file output;
    bool written = output_open_plain(&output, path, error);
    if (written) {
        fwrite(bytes, 1, size, output.stream);
        fflush(output.stream);
        fsync(fileno(output.stream));
        written = output_commit(&output, error);
        fsync(spool->lock);
    }
    return written;
}

bool spool_add(const struct spool *spool, struct bytes batch, size_t *dropped, struct error *error)
{
    AUTO_FREE byte_buffer packed = {0};
    FILE *memory = memory_stream_open(&packed);
    FILE *compressed = gzip_open(memory, 1);
    fwrite(batch.data, 1, batch.size, compressed);
    fclose(compressed);
    fclose(memory);
    size_t size = packed.count;
    bool fits = size <= spool->cap || fail(error, "its %zu bytes are more than --spool-size", size);
    *dropped = fits ? trim(spool, SPOOLED_BATCHES "*", spool->cap - size) : 0;
    return fits && write_durably(spool, packed.items, size, error);
}

void spool_close(struct spool *spool)
{
    close(spool->lock);
    free(spool->folder);
}
