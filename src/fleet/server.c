#include "fleet/server.h"

#include "fleet/http.h"

#include <ctype.h>

enum {
    HTTP_OK = 200,
    LONGEST_REASON = 500,
    LARGEST_HANDSHAKE = 1 << 16,
};

// Without wait_end_of_query, a failure in the middle of an answer comes with the status of success.
#define ANSWER_PARAMETERS "default_format=RowBinary&wait_end_of_query=1&buffer_size=33554432"

// The codes are ClickHouse's, old and new.
static const struct known_error {
    unsigned codes[6];
    bool is_transient;
    const char *meaning, *remedy;
} known_errors[] = {
    {{192, 193, 194, 516},
     false,
     "it refuses this user or password",
     "Give the user in the URL, and the password in " PASSWORD_VARIABLE " or --password-file"},
    {{164, 195, 291, 497}, false, "this user may not do that", "Use another, or grant it more"},
    {{32, 209, 210, 279, 519}, true, "a shard is down", "Try again when it is back"},
    {{241}, true, "it ran out of memory", "Ask for less with --where or --since"},
    {{0}, true, "it failed", NULL},
};

static const struct known_error *find_known_error(unsigned exception)
{
    for (const struct known_error *known = known_errors;; known++) {
        const unsigned *code = known->codes;
        while (*code && *code != exception)
            code++;
        if (*code || !known->remedy)
            return known;
    }
}

static void add_encoded(text_buffer *text, const char *bytes, const char *prefix)
{
    for (size_t i = 0; bytes[i]; i++) {
        if (isascii(bytes[i]) && isalnum(bytes[i]))
            text_append(text, &bytes[i], 1);
        else
            text_format(text, "%s%02X", prefix, (unsigned char)bytes[i]);
    }
}

const char *sql_literal(struct arena *arena, const char *text)
{
    AUTO_FREE text_buffer sql = {0};
    add_encoded(&sql, text, "\\x");
    return arena_format(arena, "'%s'", text_string(&sql));
}

static void add_parameter(text_buffer *url, const char *name, const char *value)
{
    text_format(url, "&%s=", name);
    add_encoded(url, value, "%");
}

static text_buffer begin_url(const struct server *server, const char *origin, bool in_database)
{
    text_buffer url = {0};
    text_format(&url, "%s%s?" ANSWER_PARAMETERS, origin, server->address.path);
    if (in_database)
        add_parameter(&url, "database", server->address.database);
    // Only where it is needed, for a read-only user may set nothing.
    if (server->skips_shards)
        add_parameter(&url, "skip_unavailable_shards", "0");
    return url;
}

// The start of the answer, on one line, and without the password even if something echoes it.
static const char *answer_as_text(struct server *server)
{
    AUTO_FREE text_buffer text = {0};
    const char *password = server->address.password;
    struct cursor rest = rows_of(bytes_of(&server->answer));
    while (cursor_left(&rest) && text.count < LONGEST_REASON) {
        struct bytes next = {rest.next, cursor_left(&rest)};
        bool is_secret = strlen(password) > 3 && bytes_start_with(next, password);
        if (bytes_start_with(next, ", e.what() = ") || bytes_start_with(next, "Stack trace"))
            break;
        if (is_secret)
            text_add(&text, "…");
        else if (*rest.next > ' ' || (text.count && *vector_last(&text) != ' '))
            text_append(&text, *rest.next > ' ' ? (const char *)rest.next : " ", 1);
        cursor_skip(&rest, is_secret ? strlen(password) : 1);
    }
    while (text.count && strchr(" .", *vector_last(&text)))
        text_cut(&text, text.count - 1);
    return arena_copy_string(&server->arena, text_string(&text));
}

static bool explain_status(struct server *server, const char *origin, long status, struct error *error)
{
    const char *text = answer_as_text(server), *reason = strstr(text, "Exception: ");
    if (!starts_with(text, "Code: ") || !reason) {
        server->is_unavailable = status >= 500 || status == 429;
        const char *remedy = server->is_unavailable           ? "The server behind it may be down"
                             : status == 401 || status == 403 ? "Check the user and the password"
                                                              : "Give the URL of its HTTP port, usually 8123 or 8443";
        return fail(error, "%s: it does not answer as ClickHouse does (status %ld%s%.120s). %s", origin, status,
                    *text && *text != '<' ? ": " : "", *text == '<' ? "" : text, remedy);
    }
    server->exception = (unsigned)strtoul(text + strlen("Code: "), NULL, 10);
    const struct known_error *known = find_known_error(server->exception);
    server->is_unavailable = known->is_transient;
    return fail(error, "%s: %s (ClickHouse error %u: %s)%s%s", origin, known->meaning, server->exception,
                reason + strlen("Exception: "), known->remedy ? ". " : "", known->remedy ? known->remedy : "");
}

