// Runs code from where no file on a disk seems to hold it. It is also built as the library that it loads.
//
//   memfd-program FILE | memfd-library FILE | moves-program | moves-library FILE | replaces-library FILE
//   closed-library FILE | unlinks-program | archive FILE OFFSET ENTRY OFFSET ENTRY
#include "spin.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <unistd.h>

#ifdef LEAF
// A library that is mapped by hand has no relocations, so it uses no global.
FRAME static void LEAF(void)
{
    for (volatile int i = 0; i < 200000; i++)
        continue;
}

void entry(void);
void entry(void)
{
    LEAF();
    __asm__ volatile("");
}
#else
enum { PAGE = 4096 };

FRAME static void own_entry(void)
{
    count_to(200000);
}

FRAME static void repeats(void (*entry)(void))
{
    for (double end = cpu_milliseconds() + 300; cpu_milliseconds() < end;)
        entry();
}

static int copy_to_memfd(const char *path)
{
    int memory = memfd_create("embedded", 0);
    sendfile(memory, open(path, O_RDONLY), NULL, 1 << 30);
    return memory;
}

static void *entry_of(const char *library)
{
    return dlsym(dlopen(library, RTLD_NOW), "entry");
}

static char *page_of(void *address)
{
    return (char *)address - (uintptr_t)address % PAGE;
}

// Libraries for huge pages do this.
static void move_to_anonymous_memory(void *code)
{
    void *copy = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(copy, page_of(code), PAGE);
    mprotect(copy, PAGE, PROT_READ | PROT_WRITE | PROT_EXEC);
    mremap(copy, PAGE, PAGE, MREMAP_FIXED | MREMAP_MAYMOVE, page_of(code));
    mprotect(page_of(code), PAGE, PROT_READ | PROT_EXEC);
}

// libhugetlbfs does this.
static void move_to_unlinked_file(void *code)
{
    char name[] = "text.XXXXXX";
    int file = mkstemp(name);
    unlink(name);
    (void)!write(file, page_of(code), PAGE);
    (void)!mmap(page_of(code), PAGE, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_FIXED, file, 0);
    close(file);
}

static void replace_with_other_code(void *code)
{
    static const char loop[] =
        "\xb9\x40\x0d\x03\x00\xff\xc9\x75\xfc\xc3"; // mov $200000, %ecx; 1: dec %ecx; jnz 1b; ret
    (void)!mmap(page_of(code), PAGE, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1,
                0);
    memcpy(code, loop, sizeof loop);
}

int main(int count, char **arguments)
{
    const char *scene = arguments[1];
    void *entry = (void *)own_entry;
    char path[32];
    if (strcmp(scene, "memfd-program") == 0)
        return fexecve(copy_to_memfd(arguments[2]), (char *[]){"embedded", "plain", NULL}, environ);
    if (strcmp(scene, "memfd-library") == 0 || strcmp(scene, "closed-library") == 0) {
        int memory = copy_to_memfd(arguments[2]);
        snprintf(path, sizeof path, "/proc/self/fd/%d", memory);
        entry = entry_of(path);
        if (strstr(scene, "closed-"))
            close(memory);
    } else if (strstr(scene, "-library")) {
        entry = entry_of(arguments[2]);
    }
    if (strstr(scene, "moves-"))
        move_to_anonymous_memory(entry);
    if (strstr(scene, "unlinks-"))
        move_to_unlinked_file(entry);
    if (strstr(scene, "replaces-"))
        replace_with_other_code(entry);
    if (getenv("WAITS") && (puts("ready"), fflush(stdout), getchar()))
        STAY();
    for (int i = 3; strcmp(scene, "archive") == 0 && i + 1 < count; i += 2) {
        char *base = mmap(NULL, 2 * (size_t)PAGE, PROT_READ | PROT_EXEC, MAP_PRIVATE, open(arguments[2], O_RDONLY),
                          strtol(arguments[i], NULL, 10));
        repeats((void (*)(void))(base + strtol(arguments[i + 1], NULL, 10)));
    }
    if (strcmp(scene, "archive") != 0)
        repeats((void (*)(void))entry);
    _exit(0); // A library that was replaced has lost its destructors.
}
#endif
