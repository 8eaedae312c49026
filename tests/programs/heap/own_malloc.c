// A program that defines malloc for its libraries, as rustc does. It calls the library that it is linked with, and one
// that its argument names, and prints how many blocks it has served.
//
// -DLIBRARY=NAME  builds such a library, whose function has that name
// -DFREES=CALL    the program frees a library's block itself
// -DPRIVATE       the allocator has a name of its own, and only the program calls it
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static void *volatile sink;

#ifdef LIBRARY

void *LIBRARY(void)
{
    free(sink = calloc(3, 100));
    sink = malloc(1000);
    sink = realloc(sink, 2000);
    return sink;
}

#else

enum { ARENA_SIZE = 16 << 20, ALIGNMENT = 16 };

// By this, the program passes for one that holds jemalloc.
const char message_prefix[] = "<jemalloc>: ";

static size_t served;
static char *next;

void *linked(void);

__attribute__((noipa)) static void *carve(size_t size)
{
    if (!next)
        next = mmap(NULL, ARENA_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    char *block = next;
    next += (size / ALIGNMENT + 1) * ALIGNMENT;
    served++;
    return block;
}

#ifdef PRIVATE

void *je_malloc(size_t size)
{
    return carve(size);
}

// The recorder looks at a program only while that runs, and a sample on a large stack waits for the recorder.
int main(void)
{
    volatile char large_frame[200000] = {0};
    sink = je_malloc(1000);
    return large_frame[0];
}

#else

void *malloc(size_t size)
{
    return carve(size);
}

void *calloc(size_t count, size_t size)
{
    return carve(count * size);
}

void *realloc(void *old, size_t size)
{
    return memmove(carve(size), old ? old : "", old ? size : 0);
}

__attribute__((noipa)) void free(void *block)
{
    sink = block;
}

int main(int count, char **arguments)
{
    void *(*loaded)(void) = count > 1 ? (void *(*)(void))dlsym(dlopen(arguments[1], RTLD_LAZY), "loaded") : linked;
    size_t before = served;
    next = NULL; // The first arena may be older than the C library's start.
    sink = linked();
#ifdef FREES
    FREES(sink);
#endif
    loaded();
    printf("%zu\n", served - before);
}

#endif
#endif
