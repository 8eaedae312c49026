#include "formats/text/names.h"

#include "symbols/demangle.h"

enum { RUST_HASH_SIZE = sizeof "::h0123456789abcdef" - 1 };

bool is_placeholder_name(const char *name)
{
    return *name == '[' && ends_with(name, "]") && !strchr(name, ' ') && !is_marker_name(name);
}

static bool has_rust_hash(const char *name, size_t length)
{
    const char *hash = name + length - MIN(length, RUST_HASH_SIZE);
    return hash > name && starts_with(hash, "::h") && !hash[3 + strspn(hash + 3, "0123456789abcdef")];
}

// A C++ demangler splits a legacy Rust symbol but leaves its escapes, as in _$LT$T$GT$. Mangling it again lets ours
// finish the job.
static bool finish_rust_escapes(const char *name, text_buffer *result)
{
    if (!strchr(name, '$') || strpbrk(name, "<> "))
        return false;
    AUTO_FREE text_buffer symbol = {0};
    text_add(&symbol, "_ZN");
    while (*name) {
        size_t length = strcspn(name, ":");
        text_add_number(&symbol, length);
        text_append(&symbol, name, length);
        name += length + strspn(name + length, ":");
    }
    text_add(&symbol, "E");
    demangle(symbol.items, result);
    return !starts_with(text_string(result), "_ZN");
}

void demangle_printed_name(const char *name, text_buffer *result)
{
    size_t length = strlen(name);
    text_cut(result, 0);
    if (!has_rust_hash(name, length)) {
        demangle_jit_name(name, result);
    } else if (!finish_rust_escapes(name, result)) {
        text_cut(result, 0);
        text_append(result, name, length - RUST_HASH_SIZE);
    }
}
