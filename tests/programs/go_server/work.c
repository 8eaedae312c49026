// The C side of the Go server. It keeps no frame pointers, and uses their register for its own ends.
#include <unistd.h>

void calledBack(void);

static volatile unsigned long sink;

__attribute__((noinline)) static void c_leaf(int rounds)
{
    for (int i = 0; i < rounds; i++) {
        __asm__ volatile("xor %%ebp, %%ebp" ::: "rbp");
        sink += (unsigned long)i;
    }
}

void c_computes(int rounds)
{
    c_leaf(rounds);
    sink++;
}

void c_calls_back(void)
{
    calledBack();
    sink++;
}

void c_sleeps(void)
{
    usleep(3000);
    sink++;
}
