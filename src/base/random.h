// Pseudo-random numbers for timing and sampling. They are not fit for secrets.
#pragma once

#include <stdint.h>
#include <stdlib.h>

struct random {
    unsigned short state[3];
};

static inline struct random random_seeded(uint64_t seed)
{
    return (struct random){{(unsigned short)seed, (unsigned short)(seed >> 16), (unsigned short)(seed >> 32)}};
}

// Returns a uniform number in [0, 1).
static inline double random_fraction(struct random *random)
{
    return erand48(random->state);
}

// Returns a uniform number between half of `mean` and one and a half times it.
static inline uint64_t random_around(struct random *random, uint64_t mean)
{
    return (uint64_t)((double)mean * (0.5 + random_fraction(random)));
}
