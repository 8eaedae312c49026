// Reads JSON in place. A profile holds millions of numbers, so no tree is built: a value is a cursor over its text, and
// an absent value is an empty cursor.
#pragma once

#include "base/arena.h"
#include "base/cursor.h"
#include "base/text.h"

enum { MAX_JSON_DEPTH = 128 };

// Validates the text and sets `value` to the value that it holds. The functions below take only validated values.
// Returns NULL, or a description of the fault, at which `value` then starts.
const char *json_parse(struct cursor text, struct cursor *value);

static inline bool json_starts_with(struct cursor value, uint8_t first)
{
    return cursor_left(&value) && *value.next == first;
}

// An iterator over an array. A value that is not an array has no items.
struct json_items {
    struct cursor rest;
};

struct json_items json_items_of(struct cursor array);
bool json_next_item(struct json_items *items, struct cursor *item);

// An object's members, found in one pass and kept in an arena. A value that is not an object has no members.
struct json_object {
    struct cursor text;
    struct json_member {
        struct cursor key, value;
    } * members;
    size_t count;
};

struct json_object json_object_of(struct cursor value, struct arena *arena);

// Returns the value of a member, or an empty cursor.
struct cursor json_get(const struct json_object *object, const char *key);

// Returns a value as a number: 1 for true, 0 for false, and NaN for anything else that is not a number.
double json_number_of(struct cursor value);

// Decodes a string into `text`, replacing its contents, and returns them. A value that is not a string gives "".
const char *json_text_of(struct cursor value, text_buffer *text);
