// Allocates below a frame that is larger than what the probes copy of a stack.
#include <stdlib.h>

static void *volatile sink;

int main(void)
{
    volatile char frame[200000] = {0};
    sink = malloc(1000);
    return frame[0];
}
