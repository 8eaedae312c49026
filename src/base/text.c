#include "base/text.h"

#include <stdio.h>

void text_append(text_buffer *text, const char *bytes, size_t length)
{
    vector_reserve(text, length + 1);
    if (length)
        memcpy(text->items + text->count, bytes, length);
    text->count += length;
    text->items[text->count] = 0;
}

void text_add(text_buffer *text, const char *string)
{
    text_append(text, string, strlen(string));
}

void text_format(text_buffer *text, const char *format, ...)
{
    AUTO_FREE char *string = format_own_arguments(format);
    text_add(text, string);
}

// Writes backwards from `end`, and returns the start. For what is printed too often for printf.
static char *write_digits(char *end, uint64_t number, bool commas)
{
    for (unsigned count = 0; count == 0 || number; count++, number /= 10) {
        if (commas && count && count % 3 == 0)
            *--end = ',';
        *--end = (char)('0' + number % 10);
    }
    return end;
}

void text_add_character(text_buffer *text, uint32_t code)
{
    code = !code || code >= NOT_UTF8 || code >> 11 == 0xd800 >> 11 ? 0xfffd : code;
    size_t size = code < 0x80 ? 1 : code < 0x800 ? 2 : code < 0x10000 ? 3 : 4;
    char bytes[4];
    for (size_t i = size; --i > 0; code >>= 6)
        bytes[i] = (char)(0x80 | (code & 0x3f));
    bytes[0] = (char)(size == 1 ? code : code | 0xf00U >> size);
    text_append(text, bytes, size);
}

void text_add_number(text_buffer *text, uint64_t number)
{
    char digits[24], *end = digits + sizeof digits, *start = write_digits(end, number, false);
    text_append(text, start, (size_t)(end - start));
}

void text_cut(text_buffer *text, size_t length)
{
    text->count = length;
    text_append(text, "", 0);
}

size_t decode_utf8(const char *string, uint32_t *code)
{
    const unsigned char *bytes = (const unsigned char *)string;
    *code = bytes[0];
    if (bytes[0] < 0x80)
        return 1;
    size_t size = bytes[0] >= 0xf8   ? 1
                  : bytes[0] >= 0xf0 ? 4
                  : bytes[0] >= 0xe0 ? 3
                  : bytes[0] >= 0xc0 ? 2
                                     : 1,
           read = 1;
    *code &= 0x7fU >> size;
    for (; read < size && (bytes[read] & 0xc0) == 0x80; read++)
        *code = *code << 6 | (bytes[read] & 0x3fU);
    static const uint32_t smallest[] = {0, UINT32_MAX, 0x80, 0x800, 0x10000};
    if (read == size && *code >= smallest[size] && *code <= 0x10ffff && (*code < 0xd800 || *code > 0xdfff))
        return size;
    *code = NOT_UTF8;
    return 1;
}

void text_add_printable(text_buffer *text, const char *string)
{
    for (;;) {
        size_t length = 0, size;
        for (uint32_t code; size = decode_utf8(string + length, &code), is_printable(code);)
            length += size;
        text_append(text, string, length);
        if (!string[length])
            return;
        for (string += length; size > 0; size--)
            text_format(text, "\\x%02x", (unsigned char)*string++);
    }
}

void text_add_shell_word(text_buffer *text, const char *string)
{
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789+,-./:@_";
    const char *quote = *string && !string[strspn(string, plain)] ? "" : "'";
    text_add(text, quote);
    for (; *string; string++) {
        if (*string == '\'')
            text_add(text, "'\\''");
        else
            text_append(text, string, 1);
    }
    text_add(text, quote);
}

size_t count_characters(const char *string)
{
    size_t count = 0;
    for (; *string; string++)
        count += (*string & 0xc0) != 0x80;
    return count;
}

size_t size_of_characters(const char *string, size_t count)
{
    size_t size = 0;
    while (string[size] && ((string[size] & 0xc0) == 0x80 || count-- > 0))
        size++;
    return size;
}

bool ends_with(const char *string, const char *suffix)
{
    size_t length = strlen(string), suffix_length = strlen(suffix);
    return length >= suffix_length && equal_strings(string + length - suffix_length, suffix);
}

bool is_one_of(const char *string, const char *const *choices, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (*string == *choices[i] && equal_strings(string, choices[i]))
            return true;
    return false;
}

const char *base_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

char *directory_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? format_string("%.*s", (int)MAX(slash - path, 1), path) : copy_string(".");
}

struct short_text with_commas(uint64_t number)
{
    struct short_text result = {0};
    char *end = result.text + sizeof result.text - 1, *start = write_digits(end, number, true);
    memmove(result.text, start, (size_t)(end - start) + 1);
    return result;
}

struct short_text as_duration(uint64_t nanoseconds)
{
    static const char *const units[] = {" ns", " µs", " ms", " s"};
    size_t unit = 0;
    uint64_t size = 1;
    for (; nanoseconds >= 1000 * size - size / 2 && unit + 1 < COUNT_OF(units); unit++)
        size *= 1000;
    size_t decimals = unit == 0 || nanoseconds >= 100 * size - size / 20 ? 0
                      : nanoseconds >= 10 * size - size / 200            ? 1
                                                                         : 2;
    size /= decimals == 2 ? 100 : decimals == 1 ? 10 : 1;
    struct short_text result = with_commas(nanoseconds / size + (nanoseconds % size >= (size + 1) / 2));
    size_t length = strlen(result.text);
    if (decimals) {
        memmove(result.text + length - decimals + 1, result.text + length - decimals, decimals);
        result.text[length++ - decimals] = '.';
    }
    memcpy(result.text + length, units[unit], strlen(units[unit]) + 1);
    return result;
}

struct short_text as_size(uint64_t bytes)
{
    static const char *const units[] = {"bytes", "KB", "MB", "GB", "TB", "PB", "EB"};
    double size = (double)bytes;
    size_t unit = 0;
    for (; size >= 999.5; unit++)
        size /= 1000;
    struct short_text result;
    snprintf(result.text, sizeof result.text, "%.*f %s",
             !unit || size >= 99.95 ? 0
             : size >= 9.995        ? 1
                                    : 2,
             size, units[unit]);
    return result;
}

struct short_text as_percentage(uint64_t part, uint64_t whole)
{
    struct short_text result;
    double share = whole ? 100 * (double)part / (double)whole : 0;
    if (part == 0 || part == whole)
        snprintf(result.text, sizeof result.text, "%.0f%%", share);
    else if (share < 0.05)
        snprintf(result.text, sizeof result.text, "<0.1%%");
    else
        snprintf(result.text, sizeof result.text, "%.1f%%", MIN(share, 99.9));
    return result;
}
