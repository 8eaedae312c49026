// The one JSON writer. It buffers its output and places the commas itself. Write errors are left in the stream.
#pragma once

#include "base/text.h"

#include <stdio.h>

// Set `stream` and the options, zero the rest, and finish with json_flush() or json_end().
struct json {
    FILE *stream;
    bool spaced;    // a space follows each comma and colon
    bool in_markup; // strings have < > & escaped, so that the JSON can stand inside XML or HTML
    bool needs_comma;
    size_t used;
    char buffer[1 << 15];
};

// Gives a writer in the style of the commands' --json outputs. It lasts until the end of the enclosing block.
#define JSON_FOR_REPORTS(file) (&(struct json){.stream = (file), .spaced = true, .in_markup = true})

// Writes out the buffer. Call it before anything else writes to the stream.
void json_flush(struct json *json);

// Ends the line after a whole document, and flushes.
void json_end(struct json *json);

// Begins an object or array with '{' or '[', and ends it with '}' or ']'.
void json_open(struct json *json, char bracket);
void json_close(struct json *json, char bracket);

// Puts the next value or member on a new line, after `indent` spaces. Returns `json`.
struct json *json_new_line(struct json *json, unsigned indent);

// Like json_close(), but puts the bracket on a new line.
void json_close_on_new_line(struct json *json, unsigned indent, char bracket);

// Begins a member, whose key must need no escapes. Returns `json`, as in json_number(json_key(json, "pid"), pid).
struct json *json_key(struct json *json, const char *key);

// Writes text that is JSON already: a value, or members of an object.
void json_raw(struct json *json, const char *text);

void json_number(struct json *json, uint64_t number);
void json_signed(struct json *json, int64_t number);

// Writes a number, or null for NONE.
void json_index(struct json *json, uint32_t index);

// Writes exactly `number` / 10^places, without trailing zeros. `places` is at most 19.
void json_decimal(struct json *json, uint64_t number, unsigned places);

// Writes a finite number with exactly `places` decimals, as printf() rounds it.
void json_fixed(struct json *json, double number, int places);

// Writes a string, or null for NULL. Unprintable bytes are spelled as text_add_printable() spells them, so that a name
// reads the same in every output.
void json_string(struct json *json, const char *string);

// Like json_string(), but line ends and tabs stay what they are.
void json_lines(struct json *json, const char *text);

static inline void json_bool(struct json *json, bool value)
{
    json_raw(json, value ? "true" : "false");
}
