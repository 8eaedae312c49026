#include "fleet/address.h"

#include "base/file.h"
#include "base/lines.h"
#include "base/text.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <strings.h>
#include <unistd.h>

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"
#define URL_FORM "http[s]://[USER@]HOST:PORT[/DATABASE]"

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

static char *decode_percents(char *text)
{
    char *out = text;
    for (const char *in = text; *in; in++) {
        bool is_encoded = *in == '%' && isxdigit((unsigned char)in[1]) && isxdigit((unsigned char)in[2]);
        *out++ = (char)(is_encoded ? strtol((char[]){in[1], in[2], 0}, NULL, 16) : *in);
        in += 2 * is_encoded;
    }
    *out = 0;
    return text;
}

static bool parse_parameters(struct address *address, char *parameters, struct error *error)
{
    for (char *value; (value = strsep(&parameters, "&"));) {
        const char *name = strsep(&value, "=");
        if (equal_strings(name, "password"))
            return refuse_password(error);
        if (value && equal_strings(name, "database"))
            address->database = value;
        else if (value && equal_strings(name, "user"))
            address->user = decode_percents(value);
        else if (*name)
            return fail(error, "--db: the URL may have only the parameters database and user");
    }
    return true;
}

static bool is_host_and_port(const char *text)
{
    const char *end =
        *text == '[' ? text + 1 + strspn(text + 1, NAME_CHARACTERS ":.%") : text + strspn(text, NAME_CHARACTERS ".-");
    if (end == text || (*text == '[' && *end++ != ']'))
        return false;
    char *rest = NULL;
    return !*end ||
           (*end == ':' && isdigit((unsigned char)end[1]) && strtoul(end + 1, &rest, 10) <= UINT16_MAX && !*rest);
}

// It may be a pipe, as from a shell's <(…). A BOM, a line end and blanks at either end are no part of the password.
static bool read_password(struct address *address, const char *path, struct arena *arena, struct error *error)
{
    char *text = arena_allocate(arena, LONGEST_PASSWORD + 2);
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    size_t size = 0;
    ssize_t got = -1;
    while (descriptor >= 0 && (got = read(descriptor, text + size, LONGEST_PASSWORD + 1 - size)) > 0)
        size += (size_t)got;
    int problem = errno;
    if (descriptor >= 0)
        close(descriptor);
    if (got < 0)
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
    *address = (struct address){.path = "/", .user = "default", .is_secure = strncasecmp(url, "https://", 8) == 0};
    address->password = arena_copy_string(arena, password ? password : "");
    if (!address->is_secure && strncasecmp(url, "http://", 7) != 0)
        return fail(error, "--db: give the URL of ClickHouse's HTTP port, such as http://localhost:8123");
    char *rest = arena_copy_string(arena, strstr(url, "//") + 2), *at = strrchr(rest, '@');
    if (at && memchr(rest, ':', (size_t)(at - rest)))
        return refuse_password(error);
    char *path = strsep(&rest, "?"), *host = strsep(&path, "/");
    if ((at = strrchr(host, '@'))) {
        *at = 0;
        address->user = decode_percents(host);
        host = at + 1;
    }
    if (!parse_parameters(address, rest, error))
        return false;
    if (!is_host_and_port(host) || (path && path[strspn(path, NAME_CHARACTERS "/.-~%")]))
        return fail(error, "--db: the URL is not of the form " URL_FORM);
    address->origin = arena_format(arena, "%s://%s", address->is_secure ? "https" : "http", host);
    if (address->database)
        address->path = arena_format(arena, "/%s", path ? path : "");
    else
        address->database = path && *path ? arena_copy(arena, path, strlen(path) - ends_with(path, "/")) : "perflame";
    if (!is_plain_name(address->database))
        return fail(error, "--db: a database's name may have only letters, digits and _-. in it. For a server behind a "
                           "proxy's path, write …/PATH?database=NAME");
    return !access->password_file || read_password(address, access->password_file, arena, error);
}

const char *address_of_peer(const struct address *address, const char *host, unsigned port, struct arena *arena)
{
    const char *own = strstr(address->origin, "//") + 2, *own_port = strchr(*own == '[' ? strchr(own, ']') : own, ':');
    if (equal_strings(host, "localhost") || equal_strings(host, "127.0.0.1") || equal_strings(host, "::1"))
        host = arena_copy(arena, own, own_port ? (size_t)(own_port - own) : strlen(own));
    else if (strchr(host, ':'))
        host = arena_format(arena, "[%s]", host);
    const char *suffix = port ? arena_format(arena, ":%u", port) : own_port ? own_port : "";
    host = arena_format(arena, "%s%s", host, suffix);
    return is_host_and_port(host) ? arena_format(arena, "%s://%s", address->is_secure ? "https" : "http", host) : NULL;
}
