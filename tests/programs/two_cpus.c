// Spins for 100 ms on CPU 0 and then for 300 ms on CPU 1.
#include "spin.h"

#include <sched.h>

static void move_to(int cpu)
{
    cpu_set_t only;
    CPU_ZERO(&only);
    CPU_SET(cpu, &only);
    sched_setaffinity(0, sizeof only, &only);
}

FRAME void on_first(void)
{
    spin(100);
}

FRAME void on_second(void)
{
    spin(300);
}

int main(void)
{
    move_to(0);
    on_first();
    move_to(1);
    on_second();
    return 0;
}
