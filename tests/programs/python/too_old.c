// A program that exports what an interpreter older than 3.8 does, and has as much code.
#include <time.h>

__asm__(".text\n.fill 2000000, 1, 0x90");

static volatile int sink;

__attribute__((noinline)) void PyEval_EvalFrameEx(void)
{
    while (clock() < CLOCKS_PER_SEC / 4)
        for (int i = 0; i < 100000; i++)
            sink = i;
}

int main(void)
{
    PyEval_EvalFrameEx();
    return sink < 0;
}
