// Builds strings, formats numbers for people, and makes names from outside safe to show.
#pragma once

#include "base/vector.h"

// Terminated whenever it has items. Free it with vector_free().
typedef VECTOR(char) text_buffer;

void text_append(text_buffer *text, const char *bytes, size_t length);
void text_add(text_buffer *text, const char *string);
void text_format(text_buffer *text, const char *format, ...) PRINTF_LIKE(2, 3);
void text_add_number(text_buffer *text, uint64_t number);

// Appends a character as UTF-8. A zero, a surrogate or a code that is too large becomes U+FFFD.
void text_add_character(text_buffer *text, uint32_t code);

// Shortens the text to `length` bytes. Afterwards `items` is never NULL.
void text_cut(text_buffer *text, size_t length);

enum { NOT_UTF8 = 0x110000 };

// Returns the size of the string's first character. A byte that starts none has size 1 and the code NOT_UTF8.
size_t decode_utf8(const char *string, uint32_t *code);

static inline bool is_printable(uint32_t code)
{
    if (code < 0xa0)
        return code >= 0x20 && code < 0x7f;
    bool moves_text = (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
    return !moves_text && (code | 1) != 0xffff && code != NOT_UTF8;
}

// These take valid UTF-8. The second returns the number of bytes in the first `count` characters.
size_t count_characters(const char *string);
size_t size_of_characters(const char *string, size_t count);

// Writes control characters, direction overrides and bytes that are not UTF-8 as \xNN. The result is valid in XML
// and JSON, and inert in a terminal.
void text_add_printable(text_buffer *text, const char *string);

// Appends a string as one word of a shell's command line, in quotes if it needs them.
void text_add_shell_word(text_buffer *text, const char *string);

static inline const char *text_string(const text_buffer *text)
{
    return text->items ? text->items : "";
}

static inline bool starts_with(const char *string, const char *prefix)
{
    // Most strings differ at once, which spares the call.
    return !*prefix || (*string == *prefix && strncmp(string, prefix, strlen(prefix)) == 0);
}

static inline bool equal_strings(const char *a, const char *b)
{
    return strcmp(a, b) == 0;
}

// Orders the items of a string_vector.
static inline int compare_strings(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

bool ends_with(const char *string, const char *suffix);
bool is_one_of(const char *string, const char *const *choices, size_t count);

// Returns what follows the last slash of a path.
const char *base_name(const char *path);

// Returns what precedes the last slash of a path, or ".", as a string to free().
char *directory_name(const char *path);

// Returned by value, so that `with_commas(n).text` can be an argument of printf.
struct short_text {
    char text[48];
};

struct short_text with_commas(uint64_t number);

// Formats a duration with three or four digits and a unit: "12.3 ms".
struct short_text as_duration(uint64_t nanoseconds);

// Formats a number of bytes with three digits and a decimal unit: "12.3 MB".
struct short_text as_size(uint64_t bytes);

// Formats a share with one decimal. Rounding never turns a part into 100% or 0%.
struct short_text as_percentage(uint64_t part, uint64_t whole);

static inline const char *plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}
