// Scenes that a stop by ptrace could disturb or misread: stopped SCENE.
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <time.h>
#include <unistd.h>

enum { SIZE = 1 << 20, ROUNDS = 60, MESSAGES = 4, LONG_WRITE = 256 << 20 };

static char sent[SIZE], received[SIZE];
static int ends[2];
static _Atomic int faults;
static const char *scene;

static int is(const char *name)
{
    return strcmp(scene, name) == 0;
}

static double cpu_seconds(void)
{
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

__attribute__((noinline)) static void *work(void *unused)
{
    for (volatile int i = 0; i < 200000; i++)
        continue;
    return unused;
}

static void *work_for_ever(void *unused)
{
    for (;;)
        work(unused);
    return unused;
}

static void describe(struct mmsghdr *messages, struct iovec *parts, char *buffer, size_t size)
{
    for (size_t i = 0; i < MESSAGES; i++) {
        parts[i] = (struct iovec){buffer + i * size, size};
        messages[i] = (struct mmsghdr){.msg_hdr = {.msg_iov = &parts[i], .msg_iovlen = 1}};
    }
}

static void *send_messages(void *unused)
{
    struct mmsghdr messages[MESSAGES];
    struct iovec parts[MESSAGES];
    for (int i = 0; i < ROUNDS; i++) {
        describe(messages, parts, sent, SIZE / MESSAGES);
        faults += sendmmsg(ends[1], messages, MESSAGES, 0) != MESSAGES;
        for (size_t j = 0; j < MESSAGES; j++)
            faults += messages[j].msg_len != SIZE / MESSAGES;
    }
    close(ends[1]);
    return unused;
}

static void *send_datagrams(void *unused)
{
    for (int i = 0; i < 100 * ROUNDS * MESSAGES; i++)
        faults += send(ends[1], sent + i % MESSAGES * 4096, 4096, 0) != 4096;
    return unused;
}

static void *splice_to_socket(void *unused)
{
    int through[2];
    faults += pipe(through) != 0 || fcntl(through[1], F_SETPIPE_SZ, SIZE) != SIZE;
    for (int i = 0; i < ROUNDS && !faults; i++)
        faults += write(through[1], sent, SIZE) != SIZE || splice(through[0], NULL, ends[1], NULL, SIZE, 0) != SIZE;
    close(ends[1]);
    return unused;
}

static void use_sockets(void)
{
    pthread_t sender;
    socketpair(AF_UNIX, is("recvmmsg") ? SOCK_DGRAM : SOCK_STREAM, 0, ends);
    pthread_create(&sender, NULL,
                   is("recvmmsg") ? send_datagrams
                   : is("splice") ? splice_to_socket
                                  : send_messages,
                   NULL);
    struct mmsghdr messages[MESSAGES];
    struct iovec parts[MESSAGES];
    describe(messages, parts, received, 4096);
    for (int i = 0; is("recvmmsg") && i < 100 * ROUNDS && !faults; i++)
        faults +=
            recvmmsg(ends[0], messages, MESSAGES, 0, NULL) != MESSAGES || memcmp(sent, received, MESSAGES * 4096) != 0;
    for (int i = 0; !is("recvmmsg") && i < ROUNDS; i++)
        faults += recv(ends[0], received, SIZE, MSG_WAITALL) != SIZE || memcmp(sent, received, SIZE) != 0;
}

static void read_quickly(void)
{
    int device = open("/dev/urandom", O_RDONLY);
    struct iovec whole = {received, SIZE};
    faults += pipe(ends) != 0 || fcntl(ends[1], F_SETPIPE_SZ, SIZE) != SIZE;
    for (int i = 0; is("preadv2") && i < ROUNDS; i++)
        faults += preadv2(device, &whole, 1, -1, 0) != SIZE;
    for (int i = 0; is("vmsplice") && i < 5 * ROUNDS && !faults; i++)
        faults += write(ends[1], sent, SIZE) != SIZE || vmsplice(ends[0], &whole, 1, 0) != SIZE;
}

// Waits for a line, writes all to standard output in one call, and tells on standard error what that returned.
static void write_once(void)
{
    char *zeros = calloc(1, LONG_WRITE);
    struct iovec halves[] = {{zeros, LONG_WRITE / 2}, {zeros, LONG_WRITE / 2}};
    getchar();
    fprintf(stderr, "%zd\n", is("write") ? write(STDOUT_FILENO, zeros, LONG_WRITE) : writev(STDOUT_FILENO, halves, 2));
    free(zeros);
}

// Prints the CPU time of work(), in nanoseconds.
static void work_and_wait(void)
{
    double worked = 0;
    while (worked < 0.7) {
        double start = cpu_seconds();
        work(NULL);
        worked += cpu_seconds() - start;
        pthread_t thread;
        if (is("sleep"))
            usleep(300);
        else if (pthread_create(&thread, NULL, work, NULL) == 0)
            pthread_join(thread, NULL);
    }
    printf("%.0f\n", worked * 1e9);
}

static void tell(int number)
{
    _exit(number);
}

int main(int count, char **arguments)
{
    scene = arguments[count - 1];
    pthread_t thread;
    if (is("write") || is("writev")) {
        write_once();
    } else if (is("sleep") || is("join")) {
        work_and_wait();
    } else if (is("leaderless")) {
        pthread_create(&thread, NULL, work_for_ever, NULL);
        pthread_exit(NULL);
    } else if (is("busy")) {
        work_for_ever(NULL);
    } else if (is("brief") || is("idle")) {
        while (cpu_seconds() < (is("idle") ? 0.3 : 0.03))
            work(NULL);
        puts("done");
        fflush(stdout);
        getchar();
    } else if (is("signal")) { // Exits with the number of the first signal.
        for (int number = 1; number < 32; number++)
            signal(number, tell);
        puts("ready");
        fflush(stdout);
        getchar();
    } else {
        for (unsigned i = 0; i < SIZE; i++)
            sent[i] = (char)(i * 2654435761U >> 24);
        (is("preadv2") || is("vmsplice") ? read_quickly : use_sockets)();
        printf("%d faults\n", faults);
    }
    return 0;
}
