// Sends POST requests through libcurl, which is loaded on demand. Certificates are checked, and no redirect is
// followed.
#pragma once

#include "base/byte_buffer.h"
#include "base/error.h"
#include "base/library.h"
#include "fleet/query.h"

struct http_request {
    const char *url;
    const char *user, *password; // NULL to send none
    struct bytes body;
    bool compresses;
    const char *attachment; // the name under which the body goes as a file in a form, or NULL
    bool only_once;         // libcurl repeats a request that a kept connection has not answered
    size_t largest_answer;  // 0 for any; the rest is cut off
};

enum http_outcome {
    HTTP_ANSWERED,
    HTTP_UNAVAILABLE, // a later attempt may work
    HTTP_REFUSED,     // no attempt will work
};

// Loads libcurl and looks up the functions. Fails with a message that names the package.
bool http_load_curl(const struct library_function *functions, size_t count, struct error *error);

// Returns a client to close with http_close(), or NULL with an error. The options must outlive it.
struct http *http_open(const struct access_options *access, struct error *error);

// Replaces the contents of `answer`. An error gives the cause and the remedy, but not the URL.
enum http_outcome http_post(struct http *http, struct http_request request, long *status, byte_buffer *answer,
                            struct error *error);

void http_close(struct http *http);
