#include "base/json_writer.h"

#include <assert.h>

// A comma, a space, a sign, 20 digits and a point, or an escaped character.
enum { MAX_TOKEN_SIZE = 32 };

void json_flush(struct json *json)
{
    fwrite_unlocked(json->buffer, 1, json->used, json->stream);
    json->used = 0;
}

static inline char *make_room(struct json *json)
{
    if (json->used + MAX_TOKEN_SIZE > sizeof json->buffer)
        json_flush(json);
    return json->buffer + json->used;
}

static inline char *begin_value(struct json *json)
{
    char *next = make_room(json);
    next[0] = ',';
    next[1] = ' ';
    next += json->needs_comma << json->spaced;
    json->needs_comma = true;
    return next;
}

static inline void advance_to(struct json *json, const char *end)
{
    json->used = (size_t)(end - json->buffer);
}

static void append(struct json *json, const char *bytes, size_t size)
{
    if (size > sizeof json->buffer - json->used)
        json_flush(json);
    if (size > sizeof json->buffer) {
        fwrite_unlocked(bytes, 1, size, json->stream);
        return;
    }
    memcpy(json->buffer + json->used, bytes, size);
    json->used += size;
}

void json_open(struct json *json, char bracket)
{
    char *next = begin_value(json);
    *next = bracket;
    advance_to(json, next + 1);
    json->needs_comma = false;
}

void json_close(struct json *json, char bracket)
{
    *make_room(json) = bracket;
    json->used++;
    json->needs_comma = true;
}

static void break_line(struct json *json, const char *comma, unsigned indent)
{
    assert(indent + sizeof ",\n" <= MAX_TOKEN_SIZE);
    char *next = make_room(json);
    advance_to(json, next + sprintf(next, "%s\n%*s", comma, (int)indent, ""));
    json->needs_comma = false;
}

struct json *json_new_line(struct json *json, unsigned indent)
{
    break_line(json, json->needs_comma ? "," : "", indent);
    return json;
}

void json_close_on_new_line(struct json *json, unsigned indent, char bracket)
{
    break_line(json, "", indent);
    json_close(json, bracket);
}

void json_end(struct json *json)
{
    break_line(json, "", 0);
    json_flush(json);
}

struct json *json_key(struct json *json, const char *key)
{
    json_open(json, '"');
    append(json, key, strlen(key));
    memcpy(make_room(json), "\": ", 4);
    json->used += 2U + json->spaced;
    return json;
}

void json_raw(struct json *json, const char *text)
{
    advance_to(json, begin_value(json));
    append(json, text, strlen(text));
}

static inline char *put_digits(char *next, uint64_t number, unsigned least)
{
    unsigned count = 1;
    for (uint64_t limit = 10; count < 20 && number >= limit; limit *= 10)
        count++;
    char *end = next + MAX(count, least);
    for (char *digit = end; digit > next; number /= 10)
        *--digit = (char)('0' + number % 10);
    return end;
}

void json_number(struct json *json, uint64_t number)
{
    advance_to(json, put_digits(begin_value(json), number, 1));
}

void json_signed(struct json *json, int64_t number)
{
    char *next = begin_value(json);
    *next = '-';
    advance_to(json, put_digits(next + (number < 0), number < 0 ? -(uint64_t)number : (uint64_t)number, 1));
}

void json_index(struct json *json, uint32_t index)
{
    if (index == NONE)
        json_raw(json, "null");
    else
        json_number(json, index);
}

void json_decimal(struct json *json, uint64_t number, unsigned places)
{
    assert(places < 20);
    for (; places && number % 10 == 0; places--)
        number /= 10;
    char *end = put_digits(begin_value(json), number, places + 1);
    if (places) {
        memmove(end - places + 1, end - places, places);
        *(end++ - places) = '.';
    }
    advance_to(json, end);
}

void json_fixed(struct json *json, double number, int places)
{
    AUTO_FREE char *text = format_string("%.*f", places, number);
    json_raw(json, text);
}

static inline bool is_plain(char character, bool in_markup)
{
    return character >= ' ' && character <= '~' && character != '"' && character != '\\' &&
           !(in_markup && (character == '<' || character == '>' || character == '&'));
}

static inline void write_string(struct json *json, const char *string, bool keeps_layout)
{
    json_open(json, '"');
    for (bool in_markup = json->in_markup;;) {
        const char *start = string;
        while (is_plain(*string, in_markup))
            string++;
        append(json, start, (size_t)(string - start));
        if (!*string)
            break;
        uint32_t code;
        size_t size = decode_utf8(string, &code);
        char *next = make_room(json);
        if (keeps_layout && (code == '\n' || code == '\r' || code == '\t'))
            next = stpcpy(next, code == '\n' ? "\\n" : code == '\r' ? "\\r" : "\\t");
        else if (!is_printable(code))
            for (size_t i = 0; i < size; i++)
                next += sprintf(next, "\\\\x%02x", (unsigned char)string[i]);
        else if (size > 1)
            next = mempcpy(next, string, size);
        else if (code == '"' || code == '\\')
            next = mempcpy(next, (char[]){'\\', *string}, 2);
        else // C++ names have too many of these for printf
            next = stpcpy(next, code == '<' ? "\\u003c" : code == '>' ? "\\u003e" : "\\u0026");
        advance_to(json, next);
        string += size;
    }
    json_close(json, '"');
}

void json_string(struct json *json, const char *string)
{
    if (string)
        write_string(json, string, false);
    else
        json_raw(json, "null");
}

void json_lines(struct json *json, const char *text)
{
    write_string(json, text, true);
}
