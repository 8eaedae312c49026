#include "ctf/read.h"

#include "base/system.h"
#include "ctf/decoder.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

// What the library may spend, which is many times what a whole trace takes.
enum { BASE_SECONDS = 20, BYTES_PER_SECOND = 1 << 20, BASE_MEMORY = 1 << 30, MEMORY_PER_BYTE = 4 };

struct outcome {
    bool has_ended, succeeded;
    struct ctf_findings findings;
    struct error error;
};

bool is_ctf_metadata(struct bytes content)
{
    return bytes_start_with(content, "/* CTF 1.") || bytes_start_with(content, "\x57\x1d\xd1\x75") ||
           bytes_start_with(content, "\x75\xd1\x1d\x57");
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
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    setrlimit(RLIMIT_CPU, &(struct rlimit){seconds, seconds});
    setrlimit(RLIMIT_AS, &(struct rlimit){memory, memory});
    dup2(open("/dev/null", O_WRONLY | O_CLOEXEC), STDERR_FILENO);
}

static bool transcode(const char *folder, const char *symfs, int descriptor, struct outcome *outcome)
{
    struct decoder decoder = {.descriptor = descriptor, .symfs = symfs, .findings = &outcome->findings};
    bool is_whole =
        babeltrace_visit(folder, (struct ctf_visitor){decode_classes, decode_event, &decoder}, &outcome->error);
    int failure = finish_decoding(&decoder);
    if (failure)
        return fail(&outcome->error, "cannot keep a temporary copy: %s. Set TMPDIR to a folder with room",
                    strerror(failure));
    if (!is_whole)
        outcome->findings.damage = outcome->error;
    return is_whole || decoder.event_count;
}

// The library trusts its input, so it runs in a process of its own.
static bool transcode_apart(const char *folder, const char *symfs, int descriptor, struct ctf_findings *findings,
                            struct error *error)
{
    struct outcome *outcome = mmap(NULL, sizeof *outcome, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (outcome == MAP_FAILED)
        out_of_memory();
    pid_t child = fork();
    if (child == 0) {
        confine(size_of_folder(folder));
        outcome->succeeded = transcode(folder, symfs, descriptor, outcome);
        outcome->has_ended = true;
        _exit(0);
    }
    if (child < 0)
        error_set(error, "cannot start a process to read it: %s", strerror(errno));
    while (child > 0 && waitpid(child, NULL, 0) < 0 && errno == EINTR)
        continue;
    if (outcome->has_ended)
        *error = outcome->error;
    else if (child > 0)
        error_set(error, "it is damaged so that libbabeltrace2 crashes or runs away on it. Copy or convert it again");
    *findings = outcome->findings;
    bool succeeded = outcome->succeeded;
    munmap(outcome, sizeof *outcome);
    return succeeded;
}

bool ctf_read(const char *folder, const char *symfs, struct file *perf_data, struct ctf_findings *findings,
              struct error *error)
{
    int descriptor = create_temporary_file();
    if (descriptor < 0)
        return fail(error, "cannot keep a temporary copy: %s. Set TMPDIR to a folder with room", strerror(errno));
    bool done =
        transcode_apart(folder, symfs, descriptor, findings, error) &&
        (file_load(perf_data, descriptor) || fail(error, "cannot read its temporary copy: %s", strerror(errno)));
    close(descriptor);
    return done;
}
