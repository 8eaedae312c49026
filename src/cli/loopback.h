// Serving one JSON file on 127.0.0.1, under a path that cannot be guessed, from a thread of its own.
#pragma once

#include "base/error.h"

struct loopback;

// Of all web pages, only those of `origin` may read the file. The descriptor and the origin must last until the stop.
// Returns NULL on failure.
struct loopback *loopback_start(int descriptor, const char *origin, struct error *error);

// "http://127.0.0.1:PORT/SECRET/profile.json"
const char *loopback_address(const struct loopback *server);

void loopback_stop(struct loopback *server);
