// Hands a profile to the Firefox Profiler, a web application that fetches it from a URL. The HTTP server listens on
// 127.0.0.1, serves one file and the symbol API under a path that cannot be guessed, and runs on a thread of its own.
// libmicrohttpd is loaded on demand.
#pragma once

#include "base/cursor.h"
#include "base/error.h"

#include <stdio.h>

// Returns the Profiler's own address, which $PROFILER_URL overrides. Returns NULL if that is not an HTTP address.
const char *firefox_profiler_site(struct error *error);

// The server owns both strings.
struct firefox_urls {
    char *profile; // "http://127.0.0.1:PORT/SECRET/profile.json"
    char *page;    // the Profiler's page that fetches it, and that knows the symbol API's address
};

enum firefox_query { QUERY_SOURCE, QUERY_ASSEMBLY };

struct firefox_content {
    int descriptor; // of the profile. It stays the caller's, and must stay open until the server stops
    // Writes the answer to a request of the symbol API. It runs on the server's thread, for one request at a time.
    void (*answer)(void *context, enum firefox_query query, struct bytes request, FILE *stream);
    void *context;
};

// Starts serving the content, which only web pages of the origin of `site` may read, and fills `urls`. Returns NULL on
// failure.
struct firefox_server *firefox_server_start(struct firefox_content content, const char *site, struct firefox_urls *urls,
                                            struct error *error);

// Stops the server and frees it.
void firefox_server_stop(struct firefox_server *server);
