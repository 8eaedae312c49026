// Every way in which a C program's calls and returns fail to pair up. The argument picks what to do.
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define FUNCTION __attribute__((noipa))
// Keeps the call before it from being a tail call.
#define AND_RETURN __asm__ volatile("")

static _Thread_local volatile unsigned sink;

FUNCTION void leaf(unsigned turns)
{
    for (unsigned i = 0; i < turns; i++)
        sink += i & 2 ? i : sink >> 1;
}

FUNCTION unsigned fibonacci(unsigned n)
{
    unsigned sum = n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
    __asm__ volatile("" : "+r"(sum));
    return sum;
}

FUNCTION void descend(unsigned depth)
{
    if (depth)
        descend(depth - 1);
    AND_RETURN;
}

FUNCTION void pong(unsigned count);

FUNCTION void ping(unsigned count)
{
    pong(count);
}

FUNCTION void pong(unsigned count)
{
    (count ? ping : leaf)(count ? count - 1 : 3);
}

FUNCTION int compare(const void *a, const void *b)
{
    return *(const int *)a - *(const int *)b;
}

FUNCTION void sort(void)
{
    int numbers[24];
    for (int i = 0; i < 24; i++)
        numbers[i] = i * 7 % 24;
    qsort(numbers, 24, sizeof *numbers, compare);
}

FUNCTION __attribute__((cold)) void complain(void)
{
    leaf(2);
    AND_RETURN;
}

FUNCTION void choose(unsigned way)
{
    switch (way % 7) {
    case 0:
        leaf(way);
        break;
    case 1:
        sink = fibonacci(4);
        break;
    case 2:
        ping(3);
        break;
    case 3:
        descend(3);
        break;
    case 4:
        complain();
        sink *= way;
        break;
    case 5:
        sink ^= way;
        break;
    }
    sink++;
}

// Lands in a frame of its own that is neither the innermost nor the outermost.
FUNCTION void escape(unsigned depth, jmp_buf *target)
{
    jmp_buf here;
    if (!depth)
        longjmp(*target, 1);
    if (depth != 3)
        escape(depth - 1, target);
    else if (!setjmp(here))
        escape(depth - 1, &here);
    leaf(5);
    AND_RETURN;
}

static sigjmp_buf out_of_handler;

FUNCTION void handler(int number)
{
    static volatile int count;
    leaf((unsigned)number);
    if (++count == 3)
        siglongjmp(out_of_handler, 1);
}

FUNCTION void interrupt(void)
{
    signal(SIGUSR1, handler);
    if (!sigsetjmp(out_of_handler, 1))
        for (;;)
            raise(SIGUSR1);
    leaf(4);
    AND_RETURN;
}

FUNCTION void *work(void *rounds)
{
    for (unsigned i = 0; i < (size_t)rounds; i++)
        choose(i);
    return NULL;
}

FUNCTION void share(void)
{
    pthread_t threads[2];
    for (size_t i = 0; i < 2; i++)
        // NOLINTNEXTLINE(performance-no-int-to-ptr)
        pthread_create(&threads[i], NULL, work, (void *)(30 + 10 * i));
    work((void *)20);
    for (size_t i = 0; i < 2; i++)
        pthread_join(threads[i], NULL);
}

FUNCTION void split(void)
{
    if (fork() == 0) {
        work((void *)10);
        _exit(0);
    }
    wait(NULL);
    AND_RETURN;
}

FUNCTION void tell_time(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
}

int main(int count, char **arguments)
{
    const char *what = count > 1 ? arguments[1] : "";
    getppid();
    if (strcmp(what, "threads") == 0) {
        share();
        split();
    } else {
        work((void *)60);
        sink = fibonacci(11);
        descend(100);
        sort();
        escape(5, NULL);
        interrupt();
        tell_time();
        work((void *)60);
    }
    getppid();
    return 0;
}
