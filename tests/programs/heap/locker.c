// Usage: locker MEGABYTES
// Maps that much, and calls mlockall(). It prints the result, whether an earlier and a later mapping are then in
// memory, and how many kilobytes are locked.
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

static void *map(size_t size)
{
    return mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

static int is_resident(void *page)
{
    unsigned char state = 0;
    mincore(page, 1, &state);
    return state & 1;
}

int main(int count, char **arguments)
{
    void *earlier = map(strtoul(arguments[count - 1], NULL, 10) << 20);
    int result = mlockall(MCL_CURRENT | MCL_FUTURE), locked = 0;
    void *later = map(1 << 20);
    FILE *status = fopen("/proc/self/status", "r");
    for (char line[256]; fgets(line, sizeof line, status);)
        sscanf(line, "VmLck: %d", &locked); // NOLINT(cert-err34-c)
    printf("%d %d %d %d\n", result, is_resident(earlier), is_resident(later), locked);
}
