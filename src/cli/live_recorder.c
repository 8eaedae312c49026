#include "cli/live_recorder.h"

#include "base/file.h"
#include "symbols/symbols_folder.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

// A message is one packet: one of these bytes, and a path or a text.
enum message_kind { MESSAGE_PERIOD = 'P', MESSAGE_EMPTY_PERIOD = '0', MESSAGE_WARNING = 'W', MESSAGE_ERROR = 'E' };

enum { MOST_WARNINGS = 100 };

// This is set only in the child, and once. The log callbacks have no context to carry it.
static int socket_to_parent;

static void send_message(enum message_kind kind, const char *text)
{
    AUTO_FREE char *message = format_string("%c%s", kind, text);
    send(socket_to_parent, message, strlen(message), MSG_NOSIGNAL);
}

// Without root a wait has no sample, so a period that follows switches is never taken for empty.
static void send_period(void *context, const char *path, uint64_t samples)
{
    const struct record_options *options = context;
    send_message(samples || options->off_cpu || options->sched ? MESSAGE_PERIOD : MESSAGE_EMPTY_PERIOD, path);
}

PRINTF_LIKE(1, 2) static void send_warning(const char *format, ...)
{
    AUTO_FREE char *text = format_own_arguments(format);
    send_message(MESSAGE_WARNING, text);
}

PRINTF_LIKE(1, 2) static void drop_notice(const char *format, ...)
{
    (void)format;
}

static void leave_terminal(void)
{
    AUTO_CLOSE int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
    for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; stream++)
        if (isatty(stream))
            dup2(nothing, stream);
}

_Noreturn static void run_child(struct record_options options, record_function *record, const char *folder)
{
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    leave_terminal();
    options.output = format_string("%s/perf.data", folder);
    options.logger = (struct logger){drop_notice, send_warning};
    options.on_period = send_period;
    options.context = &options;
    options.target.ends_at_signal = true;
    struct record_result result;
    struct error error;
    if (!record(&options, &result, &error))
        send_message(MESSAGE_ERROR, error.message);
    _exit(result.exit_status);
}

bool live_recorder_start(struct live_recorder *recorder, struct record_options options, record_function *record,
                         struct error *error)
{
    *recorder = (struct live_recorder){.socket = -1};
    if (!scratch_folder_create(&recorder->folder, temporary_directory()))
        return fail(error, "%s: cannot make a folder there: %s. Set TMPDIR", temporary_directory(), strerror(errno));
    int sockets[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, sockets) != 0)
        return fail(error, "cannot start the recorder: %s", strerror(errno));
    AUTO_CLOSE int childs_socket = sockets[1];
    recorder->socket = sockets[0];
    signal(SIGCHLD, SIG_DFL); // If it were ignored, the child's status would be lost.
    pid_t child = fork();
    if (child < 0)
        return fail(error, "cannot start the recorder: %s", strerror(errno));
    if (child == 0) {
        close(recorder->socket);
        socket_to_parent = childs_socket;
        run_child(options, record, recorder->folder.path);
    }
    recorder->child = child;
    return true;
}

static void remove_period(const char *path)
{
    AUTO_FREE char *symbols = symbols_folder_path_of(path);
    remove_tree(symbols);
    unlink(path);
}

void live_recorder_discard_period(struct live_recorder *recorder)
{
    if (recorder->period)
        remove_period(recorder->period);
    free(recorder->period);
    recorder->period = NULL;
}

void live_recorder_keep_period(struct live_recorder *recorder)
{
    char *former = recorder->kept_period;
    recorder->kept_period = recorder->period;
    recorder->period = former;
    live_recorder_discard_period(recorder);
}

static void take_message(struct live_recorder *recorder, enum message_kind kind, const char *text)
{
    string_vector *warnings = &recorder->warnings;
    switch (kind) {
    case MESSAGE_PERIOD:
        live_recorder_discard_period(recorder);
        recorder->period = copy_string(text);
        recorder->is_idle = false;
        break;
    case MESSAGE_EMPTY_PERIOD:
        remove_period(text);
        recorder->is_idle = true;
        break;
    case MESSAGE_WARNING:
        if (warnings->count < MOST_WARNINGS && !is_one_of(text, warnings->items, warnings->count))
            vector_push(warnings, arena_copy_string(&recorder->arena, text));
        break;
    case MESSAGE_ERROR:
        error_set(&recorder->error, "%s", text);
        recorder->has_failed = true;
        break;
    }
}

void live_recorder_receive(struct live_recorder *recorder)
{
    char message[1 + PATH_MAX];
    while (recorder->socket >= 0) {
        ssize_t size = recv(recorder->socket, message, sizeof message - 1, MSG_DONTWAIT);
        if (size < 0 && errno == EAGAIN)
            return;
        if (size <= 0) {
            close_if_open(&recorder->socket);
            return;
        }
        message[size] = 0;
        take_message(recorder, (enum message_kind)message[0], message + 1);
    }
}

int live_recorder_stop(struct live_recorder *recorder)
{
    if (!recorder->child)
        return 0;
    kill(recorder->child, SIGTERM);
    while (recorder->socket >= 0) {
        poll(&(struct pollfd){.fd = recorder->socket, .events = POLLIN}, 1, -1);
        live_recorder_receive(recorder);
    }
    int status = 0;
    waitpid(recorder->child, &status, 0);
    recorder->child = 0;
    // Our signal ends a child that has only just begun.
    if (WIFSIGNALED(status) && WTERMSIG(status) != SIGTERM) {
        error_set(&recorder->error, "the recorder has died: %s", strsignal(WTERMSIG(status)));
        recorder->has_failed = true;
    }
    return WIFEXITED(status) ? WEXITSTATUS(status) : 0;
}

void live_recorder_free(struct live_recorder *recorder)
{
    live_recorder_stop(recorder);
    close_if_open(&recorder->socket);
    scratch_folder_remove(&recorder->folder);
    free(recorder->period);
    free(recorder->kept_period);
    vector_free(&recorder->warnings);
    arena_free(&recorder->arena);
}
