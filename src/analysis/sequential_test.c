#include "analysis/sequential_test.h"

#include <math.h>

// A bettor stakes a fixed part of its wealth on each difference, which counts in full once it exceeds the bettor's
// scale. A small scale makes a sign test, which ignores outliers, and a large one makes a test of the mean. The money
// is split evenly among all kinds of bettor, so that whichever suits the noise soon owns most of it.
static const double stakes[] = {0.95, 0.5, 0.25, 0.125, 0.0625};
static const double scales[] = {1, 0x1p-2, 0x1p-4, 0x1p-6, 0x1p-8, 0x1p-10};

enum { SCALES_OF_MEAN = 1, ALL_SCALES = COUNT_OF(scales) };

enum direction { BELOW = -1, ABOVE = 1 };

// A product of this many bets fits in a double.
enum { BETS_PER_LOGARITHM = 128, BISECTIONS = 24 };

struct game {
    const difference_vector *differences;
    size_t scale_count; // how many of the scales are in play
    double least, most; // beyond these shifts, every bet is won or lost in full
};

// Adds the wealth of the bettors of one scale, who each began with 1.
static double wealth_at_scale(const difference_vector *differences, double shift, double signed_scale)
{
    double logarithms[COUNT_OF(stakes)] = {0}, sum = 0;
    for (size_t first = 0; first < differences->count; first += BETS_PER_LOGARITHM) {
        double products[COUNT_OF(stakes)];
        for (size_t k = 0; k < COUNT_OF(stakes); k++)
            products[k] = 1;
        for (size_t i = first; i < MIN(first + BETS_PER_LOGARITHM, differences->count); i++) {
            double payoff = (differences->items[i] - shift) / signed_scale;
            payoff = MIN(MAX(payoff, -1), 1);
            for (size_t k = 0; k < COUNT_OF(stakes); k++)
                products[k] *= 1 + stakes[k] * payoff;
        }
        for (size_t k = 0; k < COUNT_OF(stakes); k++)
            logarithms[k] += log(products[k]);
    }
    for (size_t k = 0; k < COUNT_OF(stakes); k++)
        sum += exp(logarithms[k]);
    return sum;
}

// Returns what has become of 1 by betting that the differences lie on that side of `shift`. At the true shift the game
// is fair, so by Ville's inequality the wealth ever reaches 1 / p with a chance of at most p.
static double wealth(const struct game *game, double shift, enum direction direction)
{
    double sum = 0;
    for (size_t i = 0; i < game->scale_count; i++)
        sum += wealth_at_scale(game->differences, shift, direction * scales[i]);
    size_t bettors = game->scale_count * COUNT_OF(stakes);
    return sum / (double)bettors;
}

// Returns the last shift that betting in this direction rules out.
static double find_bound(const struct game *game, enum direction direction)
{
    const double enough = 2 / SEQUENTIAL_TEST_LEVEL;
    double ruled_out = direction == ABOVE ? game->least : game->most;
    double possible = direction == ABOVE ? game->most : game->least;
    if (wealth(game, ruled_out, direction) < enough)
        return -direction * (double)INFINITY;
    for (int i = 0; i < BISECTIONS; i++) {
        double middle = (ruled_out + possible) / 2;
        *(wealth(game, middle, direction) >= enough ? &ruled_out : &possible) = middle;
    }
    return ruled_out;
}

// Returns the shift at which neither direction has the better of it.
static double find_balance(const struct game *game)
{
    double low = game->least, high = game->most;
    for (int i = 0; i < BISECTIONS; i++) {
        double middle = (low + high) / 2;
        *(wealth(game, middle, ABOVE) > wealth(game, middle, BELOW) ? &low : &high) = middle;
    }
    return (low + high) / 2;
}

static struct game begin_game(const difference_vector *differences, size_t scale_count)
{
    struct game game = {differences, scale_count, INFINITY, -INFINITY};
    for_each (difference, differences) {
        game.least = MIN(game.least, *difference - scales[0]);
        game.most = MAX(game.most, *difference + scales[0]);
    }
    return game;
}

struct interval sequential_interval(const difference_vector *differences)
{
    struct game game = begin_game(differences, ALL_SCALES);
    double low = find_bound(&game, ABOVE), high = find_bound(&game, BELOW);
    // If only some runs have changed, the median and the mean rule each other out. The mean is what those runs cost.
    if (low > high) {
        game.scale_count = SCALES_OF_MEAN;
        low = find_bound(&game, ABOVE);
        high = find_bound(&game, BELOW);
    }
    return (struct interval){find_balance(&game), low, high};
}

bool sequential_leans_above(const difference_vector *differences, double shift)
{
    // Those who bet on the mean began with a sixth of the money, so the losses of the others would hide their gains.
    struct game all = begin_game(differences, ALL_SCALES), mean = begin_game(differences, SCALES_OF_MEAN);
    return wealth(&all, shift, ABOVE) > 1 || wealth(&mean, shift, ABOVE) > 1;
}

double sequential_bound_of_mean(const difference_vector *differences)
{
    struct game game = begin_game(differences, SCALES_OF_MEAN);
    return find_bound(&game, BELOW);
}
