// Where a server is, and who we are to it.
#pragma once

#include "base/arena.h"
#include "base/error.h"
#include "fleet/query.h"

#define PASSWORD_VARIABLE "PERFLAME_DB_PASSWORD"

struct address {
    const char *origin; // "http://host:8123", which is all that a message may show
    const char *path;   // "/", or where a proxy serves it
    const char *database, *user, *password;
    bool is_secure;
};

// The URL is http[s]://[USER@]HOST[:PORT][/DATABASE], or …[/PATH]?database=NAME. One that holds a password is refused,
// and no error repeats any part of it.
bool address_parse(struct address *address, const char *url, const struct access_options *access, struct arena *arena,
                   struct error *error);

// The origin of a server that this one has named, and to which "localhost" is itself. Port 0 stands for its own. NULL
// if that is no host.
const char *address_of_peer(const struct address *address, const char *host, unsigned port, struct arena *arena);

// Letters, digits and _-. only, so that it needs no escapes between quotes or backticks.
bool is_plain_name(const char *name);
