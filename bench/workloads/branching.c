// Usage: branching LEAVES. Between its two calls of getppid(), each leaf of a tree of calls has a stack of its own.
#include <stdlib.h>
#include <unistd.h>

static void visit(int leaves);

__attribute__((noinline)) static void left(int leaves)
{
    visit(leaves / 2);
}

__attribute__((noinline)) static void right(int leaves)
{
    visit(leaves - leaves / 2);
}

__attribute__((always_inline)) static inline void visit(int leaves)
{
    if (leaves > 1) {
        left(leaves);
        right(leaves);
    }
    __asm__ volatile(""); // This keeps the calls, and keeps them from becoming jumps.
}

int main(int count, char **arguments)
{
    int leaves = count > 1 ? (int)strtol(arguments[1], NULL, 10) : 2;
    for (volatile int round = 0; round < 2; round++) {
        getppid();
        visit(leaves);
    }
    return 0;
}
