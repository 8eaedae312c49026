#include "formats/ctf/read.h"

#include "base/lines.h"
#include "base/subprocess.h"
#include "base/system.h"
#include "formats/ctf/salvage.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

// The limits for libbabeltrace2, which are many times what an intact trace needs.
enum { BASE_SECONDS = 20, BYTES_PER_SECOND = 1 << 20, BASE_MEMORY = 256 << 20, MEMORY_PER_BYTE = 4 };

#define NO_ROOM "cannot keep a temporary copy: %s. Set TMPDIR to a folder with room"
#define CRASHES "it is damaged so that libbabeltrace2 crashes or runs away on it. Copy or convert it again"

// The subprocess's files.
enum { OUTPUT_FILE = SUBPROCESS_FIRST_FILE, STATE_FILE };

// This memory is shared with the subprocess, so it shows how far that got even after a crash.
struct conversion_state {
    uint64_t most_events;
    bool has_begun, has_ended, succeeded;
    struct ctf_findings findings;
    struct error error;
};

struct conversion {
    const char *folder, *symfs;
    const struct progress *progress;
    int output, state_file;
    struct conversion_state *state;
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

// Limits this process. A limit that is lower already stays.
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

static struct conversion_state *map_state(int descriptor)
{
    void *state = mmap(NULL, sizeof(struct conversion_state), PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
    if (state == MAP_FAILED)
        out_of_memory();
    return state;
}

void ctf_run_conversion(const char *folder, const char *symfs)
{
    struct conversion_state *state = map_state(STATE_FILE);
    state->has_begun = true;
    confine(size_of_folder(folder));
    struct ctf_decoder decoder = {OUTPUT_FILE, symfs, state->most_events, .findings = &state->findings};
    bool is_whole =
        babeltrace_visit(folder, (struct ctf_visitor){ctf_decode_classes, ctf_decode_event, &decoder}, &state->error);
    int failure = ctf_decode_finish(&decoder);
    if (failure)
        error_set(&state->error, NO_ROOM, strerror(failure));
    else if (!is_whole)
        state->findings.damage = state->error;
    state->succeeded = !failure && (is_whole || state->findings.event_count);
    state->has_ended = true;
}

static void convert_in_subprocess(const struct conversion *conversion, uint64_t most_events)
{
    struct conversion_state *state = conversion->state;
    *state = (struct conversion_state){.most_events = most_events};
    error_set_as(&state->error, ERROR_DAMAGED, CRASHES);
    const char *arguments[] = {SUBPROCESS_NAME, CTF_READ_JOB, conversion->folder, conversion->symfs, NULL};
    struct subprocess process;
    int failure =
        subprocess_start(&process, arguments, (int[]){conversion->output, conversion->state_file}, 2) ? 0 : errno;
    if (!failure && !progress_await_input(conversion->progress, process.lifeline))
        kill(process.pid, SIGKILL);
    subprocess_finish(&process);
    if (!state->has_begun)
        error_set(&state->error,
                  "cannot start a process to read it: %s" CLI_OR("", ". Install the program perflame " PERFLAME_VERSION
                                                                     " along with the library"),
                  strerror(failure ? failure : ENOEXEC));
}

// After a crash, this converts the trace again and stops at the last event that was read.
static bool convert_readable_part(const struct conversion *conversion)
{
    struct conversion_state *state = conversion->state;
    convert_in_subprocess(conversion, UINT64_MAX);
    if (!state->has_ended && state->findings.event_count && !progress_is_cancelled(conversion->progress)) {
        convert_in_subprocess(conversion, state->findings.event_count);
        error_set(&state->findings.damage, CRASHES);
    }
    return state->succeeded;
}

static bool convert_or_salvage(struct conversion conversion, struct ctf_findings *findings, struct error *error)
{
    struct conversion_state *state = conversion.state = map_state(conversion.state_file);
    struct ctf_salvage salvage = {0};
    bool done = convert_readable_part(&conversion);
    if (!done && !progress_is_cancelled(conversion.progress) && ctf_salvage_trace(&salvage, conversion.folder)) {
        conversion.folder = salvage.folder.path;
        done = convert_readable_part(&conversion);
        state->findings.damage = salvage.cause;
    }
    *findings = state->findings;
    if (!done)
        *error = state->error;
    scratch_folder_remove(&salvage.folder);
    munmap(state, sizeof *state);
    return done;
}

bool ctf_read(const char *folder, const char *symfs, const struct progress *progress, struct file *perf_data,
              struct ctf_findings *findings, struct error *error)
{
    AUTO_CLOSE int output = create_temporary_file(), state_file = output < 0 ? -1 : memfd_create("ctf", MFD_CLOEXEC);
    return ((state_file >= 0 && ftruncate(state_file, sizeof(struct conversion_state)) == 0) ||
            fail(error, NO_ROOM, strerror(errno))) &&
           convert_or_salvage((struct conversion){folder, symfs, progress, output, state_file, NULL}, findings,
                              error) &&
           (file_load(perf_data, output) || fail(error, NO_ROOM, strerror(errno)));
}
