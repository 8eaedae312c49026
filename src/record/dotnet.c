// The protocol is in dotnet/diagnostics: documentation/design-docs/ipc-protocol.md.
#include "record/dotnet.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/lines.h"
#include "base/system.h"
#include "base/table.h"
#include "base/text.h"
#include "runtime/perf_map/jit_code.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <poll.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

enum { SECONDS_TO_ANSWER = 10, MILLISECONDS_TO_START = 2000, MILLISECONDS_BETWEEN_LOOKS = 10 };
#define FIRST_PAUSE (10 * NANOSECONDS_PER_MILLISECOND)
enum { PROCESS_COMMANDS = 4, ENABLE_PERF_MAP = 5, DISABLE_PERF_MAP = 6, MAP_AND_JITDUMP = 1, ANSWER_OK = 0 };

// The protocol is little-endian, and so is every processor on which we record.
struct message {
    char magic[14];
    uint16_t size;
    uint8_t command_set, command;
    uint16_t reserved;
    uint32_t payload; // a request's argument, or an answer's HRESULT
};

// What a process's descriptors lead to.
struct open_files {
    TABLE(uint64_t) sockets; // by inode
    char *map;               // its path, or NULL
    uint32_t dump;           // its descriptor, or NONE
};

bool is_dotnet_mapping(const char *path)
{
    // A program that is published as a single file has the runtime linked into it, and only its code heap shows.
    return strstr(path, "/libcoreclr.so") || strstr(path, "/memfd:doublemapper");
}

static void open_files_free(struct open_files *files)
{
    table_free(&files->sockets);
    free(files->map);
}

// Returns where a process's descriptor leads, or "", as a string to free().
static char *path_of(uint32_t pid, uint32_t descriptor)
{
    AUTO_FREE char *link = format_string("/proc/%u/fd/%u", pid, descriptor);
    char path[PATH_MAX];
    ssize_t length = readlink(link, path, sizeof path);
    return format_string("%.*s", (int)MAX(length, 0), path);
}

static bool is_dump(const char *path)
{
    return fnmatch("jit-[0-9]*.dump", base_name(path), 0) == 0;
}

static struct open_files list_open_files(uint32_t pid)
{
    struct open_files files = {.dump = NONE};
    AUTO_FREE index_vector descriptors = {0};
    list_numbered(&descriptors, "/proc/%u/fd", pid);
    for_each (descriptor, &descriptors) {
        AUTO_FREE char *path = path_of(pid, *descriptor);
        if (starts_with(path, "socket:["))
            table_intern(&files.sockets, &(uint64_t){strtoull(path + strlen("socket:["), NULL, 10)});
        else if (!files.map && fnmatch("perf-[0-9]*.map", base_name(path), 0) == 0)
            files.map = copy_string(path);
        else if (is_dump(path))
            files.dump = *descriptor;
    }
    return files;
}

// `path` is as the process sees it.
static int open_directory_of(uint32_t pid, const char *path)
{
    AUTO_FREE char *root = format_string("/proc/%u/root", pid), *directory = directory_name(path);
    return open_directory(root, directory);
}

// The socket's name depends on the process's TMPDIR and its view of /proc, so the kernel is asked for it.
static int open_socket_file(uint32_t pid, const struct open_files *files)
{
    enum { COLUMNS_BEFORE_INODE = 6 };
    AUTO_FREE char *table = read_text_file("/proc/%u/net/unix", pid);
    struct cursor lines = lines_of((struct bytes){(const uint8_t *)table, table ? strlen(table) : 0});
    for (struct cursor line; next_line(&lines, &line);) {
        for (int i = 0; i < COLUMNS_BEFORE_INODE; i++)
            take_word(&line);
        uint64_t inode;
        if (!parse_decimal(take_word(&line), &inode) || table_find(&files->sockets, &inode) == NONE)
            continue;
        skip_blanks(&line);
        AUTO_FREE char *path = format_string("%.*s", (int)cursor_left(&line), line.next);
        if (fnmatch("/*dotnet-diagnostic-*-socket", path, 0) != 0)
            continue;
        AUTO_CLOSE int directory = open_directory_of(pid, path);
        return openat(directory, base_name(path), O_PATH | O_NOFOLLOW | O_CLOEXEC);
    }
    return -1;
}

// Someone may have put another socket in the file's place, so nothing is sent until the peer is known.
static int connect_to(const struct dotnet_request *request)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "/proc/self/fd/%d", request->socket_file);
    int connection = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    struct timeval patience = {.tv_sec = SECONDS_TO_ANSWER};
    struct ucred peer;
    if (setsockopt(connection, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience) != 0 ||
        setsockopt(connection, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience) != 0 ||
        connect(connection, (struct sockaddr *)&address, sizeof address) != 0 ||
        getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) != 0 ||
        (uint32_t)peer.pid != request->pid)
        close_if_open(&connection);
    return connection;
}

enum answer { ANSWER_NOT_SENT, ANSWER_MISSING, ANSWER_REFUSED, ANSWER_DONE };

// Returns the connection on which the answer will come, or -1.
static int send_command(const struct dotnet_request *request, uint8_t command)
{
    struct message message = {"DOTNET_IPC_V1", sizeof message, PROCESS_COMMANDS, command, .payload = MAP_AND_JITDUMP};
    if (command == DISABLE_PERF_MAP)
        message.size = offsetof(struct message, payload);
    int connection = connect_to(request);
    if (connection >= 0 && send(connection, &message, message.size, MSG_NOSIGNAL) != message.size)
        close_if_open(&connection);
    return connection;
}

