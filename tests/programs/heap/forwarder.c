// A program whose malloc and calloc count its libraries' calls, and pass them on to the next definition. It prints how
// many calls it has seen of those that it causes.
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

void *linked(void);

static volatile size_t calls;
static void *(*next_malloc)(size_t), *(*next_calloc)(size_t, size_t);
static _Alignas(1 << 16) char guard[1 << 16];

void *malloc(size_t size)
{
    if (!next_malloc) {
        next_malloc = dlsym(RTLD_NEXT, "malloc");
        mprotect(guard, sizeof guard, PROT_NONE);
    }
    calls++;
    return next_malloc(size);
}

void *calloc(size_t count, size_t size)
{
    if (!next_calloc)
        next_calloc = dlsym(RTLD_NEXT, "calloc");
    calls++;
    return next_calloc(count, size);
}

// The dynamic linker runs this before any library's constructor, so malloc is looked up early and calloc late.
static void allocate_early(void)
{
    fclose(fopen("/dev/null", "r"));
}

__attribute__((used, section(".preinit_array"))) static void (*const early)(void) = allocate_early;

int main(void)
{
    size_t before = calls;
    linked();
    printf("%zu\n", calls - before);
}
