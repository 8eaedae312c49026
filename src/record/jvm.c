// Speaks HotSpot's attach protocol. A file and a SIGQUIT make the JVM listen on a socket in its /tmp, where it takes
// commands.
#include "record/jit_switches.h"

#include "base/file.h"
#include "base/system.h"
#include "runtime/perf_map/jit_code.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

enum { MILLISECONDS_TO_LISTEN = 3000, SECONDS_TO_ANSWER = 10 };

// Under -Xrs, and while it starts, the signal would kill it.
static bool catches_quit(uint32_t pid)
{
    AUTO_FREE char *caught = process_status(pid, "SigCgt");
    return caught && strtoull(caught, NULL, 16) >> (SIGQUIT - 1) & 1;
}

static bool is_socket(int directory, const char *name)
{
    struct stat status;
    return fstatat(directory, name, &status, AT_SYMLINK_NOFOLLOW) == 0 && S_ISSOCK(status.st_mode);
}

static bool make_it_listen(uint32_t pid, uint32_t inner_pid, int directory, const char *socket_name)
{
    AUTO_FREE char *request = format_string(".attach_pid%u", inner_pid);
    int file = catches_quit(pid) ? openat(directory, request, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600) : -1;
    if (file >= 0) {
        close(file);
        kill((pid_t)pid, SIGQUIT);
        for (int waited = 0; waited < MILLISECONDS_TO_LISTEN && !is_socket(directory, socket_name); waited += 10)
            usleep(10000);
        unlinkat(directory, request, 0);
    }
    return is_socket(directory, socket_name);
}

static bool send_command(int directory, const char *socket_name)
{
    static const char command[] = "1\0jcmd\0Compiler.perfmap\0\0"; // a version, an operation and three arguments
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "/proc/self/fd/%d/%s", directory, socket_name);
    AUTO_CLOSE int connection = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    struct timeval patience = {.tv_sec = SECONDS_TO_ANSWER};
    setsockopt(connection, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
    setsockopt(connection, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
    char status = 0;
    return connect(connection, (struct sockaddr *)&address, sizeof address) == 0 &&
           write_all(connection, command, sizeof command) && read(connection, &status, 1) == 1 && status == '0';
}

const char *jvm_ask_for_map(uint32_t pid)
{
    uint32_t inner_pid = innermost_pid(pid);
    AUTO_FREE char *root = format_string("/proc/%u/root", pid), *socket_name = format_string(".java_pid%u", inner_pid);
    AUTO_CLOSE int directory = open_directory(root, "/tmp");
    return directory < 0 || inner_pid == NONE ? "its /tmp cannot be reached"
           : !is_socket(directory, socket_name) && !make_it_listen(pid, inner_pid, directory, socket_name)
               ? "it does not let tools attach"
           : !send_command(directory, socket_name) ? "it refused; Java 17 is the first that can"
                                                   : NULL;
}
