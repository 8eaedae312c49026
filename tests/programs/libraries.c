// Works in libraries that have hand-written assembly without CFI: GMP if WITH_GMP is set, and otherwise the C library.
#include "spin.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifdef WITH_GMP
#include <gmp.h>

FRAME static void first(void)
{
    mpz_t number, root;
    mpz_inits(number, root, NULL);
    mpz_fac_ui(number, 20000);
    mpz_sqrt(root, number);
    mpz_gcd(root, root, number);
    mpz_clears(number, root, NULL);
    STAY();
}

FRAME static void second(void)
{
    mpz_t base, modulus;
    mpz_inits(base, modulus, NULL);
    mpz_ui_pow_ui(modulus, 3, 1500);
    mpz_ui_pow_ui(base, 7, 800);
    mpz_powm(base, base, base, modulus);
    free(mpz_get_str(NULL, 10, base));
    mpz_clears(base, modulus, NULL);
    STAY();
}
#else
static int numbers[2][20000];

FRAME static int compare(const void *a, const void *b)
{
    return *(const int *)a - *(const int *)b;
}

FRAME static void first(void)
{
    for (int i = 0; i < 20000; i++)
        numbers[0][i] = i * 7919 % 10007;
    qsort(numbers[0], 2000, sizeof(int), compare);
    STAY();
}

FRAME static void second(void)
{
    char text[64];
    for (int i = 0; i < 200; i++) {
        memset(numbers[1], i, sizeof numbers[1]);
        memcpy(numbers[0], numbers[1], sizeof numbers[1]);
        snprintf(text, sizeof text, "%f %d", i / 7.0, i);
        sink += (unsigned long)strtod(text, NULL);
    }
}
#endif

int main(void)
{
    while (cpu_milliseconds() < 1000) {
        first();
        second();
    }
    STAY();
}
