// Parses the URL of a ClickHouse server, and finds the user and the password for it.
#pragma once

#include "base/arena.h"
#include "base/error.h"
#include "fleet/query.h"

#define PASSWORD_VARIABLE "PERFLAME_DB_PASSWORD"

struct address {
    const char *origin; // "http://host:8123", which is all that a message may show
    const char *host;   // an IPv6 address has its brackets
    unsigned port;      // 0 if the URL names none
    const char *path;   // "/", or where a proxy serves it
    const char *database, *user, *password;
    bool is_secure;
};

// Parses http[s]://[USER@]HOST[:PORT][/DATABASE], or …[/PATH]?database=NAME, into strings in `arena`. Fails if libcurl
// cannot be loaded, the URL is malformed or holds a password, or the password file is unusable. No error repeats any
// part of the URL.
bool address_parse(struct address *address, const char *url, const struct access_options *access, struct arena *arena,
                   struct error *error);

// Returns the origin of a host that this server has named, or NULL if that is no host name. "localhost" means this
// server, and port 0 its port.
const char *address_of_peer(const struct address *address, const char *host, unsigned port, struct arena *arena);

// Returns whether a name has only letters, digits and _-. so that it needs no escapes between quotes or backticks.
bool is_plain_name(const char *name);
