#include "analysis/short_name.h"

#include <ctype.h>

#define ANONYMOUS_NAMESPACE "(anonymous namespace)"

static bool is_word_character(char character)
{
    return isalnum((unsigned char)character) || character == '_' || (unsigned char)character >= 0x80;
}

// What follows the bracketed part that starts at `open`, or NULL if it never closes.
static const char *skip_brackets(const char *open)
{
    size_t angles = 0, others = 0; // inside ( and [, a < may be a comparison
    for (const char *next = open; (next = strpbrk(next, "()[]<>")); next++) {
        if (*next == '(' || *next == '[')
            others++;
        else if ((*next == ')' || *next == ']') && others)
            others--;
        else if (*next == '<' && !others)
            angles++;
        else if (*next == '>' && !others && angles && next[-1] != '-')
            angles--;
        if (!angles && !others)
            return next + 1;
    }
    return NULL;
}

// The length of "operator<<" or "operator new" at `next`, else 0.
static size_t operator_length(const char *name, const char *next)
{
    size_t length = strlen("operator");
    if (!starts_with(next, "operator") || is_word_character(next[length]) ||
        (next > name && is_word_character(next[-1])))
        return 0;
    if (starts_with(next + length, "()"))
        return length + 2;
    if (next[length] == ' ')
        return length + strcspn(next + length, "<(");
    // Longest first; what follows may be the < of template arguments.
    static const char *const symbols[] = {"<=>", "<<=", ">>=", "->*", "<<", ">>", "<=", ">=", "->", "<", ">"};
    for (size_t i = 0; i < COUNT_OF(symbols); i++)
        if (starts_with(next + length, symbols[i]))
            return length + strlen(symbols[i]);
    return length;
}

static const char *skip_qualifiers(const char *next)
{
    static const char *const qualifiers[] = {" const", " volatile", " &&", " &"};
    for (size_t i = 0; i < COUNT_OF(qualifiers); i++)
        if (starts_with(next, qualifiers[i]))
            next += strlen(qualifiers[i]);
    return next;
}

void short_name(const char *name, text_buffer *result)
{
    text_cut(result, 0);
    size_t word_start = 0; // in `result`, after the last space that could end a return type
    bool after_name = false, seen_parameters = false;
    for (const char *next = name; *next;) {
        bool turbofish = starts_with(next, "::<") && !starts_with(name, "py::") && !starts_with(next, "::<impl ");
        bool generic = turbofish || (after_name && (*next == '<' || starts_with(next, " <")));
        if (generic || (after_name && *next == '(')) {
            const char *end = skip_brackets(generic ? strchr(next, '<') : next);
            if (!end) {
                text_add(result, next);
                return;
            }
            if (!generic && !seen_parameters && *name != '<') {
                memmove(result->items, result->items + word_start, result->count - word_start);
                text_cut(result, result->count - word_start);
            }
            seen_parameters |= !generic;
            next = generic ? end : skip_qualifiers(end);
            continue;
        }
        size_t length =
            starts_with(next, ANONYMOUS_NAMESPACE) ? strlen(ANONYMOUS_NAMESPACE) : operator_length(name, next);
        after_name = length || is_word_character(*next) || *next == '}' || *next == ']' ||
                     (after_name && strchr("+-*/%^&|~!=,[", *next));
        if (!length)
            while (is_word_character(next[length]))
                length++;
        text_append(result, next, MAX(length, 1));
        if (*next == ' ')
            word_start = result->count;
        next += MAX(length, 1);
    }
}

const char *own_name(const char *short_name)
{
    const char *own = short_name;
    for (const char *next = short_name; (next = strstr(next, "::"));) {
        next += 2;
        // A closure is known by the function around it, and a call operator by its class.
        if (*next && *next != '{' && !starts_with(next, "operator()"))
            own = next;
    }
    return own;
}
