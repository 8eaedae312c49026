// Code without CFI whose return cannot be found, and whose entry suggests a wrong frame. Each of these frames holds
// stale return addresses of `innocent`. Build it without unwind tables or debug info; argv[1] picks the scene.
#include "spin.h"

#include <alloca.h>
#include <execinfo.h>
#include <stdlib.h>
#include <string.h>

FRAME void innocent(int depth, void **trace)
{
    if (depth)
        innocent(depth - 1, trace);
    else
        backtrace(trace, 8);
    STAY();
}

FRAME void work(void *unused)
{
    (void)unused;
    count_to(1000000);
    if (cpu_milliseconds() > 200)
        exit(0);
}

// The shortest path leaves out the alloca().
FRAME void allocates(size_t size)
{
    char small[16], *buffer = size > sizeof small ? alloca(size) : small;
    for (;;)
        work(buffer);
}

// With -fstack-clash-protection, a loop makes this frame a page at a time.
FRAME void probes(void)
{
    char buffer[32768];
    for (;;)
        work(buffer);
}

FRAME __attribute__((cold, noreturn)) void fatal(void **trace)
{
    for (;;)
        work(trace);
}

// The call of fatal() is moved to `splits.cold`.
FRAME int splits(int fails)
{
    void *trace[8];
    innocent(0, trace);
    if (fails)
        fatal(trace);
    return (int)sink;
}

// Its jump table lies among its instructions, and reads as pushes.
void dispatches(long index);
__asm__(".text\n.globl dispatches\n.type dispatches, @function\ndispatches:\n"
        "push %rbp\nxor %ebp, %ebp\nlea 9f(%rip), %r8\nmovslq (%r8,%rdi,4), %rax\nadd %r8, %rax\njmp *%rax\n"
        "9: .long 1f - 9b, 2f - 9b, 2f - 9b, 2f - 9b, 2f - 9b\n"
        "1: mov $3000000, %ecx\n3: dec %ecx\njnz 3b\nmovslq 4(%r8), %rax\nadd %r8, %rax\njmp *%rax\n"
        ".org 9b + 0x50, 0x90\n2: pop %rbp\nret\n.size dispatches, . - dispatches\n");

// Its loop is the target of a computed jump, and lies behind pushes and a call that never returns.
void interprets(long index);
__asm__(".text\n.globl interprets\n.type interprets, @function\ninterprets:\n"
        "push %rbp\nxor %ebp, %ebp\nmov $3000000, %ecx\n"
        "lea 9f(%rip), %rsi\ntest %rdi, %rdi\njs 1f\njmp *(%rsi,%rdi,8)\n1: push $1\npush $2\ncall abort@PLT\n"
        "2: dec %ecx\njnz 2b\nmov $1, %edi\njmp *(%rsi,%rdi,8)\n4: pop %rbp\nret\n"
        ".size interprets, . - interprets\n.data\n9: .quad 2b, 4b\n.text\n");

// Its frame is as large as the pushes of either.
FRAME void relays(void (*function)(long))
{
    function(0);
    STAY();
}

FRAME void caller(const char *scene)
{
    if (strcmp(scene, "allocates") == 0)
        allocates(64);
    if (strcmp(scene, "probes") == 0)
        probes();
    if (strcmp(scene, "splits.cold") == 0)
        splits(1);
    while (cpu_milliseconds() < 200)
        relays(strcmp(scene, "dispatches") == 0 ? dispatches : interprets);
    STAY();
}

int main(int count, char **arguments)
{
    void *trace[8];
    innocent(3000, trace);
    caller(arguments[count - 1]);
    STAY();
}
