// Prints its effective user, after working for as many milliseconds as its first argument says.
#include "spin.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

int main(int count, char **arguments)
{
    spin(strtod(arguments[1], NULL));
    printf("%u %d %s\n", geteuid(), count, getenv("WORD"));
    return 0;
}
