#include "analysis/distributions.h"

#include <math.h>

enum { BISECTIONS = 50, NEWTON_STEPS = 5 };

// For whole degrees of freedom the distribution is a finite series in the angle atan(t / sqrt(freedom)).
static double tail_of_angle(double angle, size_t freedom)
{
    double cosine = cos(angle), term = freedom % 2 ? cosine : 1, sum = 0;
    for (size_t power = freedom % 2; power + 2 <= freedom; power += 2) {
        sum += term;
        term *= cosine * cosine * (double)(power + 1) / (double)(power + 2);
    }
    return 1 - (freedom % 2 ? M_2_PI * (angle + sin(angle) * sum) : sin(angle) * sum);
}

double student_tail(double t, size_t freedom)
{
    return fmax(tail_of_angle(atan(fabs(t) / sqrt((double)freedom)), freedom), 0);
}

double student_quantile(double level, size_t freedom)
{
    double low = 0, high = M_PI_2;
    for (int i = 0; i < BISECTIONS; i++) {
        double middle = (low + high) / 2;
        *(tail_of_angle(middle, freedom) > level ? &low : &high) = middle;
    }
    return tan(high) * sqrt((double)freedom);
}

// Newton's method on the tail's logarithm, which is concave. It starts above the answer, and so comes down to it.
double normal_quantile(double level)
{
    double target = log(fmin(level, 1)), z = sqrt(-2 * target);
    for (int i = 0; i < NEWTON_STEPS; i++) {
        double tail = erfc(z * M_SQRT1_2), density = M_2_SQRTPI * M_SQRT1_2 * exp(-z * z / 2);
        z += (log(tail) - target) * tail / density;
    }
    return z;
}

double anytime_student_quantile(double level, size_t count)
{
    double n = (double)count, excess = (n + 1) * (1 - pow(level * level / (n + 1), 1 / n));
    return excess < n ? sqrt((n - 1) * excess / (n - excess)) : INFINITY;
}
