// Reading JSON in place. A profile is mostly numbers, millions of them, so no tree is built: a value is a cursor over
// its text, and an absent one is empty.
#pragma once

#include "base/arena.h"
#include "base/cursor.h"
#include "base/text.h"

enum { MAX_JSON_DEPTH = 128 };

// Gives the value that the text holds. All that follows is for values that have passed this.
// Returns NULL, or what is wrong: then `value` starts at that place.
const char *json_parse(struct cursor text, struct cursor *value);

static inline bool json_starts_with(struct cursor value, uint8_t first)
{
    return cursor_left(&value) && *value.next == first;
}

// Takes the next item off an array. What is not an array has none.
struct json_items {
    struct cursor rest;
};

struct json_items json_items_of(struct cursor array);
bool json_next_item(struct json_items *items, struct cursor *item);

// An object's members, found in one pass. What is not an object has none.
struct json_object {
    struct cursor text;
    struct json_member {
        struct cursor key, value;
    } * members;
    size_t count;
};

struct json_object json_object_of(struct cursor value, struct arena *arena);
struct cursor json_get(const struct json_object *object, const char *key);

// true is 1 and false is 0. Anything else that is no number is NaN.
double json_number_of(struct cursor value);

// Replaces the buffer's contents, and returns them. What is no string gives "".
const char *json_text_of(struct cursor value, text_buffer *text);
