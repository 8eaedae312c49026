// Allocates with each form of new, in threads, and throws bad_alloc. Each site prints its name, the bytes that it has
// allocated and the bytes that it has leaked. With -DLIBRARY it is for a C program to load.
#include <cstdio>
#include <cstdlib>
#include <new>
#include <thread>
#include <vector>

struct alignas(256) Wide {
    char bytes[1024];
};

static thread_local void *volatile sink;

#define SITE(name, make, size, release)                                                                                \
    extern "C" __attribute__((noipa)) void name()                                                                      \
    {                                                                                                                  \
        for (int i = 0; i < 100; i++) {                                                                                \
            auto block = make;                                                                                         \
            sink = block;                                                                                              \
            if (i % 10)                                                                                                \
                release;                                                                                               \
        }                                                                                                              \
        std::printf("%s %d %d\n", #name, 100 * (size), 10 * (size));                                                   \
    }

SITE(plain_new, new long, 8, delete block)
SITE(array_new, new char[3000], 3000, delete[] block)
SITE(huge_new, new char[40 << 18], 40 << 18, delete[] block)
SITE(nothrow_new, new (std::nothrow) char[500], 500, delete[] block)
SITE(aligned_new, new Wide, 1024, delete block)
SITE(grown_array, reallocarray(nullptr, 10, 70), 700, std::free(block))

extern "C" int run()
{
    for (auto site : {plain_new, array_new, huge_new, nothrow_new, aligned_new, grown_array})
        std::thread(site).join();
    try {
        // mimalloc's operators are written in C, and would abort.
        if (!std::getenv("CANNOT_THROW"))
            sink = new char[(size_t)sink | size_t(1) << 60];
    } catch (const std::bad_alloc &) {
        return 7;
    }
    return 7 * !!std::getenv("CANNOT_THROW");
}

#ifndef LIBRARY
int main()
{
    return run();
}
#endif
