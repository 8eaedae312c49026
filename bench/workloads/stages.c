// Five stages of work of different kinds. The argument is how many parts in 100 of its usual work checksum() does.
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#define STAGE __attribute__((noipa))

enum { COUNT = 20000, ROUNDS = 320, SIDE = 80, SLOTS = 1 << 15 };

static uint32_t numbers[COUNT], slots[SLOTS];
static double matrix[SIDE][SIDE], product[SIDE][SIDE];

STAGE static void generate(uint32_t state)
{
    for (size_t i = 0; i < COUNT; i++)
        numbers[i] = state = state * 1664525 + 1013904223;
}

static int compare(const void *a, const void *b)
{
    return (*(const uint32_t *)a > *(const uint32_t *)b) - (*(const uint32_t *)a < *(const uint32_t *)b);
}

STAGE static void count_slots(void)
{
    for (uint32_t pass = 1; pass < 32; pass++)
        for (size_t i = 0; i < COUNT; i++)
            slots[numbers[i] * pass >> 17]++;
}

STAGE static void multiply(void)
{
    for (size_t i = 0; i < SIDE; i++)
        for (size_t j = 0; j < SIDE; j++)
            for (size_t k = 0; k < SIDE; k++)
                product[i][j] += (matrix[i][k] + 1) * matrix[k][j];
}

STAGE static size_t format(void)
{
    size_t length = 0;
    char text[16];
    for (size_t i = 0; i < COUNT / 2; i++)
        length += (size_t)snprintf(text, sizeof text, "%u", numbers[i]);
    return length;
}

STAGE static uint64_t checksum(size_t steps)
{
    uint64_t sum = 0;
    for (size_t i = 0; i < steps; i++)
        sum += (numbers[i % COUNT] * i) ^ slots[numbers[i % COUNT] % SLOTS];
    return sum;
}

int main(int count, char **arguments)
{
    size_t parts = count > 1 ? strtoul(arguments[1], NULL, 10) : 100;
    uint64_t result = 0;
    for (uint32_t round = 0; round < ROUNDS; round++) {
        generate(round);
        qsort(numbers, COUNT, sizeof *numbers, compare);
        count_slots();
        multiply();
        result += format() + checksum(parts * 10000);
    }
    return result == slots[0] + (uint64_t)product[0][0];
}
