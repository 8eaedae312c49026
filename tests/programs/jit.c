// A tiny JIT for x86-64. Its code has a frame pointer but no CFI, and calls back into C.
//
//   jit map    announces the code in /tmp/perf-PID.map
//   jit dump   announces it in ./jit-PID.dump, reuses its address under another name, and moves it
//   jit serve  is `map`, but says "ready" and goes on until standard input is closed
#include "spin.h"

#include <fcntl.h>
#include <poll.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

// push %rbp; mov %rsp, %rbp; sub $32, %rsp; call *%rdi; leave; ret
static const unsigned char code[] = {0x55, 0x48, 0x89, 0xe5, 0x48, 0x83, 0xec, 0x20, 0xff, 0xd7, 0xc9, 0xc3};

FRAME void first_callback(void)
{
    spin(120);
}

FRAME void second_callback(void)
{
    spin(120);
}

FRAME void third_callback(void)
{
    spin(120);
}

FRAME void enter(unsigned char *place, void (*callback)(void))
{
    memcpy(place, code, sizeof code);
    ((void (*)(void (*)(void)))place)(callback);
    STAY();
}

static void write_record(FILE *dump, uint32_t kind, const uint64_t *fields, size_t count, const char *name)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    size_t tail = name ? strlen(name) + 1 + sizeof code : 0;
    uint32_t head[] = {kind, (uint32_t)(24 + 8 * count + tail)}, thread[] = {(uint32_t)getpid(), (uint32_t)getpid()};
    uint64_t time = (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
    fwrite(head, sizeof head, 1, dump);
    fwrite(&time, sizeof time, 1, dump);
    fwrite(thread, sizeof thread, 1, dump);
    fwrite(fields, 8, count, dump);
    if (name) {
        fwrite(name, strlen(name) + 1, 1, dump);
        fwrite(code, sizeof code, 1, dump);
    }
}

static void run_with_dump(unsigned char *memory)
{
    char path[32];
    snprintf(path, sizeof path, "jit-%d.dump", getpid());
    FILE *dump = fopen(path, "w+");
    uint32_t header[10] = {0x4a695444, 1, sizeof header, 62, 0, (uint32_t)getpid()};
    fwrite(header, sizeof header, 1, dump);
    sink += mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, fileno(dump), 0) == MAP_FAILED; // tells the recorder
    uint64_t here = (uintptr_t)memory, there = here + 256;
    write_record(dump, 0, (uint64_t[]){here, here, sizeof code, 1}, 4, "early");
    enter(memory, first_callback);
    write_record(dump, 0, (uint64_t[]){here, here, sizeof code, 2}, 4, "late");
    enter(memory, second_callback);
    write_record(dump, 1, (uint64_t[]){there, here, there, sizeof code, 2}, 5, NULL);
    enter(memory + 256, third_callback);
    fclose(dump);
}

int main(int count, char **arguments)
{
    unsigned char *memory = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (count < 2 || memory == MAP_FAILED)
        return 1;
    if (strcmp(arguments[1], "dump") == 0) {
        run_with_dump(memory);
        return 0;
    }
    char path[32];
    snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
    FILE *map = fopen(path, "w");
    fprintf(map, "%p %zx compiled function(int)\n", (void *)memory, sizeof code);
    fclose(map);
    int serves = strcmp(arguments[1], "serve") == 0;
    if (serves && write(STDOUT_FILENO, "ready\n", 6) != 6)
        return 1;
    do
        enter(memory, first_callback);
    while (serves && poll(&(struct pollfd){STDIN_FILENO, POLLIN, 0}, 1, 0) == 0);
    return 0;
}
