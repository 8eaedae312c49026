#include "fleet/address.h"

#include "base/file.h"
#include "base/lines.h"
#include "base/text.h"
#include "fleet/http.h"

#include <curl/curl.h>
#include <errno.h>
#include <stdio.h>
#include <strings.h>

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"
#define MALFORMED "--db: the URL is not of the form http[s]://[USER@]HOST:PORT[/DATABASE]"

enum { LONGEST_PASSWORD = 4096 };

bool is_plain_name(const char *name)
{
    return *name && !name[strspn(name, NAME_CHARACTERS "-.")];
}

static bool refuse_password(struct error *error)
{
    return fail(error, "--db: a password in the URL shows in every list of processes. Set " PASSWORD_VARIABLE
                       " or give --password-file");
}

static const char *format_origin(const struct address *address, const char *host, unsigned port, struct arena *arena)
{
    const char *scheme = address->is_secure ? "https" : "http";
    return port ? arena_format(arena, "%s://%s:%u", scheme, host, port) : arena_format(arena, "%s://%s", scheme, host);
}

#define URL_FUNCTIONS(each) each(url) each(url_set) each(url_get) each(url_cleanup) each(easy_unescape) each(free)

struct url_parser {
#define DECLARE(name) __typeof__(curl_##name) *name;
    URL_FUNCTIONS(DECLARE)
    CURLU *handle;
    struct arena *arena;
};

// Moves a string of libcurl's, which may be NULL, into the arena.
static char *keep_string(const struct url_parser *parser, char *string)
{
    char *copy = string ? arena_copy_string(parser->arena, string) : NULL;
    parser->free(string);
    return copy;
}

// Returns NULL if the URL lacks the part.
static char *get_part(const struct url_parser *parser, CURLUPart part)
{
    char *value = NULL;
    parser->url_get(parser->handle, part, &value, 0);
    return keep_string(parser, value);
}

static bool read_url(struct address *address, struct url_parser *parser, const char *url, struct error *error)
{
    // libcurl ends the user's name at the first @, but a name may be an e-mail address.
    const char *start = strstr(url, "//") + 2, *at = memrchr(start, '@', strcspn(start, "/?"));
    const char *user = at ? arena_copy(parser->arena, start, (size_t)(at - start)) : NULL;
    start = at ? at + 1 : start;
    url = arena_format(parser->arena, "http://%s", start);
    // It would also take the path of http:///NAME for the host.
    if (*start == '/' || parser->url_set(parser->handle, CURLUPART_URL, url, CURLU_PATH_AS_IS) != CURLUE_OK)
        return fail(error, MALFORMED);
    const char *path = get_part(parser, CURLUPART_PATH), *host = get_part(parser, CURLUPART_HOST),
               *zone = get_part(parser, CURLUPART_ZONEID), *port = get_part(parser, CURLUPART_PORT);
    for (char *parameters = get_part(parser, CURLUPART_QUERY), *value; (value = strsep(&parameters, "&"));) {
        const char *name = strsep(&value, "=");
        if (equal_strings(name, "password"))
            return refuse_password(error);
        if (value && equal_strings(name, "database"))
            address->database = value;
        else if (value && equal_strings(name, "user"))
            user = value;
        else if (*name)
            return fail(error, "--db: the URL may have only the parameters database and user");
    }
    if (!host || !path || path[strspn(path, NAME_CHARACTERS "/.-~%")] || strchr(url, '#'))
        return fail(error, MALFORMED);
    address->user = user ? keep_string(parser, parser->easy_unescape(NULL, user, 0, NULL)) : "default";
    address->host = zone ? arena_format(parser->arena, "%.*s%%25%s]", (int)strlen(host) - 1, host, zone) : host;
    address->port = port ? (unsigned)strtoul(port, NULL, 10) : 0;
    address->origin = format_origin(address, address->host, address->port, parser->arena);
    address->path = address->database ? path : "/";
    if (!address->database)
        address->database =
            path[1] ? arena_copy(parser->arena, path + 1, strlen(path + 1) - ends_with(path, "/")) : "perflame";
    return is_plain_name(address->database) ||
           fail(error, "--db: a database's name may have only letters, digits and _-. in it. For a server behind a "
                       "proxy's path, write …/PATH?database=NAME");
}

// It may be a pipe, as from a shell's <(…). A BOM, a line end and blanks at either end are no part of the password.
static bool read_password(struct address *address, const char *path, struct arena *arena, struct error *error)
{
    char *text = arena_allocate(arena, LONGEST_PASSWORD + 2);
    FILE *file = fopen(path, "re");
    size_t size = file ? fread(text, 1, LONGEST_PASSWORD + 1, file) : 0;
    int problem = !file || ferror(file) ? errno : 0;
    if (file)
        fclose(file);
    if (problem)
        return fail(error, "--password-file %s: %s", path, file_problem(problem));
    if (size > LONGEST_PASSWORD || strlen(text) < size)
        return fail(error, "--password-file %s: it is not one short line of UTF-8 text", path);
    struct cursor rest = lines_of((struct bytes){(const uint8_t *)text, size}), line;
    if (!next_line(&rest, &line))
        return fail(error, "--password-file %s: it is empty", path);
    address->password = arena_copy(arena, line.next, cursor_left(&line));
    if (next_line(&rest, &line))
        return fail(error, "--password-file %s: it has several lines. Leave only the password in it", path);
    return true;
}

bool address_parse(struct address *address, const char *url, const struct access_options *access, struct arena *arena,
                   struct error *error)
{
    const char *password = getenv(PASSWORD_VARIABLE);
    *address = (struct address){.is_secure = strncasecmp(url, "https://", 8) == 0};
    address->password = arena_copy_string(arena, password ? password : "");
    if (!address->is_secure && strncasecmp(url, "http://", 7) != 0)
        return fail(error, "--db: give the URL of ClickHouse's HTTP port, such as http://localhost:8123");
    // This comes before parsing, because a password may hold characters that make the URL malformed.
    const char *authority = strstr(url, "//") + 2, *at = strrchr(authority, '@');
    if (at && memchr(authority, ':', (size_t)(at - authority)))
        return refuse_password(error);
    struct url_parser parser = {.arena = arena};
#define NAME(name) {"curl_" #name, &parser.name},
    const struct library_function functions[] = {URL_FUNCTIONS(NAME)};
    if (!http_load_curl(functions, COUNT_OF(functions), error))
        return false;
    if (!(parser.handle = parser.url()))
        out_of_memory();
    bool is_read = read_url(address, &parser, url, error);
    parser.url_cleanup(parser.handle);
    return is_read && (!access->password_file || read_password(address, access->password_file, arena, error));
}

const char *address_of_peer(const struct address *address, const char *host, unsigned port, struct arena *arena)
{
    if (equal_strings(host, "localhost") || equal_strings(host, "127.0.0.1") || equal_strings(host, "::1"))
        host = address->host;
    else if (strchr(host, ':') && !host[strspn(host, NAME_CHARACTERS ":.%")])
        host = arena_format(arena, "[%s]", host);
    else if (!is_plain_name(host))
        return NULL;
    return format_origin(address, host, port ? port : address->port, arena);
}
