// The options that say which stored profiles to read, and from which server.
#pragma once

#include "base/vector.h"

// What is needed to reach a server, besides its URL. Each member may be zero.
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
