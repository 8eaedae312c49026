// Writing much JSON quickly. Commas place themselves, and write errors are left in the stream.
#pragma once

#include "base/text.h"

#include <stdio.h>

// Set `stream`, zero the rest, and end with json_flush().
struct json {
    FILE *stream;
    bool needs_comma;
    size_t used;
    char buffer[1 << 15];
};

// Needed before anything else writes to the stream.
void json_flush(struct json *json);

// Begins an object or array with '{' or '[', and ends it with '}' or ']'.
void json_open(struct json *json, char bracket);
void json_close(struct json *json, char bracket);

// The key must need no escapes. Returns `json`, so that a member is one line: json_number(json_key(json, "pid"), pid).
struct json *json_key(struct json *json, const char *key);

// Text that is JSON already: a value, or members of an object.
void json_raw(struct json *json, const char *text);

void json_number(struct json *json, uint64_t number);
void json_signed(struct json *json, int64_t number);

// NONE is written as null.
void json_index(struct json *json, uint32_t index);

// Exactly `number` / 10^places, without trailing zeros. There are at most 19 places.
void json_decimal(struct json *json, uint64_t number, unsigned places);

// What is not printable is spelled as by text_add_printable(), so a name reads as it does in every other output.
void json_string(struct json *json, const char *string);

static inline void json_bool(struct json *json, bool value)
{
    json_raw(json, value ? "true" : "false");
}
