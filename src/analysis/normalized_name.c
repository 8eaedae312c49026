#include "analysis/normalized_name.h"

#define DIGITS "0123456789"
#define HEX_DIGITS "0123456789abcdef"
#define CLONE_START " [clone ."

enum { HASH_LENGTH = 16, MOST_COPY_SUFFIXES = 16 };

// ".isra.0", ".cold" and so on, if that is what `text` starts with.
static size_t copy_suffix_length(const char *text)
{
    static const char *const kinds[] = {".isra", ".constprop", ".part",       ".cold",       ".lto_priv",
                                        ".llvm", ".__uniq",    ".localalias", ".specialized"};
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        if (!starts_with(text, kinds[i]))
            continue;
        size_t length = strlen(kinds[i]);
        if (text[length] == '.' && strspn(text + length + 1, DIGITS))
            length += 1 + strspn(text + length + 1, DIGITS "ABCDEF");
        return length;
    }
    return 0;
}

// Whether the text is nothing but those. The limit keeps the work on a name linear.
static bool is_copy_suffixes(const char *text)
{
    for (unsigned count = 0; *text && count < MOST_COPY_SUFFIXES; count++) {
        size_t length = copy_suffix_length(text);
        if (!length)
            return false;
        text += length;
    }
    return !*text;
}

// The length of `start` and a run of `characters`, if the text starts so and the run has at least `least`.
static size_t run_length(const char *text, const char *start, const char *characters, size_t least)
{
    size_t run = starts_with(text, start) ? strspn(text + strlen(start), characters) : 0;
    return run >= least ? strlen(start) + run : 0;
}

// How much to skip at this place in a name, and what to put there.
static size_t match_variable_part(const char *name, const char *text, const char **replacement)
{
    static const struct {
        const char *start, *characters;
        size_t least;
        const char *replacement;
    } parts[] = {
        {"+0x", HEX_DIGITS, 1, ""},
        {"0x", HEX_DIGITS "ABCDEF", 4, "0x…"},
        {"::h", HEX_DIGITS, HASH_LENGTH, ""},
        {"-", HEX_DIGITS, HASH_LENGTH, ""},
        {"perf-", DIGITS, 1, "perf-PID"},
        {"jit-", DIGITS, 1, "jit-PID"},
        {"jitted-", DIGITS "-", 1, "jitted-PID"},
        {"$$Lambda$", DIGITS, 1, "$$Lambda"},
        {"/", DIGITS, 8, ""},
    };
    *replacement = "";
    if (*text == '.' && text > name)
        return is_copy_suffixes(text) ? strlen(text) : 0;
    if (starts_with(text, CLONE_START)) {
        size_t length = strlen(CLONE_START) + strcspn(text + strlen(CLONE_START), "[]");
        return text[length] == ']' ? length + 1 : 0;
    }
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        size_t length =
            *text == *parts[i].start ? run_length(text, parts[i].start, parts[i].characters, parts[i].least) : 0;
        if (length) {
            *replacement = parts[i].replacement;
            return length;
        }
    }
    return 0;
}

void add_normalized_name(text_buffer *text, const char *name)
{
    static const char *const tiered[] = {"JS:", "LazyCompile:", "Function:", "Script:", "Eval:"};
    text_add(text, "");
    const char *next = name;
    for (size_t i = 0; i < COUNT_OF(tiered); i++) {
        if (run_length(name, tiered[i], "~*^+", 1)) {
            text_add(text, tiered[i]);
            next += strlen(tiered[i]) + 1;
        }
    }
    while (*next) {
        const char *replacement;
        size_t skipped = match_variable_part(name, next, &replacement);
        text_append(text, skipped ? replacement : next, skipped ? strlen(replacement) : 1);
        next += MAX(skipped, 1);
    }
}

size_t normalized_root_length(const char *name)
{
    const char *hyphen = strrchr(name, '-');
    if (!hyphen || hyphen == name)
        return strlen(name);
    const char *end = hyphen + 1;
    bool is_ids = *end && !end[strspn(end, DIGITS "?/")];
    // A thread's name has room for only the start of a hash.
    bool is_hash = strlen(end) >= 4 && !end[strspn(end, HEX_DIGITS)] && strpbrk(end, DIGITS);
    return is_ids || is_hash ? (size_t)(hyphen - name) : strlen(name);
}
