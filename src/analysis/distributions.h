// The distributions that comparisons need. Every chance and every level counts both tails.
#pragma once

#include <stddef.h>

// Returns the chance that Student's t with this many degrees of freedom, at least 1, lies further from 0 than `t`.
double student_tail(double t, size_t freedom);

// These return how far from 0 the variable lies with the chance `level`, which must be between 0 and 1.
double student_quantile(double level, size_t freedom);
double normal_quantile(double level);

// Returns the radius, in standard errors, of an interval for the mean of `count` normal values that stays valid however
// the count was chosen. It is infinite for too few values. This is the Gaussian mixture of Wang and Ramdas,
// "Anytime-valid t-tests and confidence sequences for Gaussian means with unknown variance", with a unit prior.
double anytime_student_quantile(double level, size_t count);
