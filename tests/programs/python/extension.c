// Native code for scenes.py, which loads it with ctypes.
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static volatile uint64_t sink;

__attribute__((noinline)) void native_leaf(void)
{
    for (uint64_t i = 0; i < 1000000; i++)
        sink += i;
}

__attribute__((noinline)) void native_outer(void (*callback)(void))
{
    native_leaf();
    callback();
    sink++;
}

// Fills the thread's state with numbers, and with pointers into a pool of the same, which make rings. Its id lies
// further on and stays, so that the thread is still found.
void spin_with_garbage(uint64_t *state, double seconds)
{
    enum { STATE_WORDS = 16, POOL_WORDS = 4096 };
    static uint64_t pool[POOL_WORDS];
    uint64_t saved[STATE_WORDS];
    unsigned seed = 1;
    memcpy(saved, state, sizeof saved);
    for (clock_t end = clock() + (clock_t)(seconds * CLOCKS_PER_SEC); clock() < end;) {
        int odds = 2 << rand_r(&seed) % 10;
        for (size_t i = 0; i < POOL_WORDS; i++)
            pool[i] = rand_r(&seed) % odds ? (uintptr_t)&pool[rand_r(&seed) % POOL_WORDS] : (uint64_t)rand_r(&seed);
        for (size_t i = 0; i < STATE_WORDS; i++)
            state[i] = pool[i];
        native_leaf();
    }
    memcpy(state, saved, sizeof saved);
}
