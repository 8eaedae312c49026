// Has the size of a runtime and the symbols that identify V8, but no others. It spins for a moment.
#include <time.h>

#ifndef MAJOR
#define MAJOR 12
#endif
#ifndef TAGGED_SIZE_LOG2
#define TAGGED_SIZE_LOG2 3
#endif

int v8dbg_HeapObjectTag = 1, v8dbg_TaggedSizeLog2 = TAGGED_SIZE_LOG2;
int major __asm__("_ZN2v88internal7Version6major_E") = MAJOR;
int minor __asm__("_ZN2v88internal7Version6minor_E") = 1;

__asm__(".pushsection .text; .fill 1 << 20, 1, 0xcc; .popsection");

int main(void)
{
    while (clock() < CLOCKS_PER_SEC / 10)
        continue;
    return 0;
}
