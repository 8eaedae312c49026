#include "base/json_reader.h"

#include "base/lines.h"

#include <math.h>

#define CUT_SHORT "it ends too early"

static inline uint8_t peek(const struct cursor *text)
{
    return cursor_left(text) ? *text->next : 0;
}

static inline bool accept(struct cursor *text, uint8_t wanted)
{
    return peek(text) == wanted && text->next++;
}

static inline void skip_space(struct cursor *text)
{
    while (is_blank(peek(text)) || peek(text) == '\n')
        text->next++;
}

static inline bool skip_digits(struct cursor *text)
{
    const uint8_t *start = text->next;
    while (is_digit(peek(text)))
        text->next++;
    return text->next > start;
}

static const char *check_string(struct cursor *text)
{
    for (text->next++; !accept(text, '"'); text->next++) {
        if (peek(text) < ' ')
            return "a string has a control character, or lacks its closing quote";
        if (!accept(text, '\\'))
            continue;
        if (!peek(text) || !strchr("\"\\/bfnrtu", peek(text)))
            return "a string has an unknown escape";
        for (unsigned digits = peek(text) == 'u' ? 4 : 0; digits > 0; digits--)
            if (text->next++, !is_hex_digit(peek(text)))
                return "\\u needs four hexadecimal digits";
    }
    return NULL;
}

static const char *check_scalar(struct cursor *text)
{
    if (peek(text) == '"')
        return check_string(text);
    if (peek(text) > '9') {
        const char *word = peek(text) == 'n' ? "null" : peek(text) == 't' ? "true" : "false";
        for (; *word && accept(text, (uint8_t)*word); word++)
            continue;
        return *word ? "a value should be here" : NULL;
    }
    accept(text, '-');
    if (!skip_digits(text))
        return "a value should be here";
    if (accept(text, '.') && !skip_digits(text))
        return "a number lacks digits";
    if (!accept(text, 'e') && !accept(text, 'E'))
        return NULL;
    text->next += peek(text) == '+' || peek(text) == '-';
    return skip_digits(text) ? NULL : "a number lacks digits";
}

static const char *check_key(struct cursor *text)
{
    skip_space(text);
    const char *problem = peek(text) == '"' ? check_string(text) : "a name in quotes should be here";
    if (problem)
        return problem;
    skip_space(text);
    return accept(text, ':') ? NULL : "a colon should be here";
}

static const char *check_value(struct cursor *text)
{
    uint8_t closers[MAX_JSON_DEPTH];
    for (size_t depth = 0;;) {
        const char *problem = depth && closers[depth - 1] == '}' ? check_key(text) : NULL;
        if (problem)
            return problem;
        skip_space(text);
        if (peek(text) == '[' || peek(text) == '{') {
            if (depth == MAX_JSON_DEPTH)
                return "it is nested too deeply: more than 128 levels";
            closers[depth++] = *text->next++ == '[' ? ']' : '}';
            skip_space(text);
            if (peek(text) != closers[depth - 1])
                continue;
        } else if ((problem = check_scalar(text))) {
            return problem;
        }
        while (depth && (skip_space(text), accept(text, closers[depth - 1])))
            depth--;
        if (!depth)
            return NULL;
        if (!accept(text, ','))
            return "a comma or a closing bracket should be here";
    }
}

const char *json_parse(struct cursor text, struct cursor *value)
{
    skip_space(&text);
    *value = text;
    const char *problem = check_value(&text);
    value->end = text.next;
    if (!problem)
        skip_space(&text);
    if (!problem && !cursor_left(&text))
        return NULL;
    *value = text;
    return !problem ? "more follows the end of the JSON" : cursor_left(&text) ? problem : CUT_SHORT;
}

static void skip_string(struct cursor *text)
{
    for (text->next++; cursor_left(text) && !accept(text, '"');)
        cursor_skip(text, *text->next == '\\' ? 2 : 1);
}

static void skip_container(struct cursor *text)
{
    static const bool matters[256] = {['"'] = true, ['['] = true, [']'] = true, ['{'] = true, ['}'] = true};
    const uint8_t *next = text->next;
    for (size_t depth = 0; next < text->end;) {
        if (!matters[*next]) {
            next++;
        } else if (*next == '"') {
            text->next = next;
            skip_string(text);
            next = text->next;
        } else if (*next == '[' || *next == '{') {
            next++, depth++;
        } else if (next++, --depth == 0) {
            break;
        }
    }
    text->next = next;
}

