#include "formats/ctf/read.h"

#include "base/lines.h"
#include "base/system.h"
#include "formats/ctf/decoder.h"
#include "formats/ctf/salvage.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

// What the library may spend, which is many times what a whole trace takes.
enum { BASE_SECONDS = 20, BYTES_PER_SECOND = 1 << 20, BASE_MEMORY = 256 << 20, MEMORY_PER_BYTE = 4 };

#define NO_ROOM "cannot keep a temporary copy: %s. Set TMPDIR to a folder with room"
#define CRASHES "it is damaged so that libbabeltrace2 crashes or runs away on it. Copy or convert it again"

struct attempt {
    const char *folder, *symfs;
    int descriptor; // for the perf.data
    uint64_t most_events;
};

struct outcome {
    bool has_ended, succeeded;
    struct ctf_findings findings;
    struct error error;
};

bool is_ctf_metadata(struct bytes content)
{
    struct cursor text = lines_of(content);
    return bytes_start_with(read_bytes(&text, cursor_left(&text)), "/* CTF 1.") ||
           bytes_start_with(content, "\x57\x1d\xd1\x75") || bytes_start_with(content, "\x75\xd1\x1d\x57");
}

static uint64_t size_of_folder(const char *path)
{
    DIR *folder = opendir(path);
    uint64_t size = 0;
    struct stat status;
    for (const struct dirent *entry; folder && (entry = readdir(folder));)
        size += fstatat(dirfd(folder), entry->d_name, &status, 0) == 0 ? (uint64_t)status.st_size : 0;
    if (folder)
        closedir(folder);
    return size;
}

// Where a limit is lower already, it stays.
static void confine(uint64_t trace_size)
{
    uint64_t present = (uint64_t)read_number_file("/proc/self/statm", 0) * (uint64_t)getpagesize();
    uint64_t seconds = BASE_SECONDS + trace_size / BYTES_PER_SECOND,
             memory = present + BASE_MEMORY + MEMORY_PER_BYTE * trace_size;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    setrlimit(RLIMIT_CPU, &(struct rlimit){seconds, seconds});
    setrlimit(RLIMIT_AS, &(struct rlimit){memory, memory});
    dup2(open("/dev/null", O_WRONLY | O_CLOEXEC), STDERR_FILENO);
}

static bool transcode(const struct attempt *attempt, struct outcome *outcome)
{
    struct decoder decoder = {.descriptor = attempt->descriptor,
                              .symfs = attempt->symfs,
                              .most_events = attempt->most_events,
                              .findings = &outcome->findings};
    bool is_whole = babeltrace_visit(attempt->folder, (struct ctf_visitor){decode_classes, decode_event, &decoder},
                                     &outcome->error);
    int failure = finish_decoding(&decoder);
    if (failure)
        return fail(&outcome->error, NO_ROOM, strerror(failure));
    if (!is_whole)
        outcome->findings.damage = outcome->error;
    return is_whole || outcome->findings.event_count;
}

// The library trusts its input, so it runs in a process of its own.
static void transcode_apart(const struct attempt *attempt, struct outcome *shared)
{
    *shared = (struct outcome){0};
    error_set(&shared->error, CRASHES);
    pid_t child = fork();
    if (child == 0) {
        confine(size_of_folder(attempt->folder));
        shared->succeeded = transcode(attempt, shared);
        shared->has_ended = true;
        _exit(0);
    }
    if (child < 0)
        error_set(&shared->error, "cannot start a process to read it: %s", strerror(errno));
    while (child > 0 && waitpid(child, NULL, 0) < 0 && errno == EINTR)
        continue;
}

// After a crash, it goes once more as far as it got.
static bool transcode_what_is_whole(struct attempt attempt, struct outcome *shared)
{
    transcode_apart(&attempt, shared);
    if (!shared->has_ended && (attempt.most_events = shared->findings.event_count)) {
        transcode_apart(&attempt, shared);
        error_set(&shared->findings.damage, CRASHES);
    }
    return shared->succeeded;
}

bool ctf_read(const char *folder, const char *symfs, struct file *perf_data, struct ctf_findings *findings,
              struct error *error)
{
    struct attempt attempt = {folder, symfs, create_temporary_file(), UINT64_MAX};
    if (attempt.descriptor < 0)
        return fail(error, NO_ROOM, strerror(errno));
    struct outcome *shared = mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (shared == MAP_FAILED)
        out_of_memory();
    struct salvage salvage = {0};
    bool done = transcode_what_is_whole(attempt, shared);
    if (!done && salvage_trace(&salvage, folder)) {
        attempt.folder = salvage.folder.path;
        done = transcode_what_is_whole(attempt, shared);
        shared->findings.damage = salvage.cause;
    }
    *findings = shared->findings;
    if (!done)
        *error = shared->error;
    else if (!(done = file_load(perf_data, attempt.descriptor)))
        error_set(error, NO_ROOM, strerror(errno));
    scratch_folder_remove(&salvage.folder);
    munmap(shared, sizeof *shared);
    close(attempt.descriptor);
    return done;
}
