// Input for gcc: small, so that the recording is mostly processes starting and ending.
#include <stdio.h>
#include <stdlib.h>

int main(int count, char **words)
{
    long sum = 0;
    for (int i = 1; i < count; i++)
        sum += strtol(words[i], NULL, 10);
    printf("%ld\n", sum);
    return 0;
}
