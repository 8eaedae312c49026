// Runs code that its jitdump leaves out, below methods that are named as .NET names them.
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

typedef void *code(void *callee, void *stale);
extern const char code_start[], code_end[], innocent[], caller[], framed[], framed_on_top[], stub[];

#define LOOP "mov $200000, %ecx\n1: dec %ecx\njnz 1b\n"
#define ENTER "push %rbp\nmov %rsp, %rbp\n"

// clang-format off
__asm__(".section .rodata\ncode_start:\n"
        // Returns a return address that lies in it.
        "innocent:" ENTER "call 1f\n1: pop %rax\npop %rbp\nret\n"
        "caller:" ENTER "call *%rdi\npop %rbp\nret\n"
        // These two have that stale address in their frames.
        "framed:" ENTER "push %rsi\npush $0\n" LOOP "leave\nret\n"
        "framed_on_top:" ENTER "push $0\npush %rsi\n" LOOP "leave\nret\n"
        "stub: lea 2f(%rip), %rax\npush $0\n" LOOP "pop %rdx\njmp *%rax\n2: ret\n"
        "code_end:\n.text\n");
// clang-format on

static char *memory;

static void *copy_of(const char *label)
{
    return memory + (label - code_start);
}

static void announce(FILE *dump, const char *name, const char *start, const char *end)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    uint64_t address = (uintptr_t)copy_of(start), size = (uint64_t)(end - start), pid = (uint64_t)getpid();
    uint64_t time = (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
    uint64_t record[7] = {
        (sizeof record + strlen(name) + 1 + size) << 32, time, pid << 32 | pid, address, address, size, address};
    fwrite(record, sizeof record, 1, dump);
    fwrite(name, strlen(name) + 1, 1, dump);
    fwrite(start, size, 1, dump);
    fflush(dump);
}

int main(void)
{
    char path[32];
    snprintf(path, sizeof path, "jit-%d.dump", getpid());
    FILE *dump = fopen(path, "w+");
    uint32_t header[10] = {0x4a695444, 1, sizeof header, 62, 0, (uint32_t)getpid()};
    int file = memfd_create("doublemapper", 0); // .NET is known by this name.
    if (ftruncate(file, 4096) != 0)
        return 1;
    memory = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_SHARED, file, 0);
    // The mapping of the jitdump tells the recorder of it.
    if (!dump || memory == MAP_FAILED ||
        mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, fileno(dump), 0) == MAP_FAILED)
        return 1;
    memcpy(memory, code_start, (size_t)(code_end - code_start));
    fwrite(header, sizeof header, 1, dump);
    announce(dump, "void [Test] Test::Innocent()", innocent, caller);
    announce(dump, "void [Test] Test::Caller()", caller, framed);
    void *stale = ((code *)copy_of(innocent))(NULL, NULL);
    const char *callees[] = {framed, framed_on_top, stub};
    for (size_t i = 0; clock() < CLOCKS_PER_SEC / 4; i++)
        ((code *)copy_of(caller))(copy_of(callees[i % 3]), stale);
    usleep(300000); // The recorder reads the code while the process lives.
    return 0;
}
