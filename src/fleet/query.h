// Which stored profiles to take, and from where.
#pragma once

#include "base/vector.h"

// What it takes to reach a server, beside its URL. Each may be 0.
struct access_options {
    const char *password_file, *ca_file;
    uint64_t timeout; // how long the server may be silent, in nanoseconds
};

struct fleet_query {
    const char *url; // NULL when the inputs are files
    struct access_options access;
    string_vector where;   // each "KEY=VALUE". Those of one key are alternatives
    uint32_t since, until; // in seconds since 1970, the second one excluded; 0 for no limit
    const char *group;     // a label's key, whose value takes the place of each thread's name; or NULL
};
