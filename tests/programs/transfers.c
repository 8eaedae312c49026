// Makes large reads and writes, and prints how many came up short or wrong. Without a tracer, none does.
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/random.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <unistd.h>

enum { SIZE = 4 << 20, ROUNDS = 64 };

static char sent[SIZE], received[SIZE];
static int ends[2], file;
static _Atomic int faults;
static const char *call;

static ssize_t send_once(void)
{
    struct iovec parts[] = {
        {sent, 1000}, {sent + 1000, 0}, {sent + 1000, SIZE / 2}, {sent + 1000 + SIZE / 2, SIZE / 2 - 1000}};
    return strcmp(call, "writev") == 0     ? writev(ends[1], parts, 4)
           : strcmp(call, "send") == 0     ? send(ends[1], sent, SIZE, 0)
           : strcmp(call, "sendmsg") == 0  ? sendmsg(ends[1], &(struct msghdr){.msg_iov = parts, .msg_iovlen = 4}, 0)
           : strcmp(call, "sendfile") == 0 ? sendfile(ends[1], file, &(off_t){0}, SIZE)
                                           : write(ends[1], sent, SIZE);
}

static void *send_all(void *unused)
{
    for (int i = 0; i < ROUNDS; i++)
        faults += send_once() != SIZE;
    close(ends[1]);
    return unused;
}

// A pipe gives what it has. A socket is asked to wait for all.
static void receive_all(void)
{
    for (int i = 0; i < ROUNDS; i++) {
        struct iovec parts[] = {{received, 77}, {received + 77, SIZE - 77}};
        ssize_t size = 0, more = 1;
        if (strcmp(call, "sendmsg") == 0)
            size = recvmsg(ends[0], &(struct msghdr){.msg_iov = parts, .msg_iovlen = 2}, MSG_WAITALL);
        else if (strncmp(call, "send", 4) == 0)
            size = recv(ends[0], received, SIZE, MSG_WAITALL);
        else
            for (; size < SIZE && more > 0; size += more)
                more = read(ends[0], received + size, (size_t)(SIZE - size));
        faults += size != SIZE || memcmp(sent, received, SIZE) != 0;
    }
}

static void read_randomness(void)
{
    int device = open("/dev/urandom", O_RDONLY);
    struct iovec parts[] = {{received, SIZE / 4}, {received + SIZE / 4, SIZE - SIZE / 4}};
    for (int i = 0; i < ROUNDS; i++) {
        memset(received, 0, SIZE);
        ssize_t size = strcmp(call, "getrandom") == 0 ? getrandom(received, SIZE, 0) : readv(device, parts, 2);
        faults += size != SIZE || memmem(received, SIZE, (char[16]){0}, 16) != NULL;
    }
}

// These signals do nothing, but they wake a thread that is traced.
static void *send_ignored_signals(void *unused)
{
    for (;; usleep(700))
        kill(getpid(), SIGWINCH);
    return unused;
}

int main(int count, char **arguments)
{
    call = arguments[count - 1];
    pthread_t sender, signaller;
    pthread_create(&signaller, NULL, send_ignored_signals, NULL);
    if (strcmp(call, "getrandom") == 0 || strcmp(call, "readv") == 0) {
        read_randomness();
    } else {
        for (unsigned i = 0; i < SIZE; i++)
            sent[i] = (char)(i * 2654435761U >> 24);
        file = fileno(tmpfile());
        if (write(file, sent, SIZE) != SIZE ||
            (strncmp(call, "send", 4) == 0 ? socketpair(AF_UNIX, SOCK_STREAM, 0, ends) : pipe(ends)) != 0)
            return 1;
        pthread_create(&sender, NULL, send_all, NULL);
        receive_all();
        close(ends[0]);
        pthread_join(sender, NULL);
    }
    printf("%d faults\n", faults);
    return 0;
}
