// Which stored profiles to take.
#pragma once

#include "base/vector.h"

struct fleet_query {
    const char *url;     // NULL when the inputs are files
    string_vector where; // each "KEY=VALUE"
};