// Takes a key or a value off the inside of a container.
static inline bool take_value(struct cursor *rest, struct cursor *value)
{
    while (cursor_left(rest) && (*rest->next <= ' ' || *rest->next == ',' || *rest->next == ':'))
        rest->next++;
    const uint8_t *start = rest->next;
    if (peek(rest) == '"')
        skip_string(rest);
    else if (peek(rest) == '[' || peek(rest) == '{')
        skip_container(rest);
    else
        while (peek(rest) > ' ' && *rest->next != ',')
            rest->next++;
    *value = (struct cursor){.next = start, .end = rest->next};
    return rest->next > start;
}

static struct cursor inside_of(struct cursor value, uint8_t bracket)
{
    bool fits = json_starts_with(value, bracket) && cursor_left(&value) >= 2;
    return fits ? (struct cursor){.next = value.next + 1, .end = value.end - 1} : (struct cursor){0};
}

struct json_items json_items_of(struct cursor array)
{
    return (struct json_items){inside_of(array, '[')};
}

bool json_next_item(struct json_items *items, struct cursor *item)
{
    return take_value(&items->rest, item);
}

struct json_object json_object_of(struct cursor value, struct arena *arena)
{
    AUTO_FREE VECTOR(struct json_member) members = {0};
    struct cursor rest = inside_of(value, '{');
    for (struct json_member member; take_value(&rest, &member.key) && take_value(&rest, &member.value);)
        vector_push(&members, member);
    struct json_object object = {value, NULL, members.count};
    if (members.count)
        object.members = arena_copy(arena, members.items, members.count * sizeof *members.items);
    return object;
}

struct cursor json_get(const struct json_object *object, const char *key)
{
    for (size_t i = 0; i < object->count; i++) {
        struct cursor name = inside_of(object->members[i].key, '"');
        if (cursor_left(&name) == strlen(key) && line_starts_with(name, key))
            return object->members[i].value;
    }
    return (struct cursor){0};
}

// Not strtod(), which is slow, follows the locale and wants a terminator.
double json_number_of(struct cursor value)
{
    if (peek(&value) == 't' || peek(&value) == 'f')
        return peek(&value) == 't';
    bool negative = accept(&value, '-'), in_fraction = false;
    if (!is_digit(peek(&value)))
        return NAN;
    uint64_t digits = 0;
    double exponent = 0;
    for (; is_digit(peek(&value)) || peek(&value) == '.'; value.next++) {
        if (*value.next == '.') {
            in_fraction = true;
        } else if (digits < UINT64_MAX / 10) {
            digits = digits * 10 + (*value.next & 15U);
            exponent -= in_fraction;
        } else {
            exponent += !in_fraction;
        }
    }
    if (accept(&value, 'e') || accept(&value, 'E')) {
        accept(&value, '+');
        exponent += json_number_of(value);
    }
    double size = !digits || exponent == 0 ? (double)digits
                  : exponent < 0           ? (double)digits / pow(10, -exponent)
                                           : (double)digits * pow(10, exponent);
    return negative ? -size : size;
}

static uint32_t take_code_unit(struct cursor *text)
{
    char digits[5] = {0};
    read_into(text, digits, 4);
    return (uint32_t)strtoul(digits, NULL, 16);
}

// After its \u.
static void add_escaped_character(text_buffer *text, struct cursor *rest)
{
    uint32_t code = take_code_unit(rest);
    struct cursor ahead = *rest;
    if (code >> 10 == 0xd800 >> 10 && accept(&ahead, '\\') && accept(&ahead, 'u')) {
        uint32_t low = take_code_unit(&ahead);
        if (low >> 10 == 0xdc00 >> 10) {
            code = 0x10000 + ((code & 0x3ff) << 10 | (low & 0x3ff));
            *rest = ahead;
        }
    }
    text_add_character(text, code);
}

const char *json_text_of(struct cursor value, text_buffer *text)
{
    static const char escapes[] = "bfnrt", meanings[] = "\b\f\n\r\t";
    text_cut(text, 0);
    for (struct cursor rest = inside_of(value, '"'); cursor_left(&rest);) {
        const uint8_t *backslash = memchr(rest.next, '\\', cursor_left(&rest));
        struct bytes plain = read_bytes(&rest, (size_t)((backslash ? backslash : rest.end) - rest.next));
        text_append(text, (const char *)plain.data, plain.size);
        if (!accept(&rest, '\\'))
            break;
        char letter = (char)read_u8(&rest);
        const char *known = strchr(escapes, letter);
        if (letter == 'u')
            add_escaped_character(text, &rest);
        else
            text_append(text, known ? &meanings[known - escapes] : &letter, 1);
    }
    return text->items;
}
