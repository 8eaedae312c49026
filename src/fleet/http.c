#include "fleet/http.h"

#include "base/clock.h"
#include "base/text.h"

#define CURL_DISABLE_TYPECHECK
#include <curl/curl.h>
#include <libdeflate.h>

#define NO_CURL "--db needs libcurl.so.4, which cannot be loaded. Install libcurl4"

enum { DEFAULT_TIMEOUT_SECONDS = 60, CONNECT_SECONDS = 10 };

#define CURL_FUNCTIONS(each)                                                                                           \
    each(easy_init) each(easy_setopt) each(easy_perform) each(easy_getinfo) each(easy_reset) each(easy_cleanup)        \
        each(easy_strerror) each(slist_append) each(slist_free_all) each(mime_init) each(mime_addpart)                 \
            each(mime_filename) each(mime_name) each(mime_data) each(mime_free)

struct http {
#define DECLARE(name) __typeof__(curl_##name) *name;
    CURL_FUNCTIONS(DECLARE)
    CURL *handle;
    const struct access_options *access;
    uint64_t timeout;
    char details[CURL_ERROR_SIZE];
};

struct transfer {
    byte_buffer *answer;
    size_t largest_answer;
    uint64_t timeout, last_progress;
    curl_off_t bytes_moved;
};

bool http_load_curl(const struct library_function *functions, size_t count, struct error *error)
{
    return load_library("libcurl.so.4", functions, count) || load_library("libcurl-gnutls.so.4", functions, count) ||
           fail(error, NO_CURL);
}

struct http *http_open(const struct access_options *access, struct error *error)
{
    struct http *http = allocate(1, sizeof *http);
#define NAME(name) {"curl_" #name, &http->name},
    const struct library_function functions[] = {CURL_FUNCTIONS(NAME)};
    if (!http_load_curl(functions, COUNT_OF(functions), error) || !(http->handle = http->easy_init())) {
        error_set(error, NO_CURL);
        free(http);
        return NULL;
    }
    http->access = access;
    http->timeout = access->timeout ? access->timeout : DEFAULT_TIMEOUT_SECONDS * NANOSECONDS_PER_SECOND;
    return http;
}

static size_t receive(const char *bytes, size_t size, size_t count, void *context)
{
    struct transfer *transfer = context;
    put_bytes(transfer->answer, bytes, size * count);
    return transfer->largest_answer && transfer->answer->count > transfer->largest_answer ? 0 : size * count;
}

static int watch(void *context, curl_off_t to_receive, curl_off_t received, curl_off_t to_send, curl_off_t sent)
{
    (void)to_receive, (void)to_send;
    struct transfer *transfer = context;
    uint64_t now = clock_now(CLOCK_MONOTONIC);
    if (received + sent != transfer->bytes_moved)
        transfer->last_progress = now;
    transfer->bytes_moved = received + sent;
    return now - transfer->last_progress > transfer->timeout;
}

static struct bytes compress_body(struct bytes body)
{
    struct libdeflate_compressor *compressor = libdeflate_alloc_compressor(1);
    if (!compressor)
        out_of_memory();
    size_t size = libdeflate_gzip_compress_bound(compressor, body.size);
    uint8_t *compressed = reallocate(NULL, size, 1);
    size = libdeflate_gzip_compress(compressor, body.data, body.size, compressed, size);
    libdeflate_free_compressor(compressor);
    return (struct bytes){compressed, size};
}

static void set_options(struct http *http, const struct http_request *request, struct transfer *transfer)
{
    CURL *handle = http->handle;
    http->easy_reset(handle);
    http->easy_setopt(handle, CURLOPT_URL, request->url);
    http->easy_setopt(handle, CURLOPT_USERAGENT, "perflame");
    http->easy_setopt(handle, CURLOPT_USERNAME, request->user);
    http->easy_setopt(handle, CURLOPT_PASSWORD, request->password);
    http->easy_setopt(handle, CURLOPT_NOSIGNAL, 1L);
    http->easy_setopt(handle, CURLOPT_FRESH_CONNECT, (long)request->only_once);
    http->easy_setopt(handle, CURLOPT_CONNECTTIMEOUT, (long)CONNECT_SECONDS);
    http->easy_setopt(handle, CURLOPT_ERRORBUFFER, http->details);
    http->easy_setopt(handle, CURLOPT_WRITEFUNCTION, receive);
    http->easy_setopt(handle, CURLOPT_WRITEDATA, transfer);
    http->easy_setopt(handle, CURLOPT_NOPROGRESS, 0L);
    http->easy_setopt(handle, CURLOPT_XFERINFOFUNCTION, watch);
    http->easy_setopt(handle, CURLOPT_XFERINFODATA, transfer);
    const char *trusted = http->access->ca_file ? http->access->ca_file : getenv("SSL_CERT_FILE");
    trusted = trusted ? trusted : getenv("CURL_CA_BUNDLE");
    if (trusted && *trusted) {
        http->easy_setopt(handle, CURLOPT_CAINFO, trusted);
        http->easy_setopt(handle, CURLOPT_CAPATH, NULL);
    }
}

