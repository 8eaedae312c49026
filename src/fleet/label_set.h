// Works out the labels that a profile is stored with: the defaults, and those that the user gives.
#pragma once

#include "base/byte_buffer.h"
#include "profile/profile.h"

// Appends the arrays of keys and of values, sorted by key. Each of `given` is "KEY=VALUE": it overrides a default label
// or an earlier one, and with an empty value removes it.
//
// Returns the series: a hash of them all but the default build id, which depends on what files could be found.
uint64_t put_labels(byte_buffer *row, const struct profile *profile, const string_vector *given);
