// Spends its time in assembly that has no CFI and no frame pointer, in the shapes that numerical libraries have.
#include <stdlib.h>
#include <time.h>

void bare(void), realigns(void), saves_in_memory(void), calls_back(void (*callback)(void)), jumps_on(void);
void unaligned(void), computes_jump(void), never_returns(void (*last)(void), void *(*innocent)(void));

#define FUNCTION(name) ".globl " #name "\n.type " #name ", @function\n" #name ":\n"
#define END(name) ".size " #name ", . - " #name "\n"
#define LOOP "mov $200000, %ecx\n1: dec %ecx\njnz 1b\n"

// clang-format off
__asm__(".text\n"
        FUNCTION(bare) LOOP "ret\n" END(bare)
        FUNCTION(realigns)
        "sub $24, %rsp\nmov %rbx, (%rsp)\nmov %rbp, 8(%rsp)\nmov %rsp, %rbx\nsub $5000, %rsp\nand $-4096, %rsp\n"
        "xor %ebp, %ebp\n" LOOP "mov %rbx, %rsp\nmov (%rsp), %rbx\nmov 8(%rsp), %rbp\nadd $24, %rsp\nret\n" END(realigns)
        FUNCTION(saves_in_memory)
        "push %rbp\nmov %rsp, %rax\nsub $200, %rsp\nand $-64, %rsp\nmov %rax, 16(%rsp)\nxor %eax, %eax\n"
        "xor %ebp, %ebp\n" LOOP "mov 16(%rsp), %rsp\npop %rbp\nret\n" END(saves_in_memory)
        FUNCTION(calls_back)
        "push %rbx\npush %rbp\npush %r12\nxor %ebp, %ebp\ncall *%rdi\npop %r12\npop %rbp\npop %rbx\nret\n" END(calls_back)
        FUNCTION(jumps_on) "push %rbx\n" LOOP "pop %rbx\njmp getpid@PLT\n" END(jumps_on)
        FUNCTION(computes_jump)
        "push %rbx\nsub $24, %rsp\nmov %rbp, 8(%rsp)\nxor %ebp, %ebp\ntest %rsp, %rsp\njz 3f\n" LOOP
        "lea 2f(%rip), %rbx\njmp *%rbx\n3: ud2\n2:\n" LOOP "lea 4f(%rip), %rbx\njmp *%rbx\n"
        "4: mov 8(%rsp), %rbp\nadd $24, %rsp\npop %rbx\nret\n" END(computes_jump)
        FUNCTION(unaligned) "call helper\nret\n" END(unaligned) FUNCTION(helper) LOOP "ret\n" END(helper)
        // It has a frame pointer, a stale return address on top of the stack, and no padding after its last call.
        FUNCTION(never_returns)
        "push %rbp\nmov %rsp, %rbp\npush %rdi\npush %rdi\ncall *%rsi\nmov %rax, (%rsp)\ncall *-8(%rbp)\n" END(never_returns)
        FUNCTION(follows) "mov $1, %eax\nret\n" END(follows));
// clang-format on

static volatile int sink;

__attribute__((noinline)) static void callback(void)
{
    for (int i = 0; i < 200000; i++)
        sink = i;
}

// Its array makes its frame depend on the frame pointer, which the assembly must be seen to restore.
__attribute__((noinline)) static void middle(int size)
{
    volatile char array[size];
    array[0] = 0;
    bare();
    realigns();
    saves_in_memory();
    calls_back(callback);
    jumps_on();
    unaligned();
    computes_jump();
    sink = (unsigned char)array[0];
}

__attribute__((noinline)) static void *return_address(void)
{
    return __builtin_return_address(0);
}

static void *innocent(void)
{
    void *volatile address = return_address();
    return address;
}

static void last(void)
{
    while (clock() < CLOCKS_PER_SEC * 6 / 10)
        for (int i = 0; i < 200000; i++)
            sink = i;
    exit(0);
}

int main(int count, char **arguments)
{
    (void)arguments;
    while (clock() < CLOCKS_PER_SEC / 2)
        middle(count * 16);
    never_returns(last, innocent);
    return 1;
}
