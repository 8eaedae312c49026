#include "record/trace/selector.h"

#include "symbols/demangle.h"

#include <ctype.h>
#include <fnmatch.h>

// Returns the length of an operator's name at the start of the text, whose brackets need not be balanced; or 0.
static size_t operator_length(const char *text)
{
    const size_t word = strlen("operator");
    if (!starts_with(text, "operator") || isalnum((unsigned char)text[word]) || text[word] == '_')
        return 0;
    return word + (starts_with(text + word, "()") ? 2 : MAX(strspn(text + word, "<>=-+*/%!&|^~[],"), !!text[word]));
}

// Returns the length of the next character, operator or bracketed group.
static size_t token_length(const char *text)
{
    size_t length = 0;
    int depth = 0;
    do {
        size_t step = operator_length(text + length);
        if (!step && starts_with(text + length, "->"))
            step = 2;
        if (!step)
            depth += (strchr("(<[{", text[length]) != NULL) - (strchr(")>]}", text[length]) != NULL);
        length += MAX(step, 1);
    } while (depth > 0 && text[length]);
    return length;
}

// A star within a Go receiver, a parameter list or an operator is part of the name.
static char *glob_of(const char *name)
{
    text_buffer glob = {0};
    bool has_wildcard = false;
    for (size_t length; *name; name += length) {
        length = token_length(name);
        bool is_wildcard = length == 1 && strchr("*?", *name);
        has_wildcard |= is_wildcard;
        for (size_t i = 0; i < length; i++)
            text_format(&glob, is_wildcard ? "%c" : "\\%c", name[i]);
    }
    if (!has_wildcard)
        vector_free(&glob);
    return glob.items;
}

static bool selector_parse(struct selector *selector, struct error *error)
{
    const char *text = selector->name = selector->text;
    for (const char *next = text; *next && *text != '^' && !selector->module;
         next += starts_with(next, "::") ? 2 : token_length(next)) {
        if (*next == ':' && next[1] != ':') {
            selector->module = format_string("%.*s", (int)(next - text), text);
            selector->name = next + 1;
        }
    }
    if (!*selector->name || (selector->module && !*selector->module))
        return fail(error, "'%s' is not a function. Give NAME, a pattern such as 'parse_*', or MODULE:NAME", text);
    if (*selector->name != '^' && !ends_with(text, "$")) {
        selector->glob = glob_of(selector->name);
        return true;
    }
    regex_t expression;
    int failure = regcomp(&expression, selector->name, REG_EXTENDED | REG_NOSUB);
    if (failure) {
        char cause[128];
        regerror(failure, &expression, cause, sizeof cause);
        return fail(error, "'%s' is not a regular expression: %s", selector->name, cause);
    }
    *(selector->expression = allocate(1, sizeof expression)) = expression;
    return true;
}

bool selectors_add(selector_vector *selectors, const char *list, struct error *error)
{
    for (const char *end = list;; list = ++end) {
        while (*end && *end != ',')
            end += token_length(end);
        vector_push(selectors, (struct selector){.text = format_string("%.*s", (int)(end - list), list)});
        if (!selector_parse(vector_last(selectors), error))
            return false;
        if (!*end)
            return true;
    }
}

void selectors_free(selector_vector *selectors)
{
    for_each (selector, selectors) {
        if (selector->expression)
            regfree(selector->expression);
        free(selector->expression);
        free(selector->glob);
        free(selector->module);
        free(selector->text);
    }
    vector_free(selectors);
}

// "libc" also stands for libc.so.6 and libc-2.31.so.
bool selector_has_module(const struct selector *selector, const char *path)
{
    const char *module = selector->module, *name = base_name(path);
    if (!module || equal_strings(module, path) || fnmatch(base_name(module), name, 0) == 0)
        return true;
    const char *rest = starts_with(name, module) ? name + strlen(module) : "";
    return starts_with(rest, ".so") || (*rest == '-' && isdigit((unsigned char)rest[1]));
}

