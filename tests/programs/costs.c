// Usage: costs PARSE ORDER [SLEEP [MEGABYTES]]
// Spends the first two numbers of milliseconds in functions of those names, sleeps for the third, and touches memory.
#include "spin.h"

#include <stdlib.h>
#include <unistd.h>

FRAME static void parse(double milliseconds)
{
    spin(milliseconds);
}

FRAME static void order(double milliseconds)
{
    spin(milliseconds);
}

int main(int count, char **arguments)
{
    double numbers[4] = {0};
    for (int i = 1; i < count && i <= 4; i++)
        numbers[i - 1] = strtod(arguments[i], NULL);
    parse(numbers[0]);
    order(numbers[1]);
    usleep((useconds_t)(1000 * numbers[2]));
    size_t size = (size_t)(1e6 * numbers[3]);
    volatile char *memory = malloc(size + 1);
    for (size_t i = 0; memory && i < size; i += 1000)
        memory[i] = 1;
    free((void *)memory);
    return 0;
}
