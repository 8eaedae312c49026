#include "symbols/demangle.h"

#include <setjmp.h>

#define HAVE_DECL_BASENAME 1
#include <libiberty/demangle.h>

// The demanglers recurse and keep their work on the stack. Back references can make a short symbol's name endless.
enum { MAX_SYMBOL_LENGTH = 16 << 10, MAX_NAME_LENGTH = 256 << 10, RUST_HASH_LENGTH = 16 };

struct sink {
    text_buffer *text;
    size_t limit;
    jmp_buf too_long;
};

static void collect(const char *piece, size_t length, void *context)
{
    struct sink *sink = context;
    if (sink->text->count + length > sink->limit)
        longjmp(sink->too_long, 1);
    text_append(sink->text, piece, length);
}

typedef int demangler(const char *mangled, int options, demangle_callbackref callback, void *context);

static bool try_demangler(demangler *run, int options, const char *symbol, text_buffer *result)
{
    const size_t start = result->count;
    struct sink sink = {.text = result, .limit = start + MAX_NAME_LENGTH};
    if (setjmp(sink.too_long) == 0) {
        if (run(symbol, options, collect, &sink))
            return true;
    }
    text_cut(result, start);
    return false;
}

// What follows the hash of a legacy Rust symbol, or NULL for another kind of symbol.
static const char *after_rust_hash(const char *symbol)
{
    if (!starts_with(symbol, "_ZN"))
        return NULL;
    for (const char *next = symbol; (next = strstr(next, "17h"));) {
        next += strlen("17h");
        if (strspn(next, "0123456789abcdef") == RUST_HASH_LENGTH && next[RUST_HASH_LENGTH] == 'E')
            return next + RUST_HASH_LENGTH + 1;
    }
    return NULL;
}

bool is_legacy_rust_symbol(const char *symbol)
{
    return after_rust_hash(symbol) != NULL;
}

static void cut_decorations(char *symbol)
{
    char *version = strchr(symbol, '@');
    if (version && version > symbol && !strpbrk(version, "/ ") && !equal_strings(version, "@plt"))
        *version = 0;
    static const char *const unique_suffixes[] = {".llvm.", ".__uniq."};
    for (size_t i = 0; i < COUNT_OF(unique_suffixes); i++) {
        char *suffix = strstr(symbol, unique_suffixes[i]);
        if (!suffix)
            continue;
        const char *rest = suffix + strlen(unique_suffixes[i]);
        rest += strspn(rest, "0123456789ABCDEF");
        if (!*rest || *rest == '.')
            memmove(suffix, rest, strlen(rest) + 1);
    }
}

static bool demangle_bare(const char *symbol, text_buffer *result)
{
    const char *rust_suffix = starts_with(symbol, "_R") ? symbol + strcspn(symbol, ".") : after_rust_hash(symbol);
    if (rust_suffix) {
        AUTO_FREE char *stem = format_string("%.*s", (int)(rust_suffix - symbol), symbol);
        if (try_demangler(rust_demangle_callback, 0, stem, result)) {
            text_add(result, rust_suffix);
            return true;
        }
    }
    return starts_with(symbol, "_Z") &&
           try_demangler(cplus_demangle_v3_callback, DMGL_PARAMS | DMGL_ANSI | DMGL_NO_RECURSE_LIMIT, symbol, result);
}

void demangle(const char *symbol, text_buffer *result)
{
    AUTO_FREE char *bare = copy_string(symbol);
    cut_decorations(bare);
    bool is_stub = ends_with(bare, "@plt");
    if (is_stub)
        bare[strlen(bare) - strlen("@plt")] = 0;
    if (strlen(bare) > MAX_SYMBOL_LENGTH || !demangle_bare(bare, result))
        text_add(result, bare);
    text_add(result, is_stub ? "@plt" : "");
}

void demangle_jit_name(const char *name, text_buffer *result)
{
    const char *last = starts_with(name, "wasm[") ? strstr(name, "]::_") : NULL;
    const char *symbol = last ? last + strlen("]::") : name;
    text_append(result, name, (size_t)(symbol - name));
    if (starts_with(symbol, "_Z") || starts_with(symbol, "_R"))
        demangle(symbol, result);
    else
        text_add(result, symbol);
}

void restore_rust_arguments(const char *dwarf_name, text_buffer *name)
{
    const char *arguments = strchr(dwarf_name, '<');
    if (arguments && arguments > dwarf_name && !ends_with(text_string(name), ">"))
        text_format(name, "::%s", arguments);
}

const char *language_of_symbol(const char *symbol)
{
    if (starts_with(symbol, "_RN") || starts_with(symbol, "_RI") || is_legacy_rust_symbol(symbol))
        return "Rust";
    return starts_with(symbol, "_Z") ? "C or C++" : NULL;
}
