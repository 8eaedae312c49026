// Works above a frame that no copy of the stack reaches past. With an argument, it does so for two callers in turn.
#include "spin.h"

FRAME void for_first(void)
{
    spin(100);
}

FRAME void for_second(void)
{
    spin(100);
}

FRAME void huge_frame(void (*work)(void))
{
    volatile char buffer[200000];
    for (unsigned i = 0; i < sizeof buffer; i += 1024)
        buffer[i] = 0;
    work();
    STAY();
}

FRAME void first_caller(void)
{
    huge_frame(for_first);
    STAY();
}

FRAME void second_caller(void)
{
    huge_frame(for_second);
    STAY();
}

int main(int count, __attribute__((unused)) char **arguments)
{
    for (int i = 0; i < 6; i++)
        (count > 1 && i % 2 ? second_caller : first_caller)();
    return 0;
}
