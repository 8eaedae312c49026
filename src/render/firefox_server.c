#include "render/firefox_server.h"

#include "base/byte_buffer.h"
#include "base/library.h"
#include "base/memory_stream.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <microhttpd.h>
#include <netinet/in.h>
#include <stdio.h>
#include <sys/random.h>
#include <sys/stat.h>

enum { IDLE_SECONDS = 60, LONGEST_REQUEST = 64 << 10 };

static const struct route {
    const char *path; // behind the secret
    bool is_query;
    enum firefox_query query;
} routes[] = {{.path = "/profile.json"}, {"/source/v1", true, QUERY_SOURCE}, {"/asm/v1", true, QUERY_ASSEMBLY}};

struct firefox_server {
    __typeof__(MHD_start_daemon) *start_daemon;
    __typeof__(MHD_stop_daemon) *stop_daemon;
    __typeof__(MHD_get_daemon_info) *get_daemon_info;
    __typeof__(MHD_lookup_connection_value) *lookup_value;
    __typeof__(MHD_create_response_from_fd64) *response_from_file;
    __typeof__(MHD_create_response_from_buffer) *response_from_buffer;
    __typeof__(MHD_add_response_header) *add_header;
    __typeof__(MHD_queue_response) *queue_response;
    __typeof__(MHD_destroy_response) *destroy_response;
    struct MHD_Daemon *daemon;
    struct firefox_content content;
    uint64_t size;
    char secret[64]; // the start of every path
    char *origin;
    struct firefox_urls urls;
};

// Compares the secret in constant time, so that timing does not tell how much of a guess was right.
static const struct route *find_route(const struct firefox_server *server, const char *path)
{
    size_t length = strlen(server->secret);
    if (strlen(path) < length)
        return NULL;
    unsigned difference = 0;
    for (size_t i = 0; i < length; i++)
        difference |= (unsigned char)(path[i] ^ server->secret[i]);
    for (size_t i = 0; i < COUNT_OF(routes) && !difference; i++)
        if (equal_strings(path + length, routes[i].path))
            return &routes[i];
    return NULL;
}

// Any other host name means DNS rebinding. Any port is accepted, as ssh may forward ours.
static bool is_own_host(const char *host)
{
    size_t length = strcspn(host, ":");
    return length == strlen("127.0.0.1") && (starts_with(host, "127.0.0.1") || starts_with(host, "localhost"));
}

static unsigned status_of_request(const struct firefox_server *server, struct MHD_Connection *connection,
                                  const struct route *route, const char *method)
{
    const char *origin = server->lookup_value(connection, MHD_HEADER_KIND, "Origin"),
               *host = server->lookup_value(connection, MHD_HEADER_KIND, "Host");
    if (!route)
        return MHD_HTTP_NOT_FOUND;
    if ((origin && !equal_strings(origin, server->origin)) || (host && !is_own_host(host)))
        return MHD_HTTP_FORBIDDEN;
    if (equal_strings(method, "OPTIONS"))
        return MHD_HTTP_NO_CONTENT;
    bool is_allowed =
        route->is_query ? equal_strings(method, "POST") : equal_strings(method, "GET") || equal_strings(method, "HEAD");
    return is_allowed ? MHD_HTTP_OK : MHD_HTTP_METHOD_NOT_ALLOWED;
}

static struct MHD_Response *answer_query(const struct firefox_server *server, enum firefox_query query,
                                         const byte_buffer *body)
{
    AUTO_FREE byte_buffer text = {0};
    FILE *stream = memory_stream_open(&text);
    server->content.answer(server->content.context, query, bytes_of(body), stream);
    fclose(stream);
    return server->response_from_buffer(text.count, text.items, MHD_RESPMEM_MUST_COPY);
}

static void forget_request(void *context, struct MHD_Connection *connection, void **request,
                           enum MHD_RequestTerminationCode code)
{
    (void)context, (void)connection, (void)code;
    byte_buffer *body = *request;
    if (body)
        vector_free(body);
    free(body);
}

// The library calls this once for the headers, once for each piece of a body, and once more at its end.
// NOLINTBEGIN(readability-non-const-parameter): the type is the library's
static enum MHD_Result answer(void *context, struct MHD_Connection *connection, const char *path, const char *method,
                              const char *version, const char *upload, size_t *upload_size, void **request)