// Frees the URL.
static bool post(struct server *server, const char *origin, text_buffer *url, struct http_request request,
                 struct cursor *rows, struct error *error)
{
    request.url = url->items;
    request.user = server->address.user;
    request.password = server->address.password;
    long status;
    struct error cause;
    enum http_outcome outcome = http_post(server->http, request, &status, &server->answer, &cause);
    vector_free(url);
    server->exception = 0;
    server->is_unavailable = outcome == HTTP_UNAVAILABLE;
    if (rows)
        *rows = rows_of(bytes_of(&server->answer));
    if (outcome != HTTP_ANSWERED)
        return fail(error, "%s: %s", origin, cause.message);
    return status == HTTP_OK || explain_status(server, origin, status, error);
}

static struct bytes bytes_of_text(const char *text)
{
    return (struct bytes){(const uint8_t *)text, strlen(text)};
}

bool server_open(struct server *server, const char *url, const struct access_options *access, struct error *error)
{
    *server = (struct server){0};
    return address_parse(&server->address, url, access, &server->address_arena, error) &&
           (server->http = http_open(access, error));
}

bool server_handshake(struct server *server, struct error *error)
{
    const char *origin = server->address.origin,
               *sql = "SELECT 'hello', countIf(name = 'skip_unavailable_shards' AND value != '0') FROM system.settings";
    arena_free(&server->arena);
    text_buffer url = begin_url(server, origin, false);
    struct cursor rows;
    if (!post(server, origin, &url,
              (struct http_request){.body = bytes_of_text(sql), .largest_answer = LARGEST_HANDSHAKE}, &rows, error))
        return false;
    bool is_clickhouse = bytes_start_with(read_counted(&rows), "hello");
    server->skips_shards |= read_u64(&rows) != 0;
    return (is_clickhouse && !rows.failed && !cursor_left(&rows)) || explain_status(server, origin, HTTP_OK, error);
}

bool server_select(struct server *server, struct cursor *rows, struct error *error, const char *format, ...)
{
    AUTO_FREE char *sql = format_own_arguments(format);
    text_buffer url = begin_url(server, server->address.origin, true);
    return post(server, server->address.origin, &url, (struct http_request){.body = bytes_of_text(sql)}, rows, error);
}

bool server_look_up(struct server *server, const char *sql, const char *columns, struct bytes keys, struct cursor *rows,
                    struct error *error)
{
    *rows = rows_of((struct bytes){0});
    if (!keys.size)
        return true;
    text_buffer url = begin_url(server, server->address.origin, true);
    add_parameter(&url, "query", sql);
    add_parameter(&url, "wanted_structure", columns);
    add_parameter(&url, "wanted_format", "RowBinary");
    return post(server, server->address.origin, &url, (struct http_request){.body = keys, .attachment = "wanted"}, rows,
                error);
}

bool server_check_rows(struct server *server, const struct cursor *rows, struct error *error)
{
    server->is_unavailable &= !rows->failed;
    return !rows->failed ||
           fail(error, "%s: its answer is not what perflame's tables give. Is the database %s another program's?",
                server->address.origin, server->address.database);
}

bool server_insert(struct server *server, const char *target, struct bytes rows, struct error *error)
{
    if (!rows.size)
        return true;
    text_buffer url = begin_url(server, server->address.origin, true);
    AUTO_FREE char *sql = format_string("INSERT INTO %s", target);
    add_parameter(&url, "query", sql);
    add_parameter(&url, "insert_distributed_sync", "1");
    // A body that is cut short at the end of a row would pass for a whole one, if it were not gzip.
    struct http_request request = {.body = rows, .compresses = true, .only_once = true};
    return post(server, server->address.origin, &url, request, NULL, error);
}

bool server_execute(struct server *server, const char *origin, const char *sql, struct cursor *rows,
                    struct error *error)
{
    text_buffer url = begin_url(server, origin, false);
    return post(server, origin, &url, (struct http_request){.body = bytes_of_text(sql)}, rows, error);
}

// The native port answers HTTP with the number of the right port. There is no such hint for TLS, so there the shards
// must share one.
bool server_find_shard(struct server *server, const char *host, unsigned native_port, const char **origin,
                       struct error *error)
{
    const struct address *address = &server->address;
    if (!(*origin = address_of_peer(address, host, address->is_secure ? 0 : native_port, &server->arena)))
        return fail(error, "%s: its cluster has a shard on '%s', which is no host's name", address->origin, host);
    if (address->is_secure)
        return true;
    long status;
    struct error cause;
    struct http_request request = {.url = *origin, .largest_answer = LARGEST_HANDSHAKE};
    server->is_unavailable = http_post(server->http, request, &status, &server->answer, &cause) != HTTP_ANSWERED;
    const char *hint = strstr(answer_as_text(server), "use port ");
    if (!hint)
        return fail(error, "the shard at %s:%u %s", host, native_port,
                    server->is_unavailable ? "is down, or cannot be reached from here" : "does not tell its HTTP port");
    *origin = address_of_peer(address, host, (uint16_t)strtoul(hint + strlen("use port "), NULL, 10), &server->arena);
    return true;
}

void server_close(struct server *server)
{
    http_close(server->http);
    vector_free(&server->answer);
    arena_free(&server->arena);
    arena_free(&server->address_arena);
    *server = (struct server){0};
}
