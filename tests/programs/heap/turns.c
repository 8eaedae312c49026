// Usage: turns [warm] direct|new|wrapped|alike
// Three sites take turns at random, and leak 50%, 45% and 5% of 1 GB in blocks of one size. They call malloc()
// themselves, or through C++'s operator new, or through one wrapper; with `alike`, their frames have one size too. It
// prints the bytes of each. With `warm`, it first allocates and frees more than the recorder can leave unread.
#include <alloca.h>
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { SIZE = 50000, BLOCKS = 20000, PAGE = 4096 };

static void *(*allocate)(size_t size);
static void *volatile sink;
static size_t frame_step;

__attribute__((noipa)) static void *wrapper(size_t size)
{
    return sink = malloc(size);
}

#define SITE(name, number)                                                                                             \
    static size_t name##_bytes;                                                                                        \
    __attribute__((noipa)) static void name(void)                                                                      \
    {                                                                                                                  \
        *(volatile char *)alloca((number)*frame_step + 1) = 0;                                                         \
        sink = allocate(SIZE);                                                                                         \
        name##_bytes += SIZE;                                                                                          \
    }

SITE(first, 0)
SITE(second, 1)
SITE(third, 2)

static void take_turns(void)
{
    for (int i = 0; i < BLOCKS; i++) {
        double lot = drand48();
        (lot < 0.5 ? first : lot < 0.95 ? second : third)();
    }
}

int main(int count, char **arguments)
{
    const char *way = arguments[count - 1];
    frame_step = strcmp(way, "wrapped") == 0 ? 32 : 0;
    allocate = frame_step || strcmp(way, "alike") == 0
                   ? wrapper
                   : dlsym(RTLD_DEFAULT, strcmp(way, "new") == 0 ? "_Znwm" : "malloc");
    srand48(time(NULL));
    if (count > 2) {
        // The library does not look across the end of a page, which would else fall within the wrapper by chance.
        *(volatile char *)alloca((size_t)&way % PAGE + PAGE / 2) = 0;
        for (int i = 0; i < BLOCKS / 4; i++)
            free(wrapper(SIZE));
    }
    take_turns();
    printf("first %zu\nsecond %zu\nthird %zu\n", first_bytes, second_bytes, third_bytes);
}