// Returns where the part of a C or C++ name ends that comes before its parameters and its clone's suffix.
static const char *end_of_plain_name(const char *name, bool is_demangled)
{
    static const char *const suffixes[] = {".constprop", ".isra", ".lto_priv", ".part.", ".cold", ".localalias"};
    const char *parameters = NULL, *next = name;
    for (; *next; next += token_length(next)) {
        if (*next == '(' && is_demangled)
            parameters = next;
        else if (*next == ':')
            parameters = NULL;
        for (size_t i = 0; *next == '.' && i < COUNT_OF(suffixes); i++)
            if (starts_with(next, suffixes[i]) && !isalpha((unsigned char)next[strlen(suffixes[i])]))
                return parameters ? parameters : next;
    }
    return parameters ? parameters : next;
}

void function_name_set(struct function_name *name, const char *symbol)
{
    text_cut(&name->whole, 0);
    demangle(symbol, &name->whole);
    const char *whole = name->whole.items, *end = end_of_plain_name(whole, is_mangled(symbol));
    name->is_cold_part = strstr(end, ".cold") != NULL;
    text_cut(&name->plain, 0);
    text_cut(&name->bare, 0);
    for (size_t length; whole < end; whole += length) {
        length = token_length(whole);
        if (*whole == ' ' && is_mangled(symbol) && !strstr(name->bare.items, "operator")) {
            text_cut(&name->plain, 0);
            text_cut(&name->bare, 0);
        } else if (!starts_with(whole, "[abi:")) {
            text_append(&name->plain, whole, length);
            if (!strchr("<[", *whole) || !name->bare.count)
                text_append(&name->bare, whole, length);
        }
    }
    if (ends_with(name->bare.items, "::")) // before Rust's generic arguments
        text_cut(&name->bare, name->bare.count - 2);
}

void function_name_free(struct function_name *name)
{
    vector_free(&name->whole);
    vector_free(&name->plain);
    vector_free(&name->bare);
}

static bool matches_form(const struct selector *selector, const char *form)
{
    return equal_strings(selector->name, form) || (selector->glob && fnmatch(selector->glob, form, 0) == 0) ||
           (selector->expression && regexec(selector->expression, form, 0, NULL, 0) == 0);
}

bool selector_matches(const struct selector *selector, const struct function_name *name)
{
    return !name->is_cold_part &&
           (matches_form(selector, name->whole.items) || matches_form(selector, name->plain.items) ||
            matches_form(selector, name->bare.items));
}

static uint32_t edit_distance(const char *a, const char *b)
{
    size_t length = strlen(b);
    AUTO_FREE uint32_t *row = allocate(length + 1, sizeof *row);
    for (uint32_t i = 0; i <= length; i++)
        row[i] = i;
    for (; *a; a++) {
        uint32_t diagonal = row[0]++;
        for (size_t i = 1; i <= length; i++) {
            uint32_t replaced = diagonal + (tolower((unsigned char)*a) != tolower((unsigned char)b[i - 1]));
            diagonal = row[i];
            row[i] = MIN(replaced, MIN(row[i], row[i - 1]) + 1);
        }
    }
    return row[length];
}

static const char *last_component(const char *name)
{
    const char *last = name;
    for (; *name; name += token_length(name))
        last = strchr(":.", *name) && name[1] ? name + 1 : last;
    return last;
}

uint32_t selector_distance(const struct selector *selector, const struct function_name *name)
{
    const char *wanted = last_component(selector->name + (*selector->name == '^'));
    AUTO_FREE char *word = format_string("%.*s", (int)strcspn(wanted + !!*wanted, "(<*?$") + !!*wanted, wanted);
    const char *last = last_component(name->bare.items);
    uint32_t limit = (uint32_t)strlen(word) / 3 + 1, distance = edit_distance(word, last);
    bool is_part = strlen(word) > 2 && strcasestr(last, word);
    return !name->is_cold_part && (distance <= limit || is_part) ? distance : NONE;
}
