#include "analysis/distributions.h"

#include <math.h>

enum { BISECTIONS = 50 };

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

double normal_quantile(double level)
{
    double low = 0, high = 40; // Beyond that, the tail is too small for a double.
    for (int i = 0; i < BISECTIONS; i++) {
        double middle = (low + high) / 2;
        *(erfc(middle * M_SQRT1_2) > level ? &low : &high) = middle;
    }
    return high;
}

double anytime_student_quantile(double level, size_t count)
{
    double n = (double)count, excess = (n + 1) * (1 - pow(level * level / (n + 1), 1 / n));
    return excess < n ? sqrt((n - 1) * excess / (n - excess)) : INFINITY;
}