// Waits for the answer, and closes the connection.
static enum answer take_answer(int descriptor)
{
    AUTO_CLOSE int connection = descriptor;
    struct message message;
    if (connection < 0)
        return ANSWER_NOT_SENT;
    if (recv(connection, &message, sizeof message, MSG_WAITALL) != sizeof message)
        return ANSWER_MISSING;
    return message.command == ANSWER_OK && message.payload == 0 ? ANSWER_DONE : ANSWER_REFUSED;
}

static bool has_finalizer_thread(uint32_t pid)
{
    AUTO_FREE index_vector threads = {0};
    list_numbered(&threads, "/proc/%u/task", pid);
    struct task_statistics statistics;
    for_each (tid, &threads)
        if (read_task_statistics(&statistics, pid, *tid) && equal_strings(statistics.name, ".NET Finalizer"))
            return true;
    return false;
}

// The runtime listens before it can answer, and a request in that time crashes some versions. The finalizer's thread is
// started after it.
static bool wait_until_started(uint32_t pid)
{
    for (int waited = 0; !has_finalizer_thread(pid); waited += MILLISECONDS_BETWEEN_LOOKS) {
        if (waited >= MILLISECONDS_TO_START)
            return false;
        usleep(MILLISECONDS_BETWEEN_LOOKS * 1000);
    }
    return true;
}

bool dotnet_request_begin(struct dotnet_request *request, uint32_t pid, const char **problem)
{
    static const char *const problems[] = {
        [ANSWER_NOT_SENT] = "its diagnostic socket is switched off, or cannot be reached",
        [ANSWER_MISSING] = "it does not answer on its diagnostic socket",
        [ANSWER_REFUSED] = "it has refused; .NET 8 is the first that can be asked",
        [ANSWER_DONE] = NULL,
    };
    *problem = NULL;
    AUTO_FREE char *mappings = read_text_file("/proc/%u/maps", pid);
    if (!mappings || !is_dotnet_mapping(mappings))
        return false;
    bool has_started = wait_until_started(pid);
    CLEANUP(open_files_free) struct open_files before = list_open_files(pid);
    if (before.map || before.dump != NONE)
        return false;
    if (!has_started || thread_state(pid, pid) == 'T') {
        *problem = has_started ? "it is stopped" : "it has not finished starting, or is older than .NET 8";
        return false;
    }
    *request = (struct dotnet_request){
        pid, innermost_pid(pid), open_socket_file(pid, &before), .directory = -1, .renewal = -1, .pause = FIRST_PAUSE};
    enum answer answer = take_answer(send_command(request, ENABLE_PERF_MAP));
    *problem = problems[answer];
    if (answer == ANSWER_NOT_SENT || answer == ANSWER_REFUSED) {
        close_if_open(&request->socket_file);
        return false;
    }
    CLEANUP(open_files_free) struct open_files after = list_open_files(pid);
    request->directory = open_directory_of(pid, after.map ? after.map : "/tmp/perf.map");
    request->dump_descriptor = after.dump;
    if (!after.map && !*problem)
        *problem = "it cannot write to its /tmp";
    return true;
}

static bool has_given_up_dump(struct dotnet_request *request)
{
    AUTO_FREE char *path = path_of(request->pid, request->dump_descriptor);
    if (is_dump(path))
        return false;
    CLEANUP(open_files_free) struct open_files files = list_open_files(request->pid);
    request->dump_descriptor = files.dump;
    return files.map && files.dump == NONE;
}

static void finish_renewal(struct dotnet_request *request, bool waits)
{
    if (request->renewal < 0 || (!waits && poll(&(struct pollfd){request->renewal, POLLIN, 0}, 1, 0) <= 0))
        return;
    take_answer(request->renewal);
    request->renewal = -1;
    request->renewals++;
}

void dotnet_request_renew(struct dotnet_request *request, bool waits)
{
    uint64_t now = clock_now(CLOCK_MONOTONIC);
    bool was_under_way = request->renewal >= 0;
    finish_renewal(request, waits);
    // The caller must get to read what one renewal has written before the next empties it.
    if ((!waits && (was_under_way || now < request->next_renewal)) || !has_given_up_dump(request))
        return;
    request->renewal = send_command(request, ENABLE_PERF_MAP);
    request->next_renewal = now + request->pause;
    request->pause *= 2; // Each costs the process time for all its methods.
    if (waits)
        finish_renewal(request, true);
}

void dotnet_request_end(struct dotnet_request *request, bool deletes_files)
{
    static const char *const names[][2] = {{"perf", "map"}, {"perfinfo", "map"}, {"jit", "dump"}};
    finish_renewal(request, true);
    take_answer(send_command(request, DISABLE_PERF_MAP));
    for (size_t i = 0; i < COUNT_OF(names) && deletes_files; i++) {
        AUTO_FREE char *name = format_string("%s-%u.%s", names[i][0], request->inner_pid, names[i][1]);
        unlinkat(request->directory, name, 0);
    }
    close_if_open(&request->socket_file);
    close_if_open(&request->directory);
}