static enum http_outcome explain(const struct http *http, CURLcode code, struct error *error)
{
    const char *details = *http->details ? http->details : http->easy_strerror(code);
    switch (code) {
    case CURLE_ABORTED_BY_CALLBACK:
        error_set(error, "it was silent for %s. If it is just busy, raise --db-timeout",
                  as_duration(http->timeout).text);
        return HTTP_UNAVAILABLE;
    case CURLE_PEER_FAILED_VERIFICATION:
        error_set(error, "its certificate is not trusted (%s). For a private authority, give --ca-file", details);
        return HTTP_REFUSED;
    case CURLE_SSL_CACERT_BADFILE:
        error_set(error, "the certificates to trust cannot be read (%s). Give --ca-file a PEM file", details);
        return HTTP_REFUSED;
    case CURLE_SSL_CONNECT_ERROR:
        error_set(error, "TLS failed (%s). Is that its https_port?", details);
        return HTTP_UNAVAILABLE;
    case CURLE_COULDNT_RESOLVE_HOST:
    case CURLE_COULDNT_CONNECT:
    case CURLE_OPERATION_TIMEDOUT:
        error_set(error,
                  "it cannot be reached (%s). Check that ClickHouse runs, and that this is its HTTP port, usually "
                  "8123 or 8443",
                  details);
        return HTTP_UNAVAILABLE;
    case CURLE_UNSUPPORTED_PROTOCOL:
    case CURLE_WEIRD_SERVER_REPLY:
    case CURLE_URL_MALFORMAT:
        error_set(error, "it does not speak HTTP (%s). Give ClickHouse's HTTP port, usually 8123 or 8443", details);
        return HTTP_REFUSED;
    default:
        error_set(error, "the connection broke (%s). Check the server, and http or https, and try again", details);
        return HTTP_UNAVAILABLE;
    }
}

enum http_outcome http_post(struct http *http, struct http_request request, long *status, byte_buffer *answer,
                            struct error *error)
{
    struct transfer transfer = {answer, request.largest_answer, http->timeout, clock_now(CLOCK_MONOTONIC), 0};
    answer->count = 0;
    set_options(http, &request, &transfer);
    struct bytes body = request.compresses ? compress_body(request.body) : request.body;
    struct curl_slist *headers = http->slist_append(NULL, "Expect:");
    if (request.compresses)
        headers = http->slist_append(headers, "Content-Encoding: gzip");
    curl_mime *form = request.attachment ? http->mime_init(http->handle) : NULL;
    if (form) {
        curl_mimepart *part = http->mime_addpart(form);
        http->mime_name(part, request.attachment);
        http->mime_filename(part, request.attachment);
        http->mime_data(part, (const char *)body.data, body.size);
        http->easy_setopt(http->handle, CURLOPT_MIMEPOST, form);
    } else {
        headers = http->slist_append(headers, "Content-Type: application/octet-stream");
        http->easy_setopt(http->handle, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)body.size);
        http->easy_setopt(http->handle, CURLOPT_POSTFIELDS, body.size ? (const char *)body.data : "");
    }
    http->easy_setopt(http->handle, CURLOPT_HTTPHEADER, headers);
    CURLcode code = http->easy_perform(http->handle);
    http->easy_getinfo(http->handle, CURLINFO_RESPONSE_CODE, status);
    http->easy_reset(http->handle);
    http->mime_free(form);
    http->slist_free_all(headers);
    if (request.compresses)
        free((void *)body.data);
    // A server that refuses a request may hang up before it has read it, but it has said why.
    bool answered = code == CURLE_OK || code == CURLE_WRITE_ERROR || (*status >= 400 && answer->count);
    return answered ? HTTP_ANSWERED : explain(http, code, error);
}

void http_close(struct http *http)
{
    if (http)
        http->easy_cleanup(http->handle);
    free(http);
}
