#include "symbols/folded.h"

#include "base/sort.h"
#include "base/text.h"
#include "symbols/demangle.h"

enum { MOST_NAMED = 3 };

// GNU ld folds nothing.
static bool linker_can_fold(struct elf *code)
{
    struct bytes comment = elf_named_data(code, ".comment");
    return elf_section(code, ".note.gnu.gold-version") ||
           (comment.size && (memmem(comment.data, comment.size, "LLD", strlen("LLD")) ||
                             memmem(comment.data, comment.size, "mold", strlen("mold"))));
}

// In C, a second name is weak or decorates the first, as __libc_malloc and open64 do. Mangled names have no such use.
static bool is_other_function(struct elf *code, const struct code_symbol *chosen, const struct code_symbol *twin)
{
    if (is_mangled(chosen->name) && is_mangled(twin->name))
        return true;
    const char *bare = chosen->name + strspn(chosen->name, "_");
    bool decorates = strstr(twin->name, bare) && (*twin->name == '_' || strpbrk(twin->name, ".@"));
    return !chosen->is_weak && !twin->is_weak && !decorates && linker_can_fold(code);
}

static const char *readable(const char *symbol, struct arena *arena)
{
    AUTO_FREE text_buffer text = {0};
    demangle(symbol, &text);
    return arena_copy_string(arena, text_string(&text));
}

static const char *join_names(const string_vector *names, struct arena *arena)
{
    AUTO_FREE text_buffer text = {0};
    size_t shown = names->count > MOST_NAMED ? MOST_NAMED - 1 : names->count;
    for (size_t i = 0; i < shown; i++)
        text_format(&text, "%s%s", i ? " | " : "", names->items[i]);
    if (shown < names->count)
        text_format(&text, " | %zu more", names->count - shown);
    return arena_copy_string(arena, text.items);
}

const struct folded_functions *folded_functions_of(struct elf *code, const struct code_symbol *chosen,
                                                   const code_symbol_vector *twins, struct arena *arena)
{
    AUTO_FREE string_vector names = {0};
    for (size_t i = count_below(twins->items, twins->count, sizeof *twins->items, chosen->start);
         i < twins->count && twins->items[i].start == chosen->start; i++)
        if (twins->items[i].end == chosen->end && is_other_function(code, chosen, &twins->items[i]))
            vector_push(&names, readable(twins->items[i].name, arena));
    if (!names.count)
        return NULL;
    vector_push(&names, readable(chosen->name, arena));
    vector_sort(&names, compare_strings);
    // The variants of a constructor read the same.
    vector_keep_if(name, &names, name + 1 == names.items + names.count || !equal_strings(name[0], name[1]));
    struct folded_functions folded = {join_names(&names, arena),
                                      arena_copy(arena, names.items, names.count * sizeof *names.items), names.count};
    return names.count > 1 ? arena_copy(arena, &folded, sizeof folded) : NULL;
}