// NOLINTEND(readability-non-const-parameter)
{
    (void)version;
    const struct firefox_server *server = context;
    const struct route *route = find_route(server, path);
    unsigned status = status_of_request(server, connection, route, method);
    byte_buffer *body = *request;
    if (status == MHD_HTTP_OK && route->is_query && !body) {
        *request = allocate(1, sizeof *body);
        return MHD_YES;
    }
    if (body && *upload_size) {
        if (body->count <= LONGEST_REQUEST)
            put_bytes(body, upload, *upload_size);
        *upload_size = 0;
        return MHD_YES;
    }
    status = body && body->count > LONGEST_REQUEST ? MHD_HTTP_CONTENT_TOO_LARGE : status;
    struct MHD_Response *response =
        status != MHD_HTTP_OK ? server->response_from_buffer(0, NULL, MHD_RESPMEM_PERSISTENT)
        : body                ? answer_query(server, route->query, body)
               : server->response_from_file(server->size, fcntl(server->content.descriptor, F_DUPFD_CLOEXEC, 0));
    if (!response)
        return MHD_NO;
    const char *const headers[][2] = {
        {"Access-Control-Allow-Origin", server->origin},
        {"Access-Control-Allow-Private-Network", "true"}, // Chrome asks before a public page may reach loopback
        {"Content-Type", "application/json"},
        {"X-Content-Type-Options", "nosniff"},
        {"Cache-Control", "no-store"},
    };
    for (size_t i = 0; i < COUNT_OF(headers) && status < MHD_HTTP_BAD_REQUEST; i++)
        server->add_header(response, headers[i][0], headers[i][1]);
    enum MHD_Result result = server->queue_response(connection, status, response);
    server->destroy_response(response);
    return result;
}

static bool start(struct firefox_server *server, struct error *error)
{
    const struct library_function functions[] = {
        {"MHD_start_daemon", &server->start_daemon},
        {"MHD_stop_daemon", &server->stop_daemon},
        {"MHD_get_daemon_info", &server->get_daemon_info},
        {"MHD_lookup_connection_value", &server->lookup_value},
        {"MHD_create_response_from_fd64", &server->response_from_file},
        {"MHD_create_response_from_buffer", &server->response_from_buffer},
        {"MHD_add_response_header", &server->add_header},
        {"MHD_queue_response", &server->queue_response},
        {"MHD_destroy_response", &server->destroy_response},
    };
    if (!load_library("libmicrohttpd.so.12", functions, COUNT_OF(functions)))
        return fail(error, "libmicrohttpd.so.12 cannot be loaded. Install libmicrohttpd12, or write a file for the "
                           "profiler with `perflame convert --to firefox`");
    uint64_t secret[2];
    struct stat status;
    struct sockaddr_in place = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    if (getrandom(secret, sizeof secret, 0) == sizeof secret && fstat(server->content.descriptor, &status) == 0) {
        snprintf(server->secret, sizeof server->secret, "/%016" PRIx64 "%016" PRIx64, secret[0], secret[1]);
        server->size = (uint64_t)status.st_size;
        server->daemon = server->start_daemon(MHD_USE_AUTO_INTERNAL_THREAD, 0, NULL, NULL, answer, server,
                                              MHD_OPTION_SOCK_ADDR, &place, MHD_OPTION_CONNECTION_TIMEOUT, IDLE_SECONDS,
                                              MHD_OPTION_NOTIFY_COMPLETED, forget_request, NULL, MHD_OPTION_END);
    }
    if (!server->daemon)
        return fail(error, "cannot listen on 127.0.0.1: %s. Use `perflame convert --to firefox`", strerror(errno));
    return true;
}

static void add_escaped(text_buffer *text, const char *url)
{
    for (; *url; url++)
        text_format(text, *url == ':' || *url == '/' ? "%%%02X" : "%c", *url);
}

const char *firefox_profiler_site(struct error *error)
{
    const char *site = getenv("PROFILER_URL");
    site = site && *site ? site : "https://profiler.firefox.com";
    if (starts_with(site, "https://") || starts_with(site, "http://"))
        return site;
    error_set(error, "PROFILER_URL is %s, and must be an address such as http://localhost:4242", site);
    return NULL;
}

struct firefox_server *firefox_server_start(struct firefox_content content, const char *site, struct firefox_urls *urls,
                                            struct error *error)
{
    struct firefox_server *server = allocate(1, sizeof *server);
    const char *host = strstr(site, "://") + strlen("://");
    server->content = content;
    server->origin = format_string("%.*s", (int)(strchrnul(host, '/') - site), site);
    if (!start(server, error)) {
        firefox_server_stop(server);
        return NULL;
    }
    AUTO_FREE char *root =
        format_string("http://127.0.0.1:%u%s", server->get_daemon_info(server->daemon, MHD_DAEMON_INFO_BIND_PORT)->port,
                      server->secret);
    server->urls.profile = format_string("%s%s", root, routes[0].path);
    text_buffer page = {0};
    text_format(&page, "%s%sfrom-url/", site, ends_with(site, "/") ? "" : "/");
    add_escaped(&page, server->urls.profile);
    text_add(&page, "?symbolServer=");
    add_escaped(&page, root);
    server->urls.page = page.items;
    *urls = server->urls;
    return server;
}

void firefox_server_stop(struct firefox_server *server)
{
    if (server->daemon)
        server->stop_daemon(server->daemon);
    free(server->origin);
    free(server->urls.profile);
    free(server->urls.page);
    free(server);
}
