// Two threads take tiles of a picture from one queue. The argument is how many more rounds in 1,000 dither() does.
#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdlib.h>

#define STAGE __attribute__((noipa))

enum { TILES = 48, SIDE = 32, PIXELS = SIDE * SIDE, MOST_ITERATIONS = 40, THREADS = 2 };

static atomic_uint next_tile, result;
static size_t extra;

STAGE static void shade(uint8_t *pixels, unsigned tile)
{
    for (unsigned i = 0; i < PIXELS; i++) {
        unsigned column = tile % 12 * SIDE + i % SIDE, row = tile / 12 * SIDE + i / SIDE;
        double real = column / 150.0 - 2, imaginary = row / 128.0 - 1;
        double x = 0, y = 0;
        for (pixels[i] = 0; pixels[i] < MOST_ITERATIONS && x * x + y * y < 4; pixels[i]++) {
            double next = x * x - y * y + real;
            y = 2 * x * y + imaginary;
            x = next;
        }
    }
}

STAGE static void blur(uint8_t *pixels)
{
    for (unsigned pass = 0; pass < 8; pass++)
        for (unsigned i = SIDE; i < PIXELS - SIDE; i++)
            pixels[i] = (uint8_t)((pixels[i - 1] + pixels[i + 1] + pixels[i - SIDE] + pixels[i + SIDE]) / 4);
}

STAGE static unsigned dither(const uint8_t *pixels, size_t steps)
{
    unsigned error = 0;
    for (size_t i = 0; i < steps; i++)
        error = error * 7 / 16 + pixels[i % PIXELS];
    return error;
}

static void *work(void *unused)
{
    uint8_t pixels[PIXELS];
    for (unsigned tile; (tile = next_tile++) < TILES;) {
        shade(pixels, tile);
        blur(pixels);
        result += dither(pixels, 16 * (1000 + extra));
    }
    return unused;
}

int main(int count, char **arguments)
{
    extra = count > 1 ? strtoul(arguments[1], NULL, 10) : 0;
    pthread_t threads[THREADS];
    for (size_t i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, work, NULL);
    for (size_t i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    return result == 1;
}
