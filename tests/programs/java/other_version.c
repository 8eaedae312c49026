// Looks like a libjvm of the version VERSION.
#include <time.h>

#ifndef VERSION
#define VERSION "0"
#endif

void *gHotSpotVMStructs;
const char description[] = "OpenJDK 64-Bit Server VM for linux-amd64 JRE (" VERSION ")";

// No runtime has little code.
__asm__(".text; .skip 2 << 20");

int main(void)
{
    while (clock() < CLOCKS_PER_SEC / 5)
        ;
}
