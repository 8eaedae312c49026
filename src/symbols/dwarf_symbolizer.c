#include "symbols/dwarf_symbolizer.h"

#include "object/dwarf/line_table.h"
#include "object/dwarf/scopes.h"
#include "symbols/demangle.h"

// Compilers stop inlining long before this.
enum { MAX_INLINE_DEPTH = 1024 };

// gcc gives no linkage name to a lambda or to what is in an anonymous namespace, and "operator()" says too little.
static void add_qualified_name(text_buffer *text, const struct dwarf_names *names)
{
    AUTO_FREE number_vector enclosing = {0};
    dwarf_enclosing_entries(names->declaration, &enclosing);
    for_each (offset, &enclosing) {
        struct dwarf_place place = {names->declaration.unit, *offset};
        struct dwarf_entry entry;
        uint32_t tag = dwarf_read_entry_at(place, &entry);
        struct dwarf_names outer = dwarf_names_of(place);
        if (tag == DW_TAG_lexical_block)
            continue;
        if (tag == DW_TAG_subprogram && is_mangled(outer.linkage_name)) {
            text_cut(text, 0);
            demangle(outer.linkage_name, text);
        } else {
            text_add(text, outer.name                               ? outer.name
                           : tag == DW_TAG_namespace                ? "(anonymous namespace)"
                           : starts_with(names->name, "operator()") ? "{lambda}"
                                                                    : "{unnamed type}");
        }
        text_add(text, "::");
    }
    text_add(text, names->name);
}

static const char *readable_name(struct dwarf_symbolizer *symbolizer, const struct dwarf_names *names)
{
    bool mangled = is_mangled(names->linkage_name);
    // In C a linkage name is only an assembler's label, such as glibc's __GI_ aliases.
    if (!mangled && !(names->name && (symbolizer->in_cxx || names->declaration.unit->is_cxx)))
        return names->name ? names->name : names->linkage_name;
    struct dwarf_function_key key = {names->name, names->linkage_name};
    if (!mangled)
        key.identity = names->declaration.unit->dwarf->sections.info.data + names->declaration.offset;
    struct dwarf_function_name *function = table_entry(&symbolizer->functions, &key);
    if (!function->readable) {
        text_cut(&symbolizer->text, 0);
        if (mangled)
            demangle(names->linkage_name, &symbolizer->text);
        else
            add_qualified_name(&symbolizer->text, names);
        if (mangled && names->name && is_legacy_rust_symbol(names->linkage_name))
            restore_rust_arguments(names->name, &symbolizer->text);
        function->readable = arena_copy_string(symbolizer->arena, symbolizer->text.items);
    }
    return function->readable;
}

static void place_frame(struct source_frame *frame, struct line_table *lines, struct source_position position,
                        struct arena *arena)
{
    frame->file = line_table_path(lines, position.file, arena);
    frame->line = frame->file ? position.line : 0;
}

// Walks outwards. Each frame is at the line from which the one inside it was called.
static void symbolize_address(struct dwarf_symbolizer *symbolizer, const scope_vector *scopes, uint32_t innermost,
                              struct source_position position, struct line_table *lines, bool with_inlined,
                              struct address_frames *name)
{
    uint32_t depth = 0;
    for (uint32_t scope = innermost; scope != NONE && scopes->items[scope].outer != NONE;
         scope = scopes->items[scope].outer)
        depth++;
    name->inlined_count = with_inlined && depth <= MAX_INLINE_DEPTH ? depth : 0;
    name->inlined = arena_allocate(symbolizer->arena, name->inlined_count * sizeof *name->inlined);
    const struct dwarf_scope *scope = innermost == NONE ? NULL : &scopes->items[innermost];
    for (; scope && scope->outer != NONE; scope = &scopes->items[scope->outer]) {
        if (name->inlined_count) {
            struct source_frame *frame = &name->inlined[--depth];
            frame->name = readable_name(symbolizer, &scope->names);
            frame->start_line = scope->names.line;
            place_frame(frame, lines, position, symbolizer->arena);
        }
        position = (struct source_position){scope->call_file, scope->call_line};
    }
    place_frame(&name->function, lines, position, symbolizer->arena);
    name->function.start_line = scope ? scope->names.line : 0;
    if (scope && name->folded)
        name->described = readable_name(symbolizer, &scope->names);
    else if (scope &&
             (!name->function.name || (scope->names.linkage_name && is_legacy_rust_symbol(scope->names.linkage_name))))
        name->function.name = readable_name(symbolizer, &scope->names);
}

void dwarf_symbolize(struct dwarf_symbolizer *symbolizer, const struct unit_query *query,
                     const struct symbol_query_options *options)
{
    const uint64_t *addresses = query->addresses.items;
    size_t count = query->addresses.count;
    struct dwarf_unit *unit = query->unit;
    dwarf_unit_load(unit);
    struct dwarf_unit *split = unit->split_id ? binary_find_split_unit(query->binary, unit) : NULL;
    symbolizer->in_cxx = (split ? split : unit)->is_cxx;
    AUTO_FREE scope_vector scopes = {0};
    AUTO_FREE uint32_t *innermost = allocate(count, sizeof *innermost);
    dwarf_find_scopes(split ? split : unit, addresses, count, innermost, &scopes);

    struct line_table lines = {0};
    AUTO_FREE struct source_position *positions = allocate(count, sizeof *positions);
    if (options->lines) {
        line_table_open(&lines, unit);
        line_table_find(&lines, addresses, count, positions);
    }
    for (size_t i = 0; i < count; i++)
        symbolize_address(symbolizer, &scopes, innermost[i], positions[i], &lines, options->inlined,
                          query->names.items[i]);
    if (query->wants_callees) {
        AUTO_FREE struct dwarf_names *callees = allocate(count, sizeof *callees);
        dwarf_find_callees(split ? split : unit, addresses, count, callees);
        for (size_t i = 0; i < count; i++)
            if (callees[i].name || callees[i].linkage_name)
                query->names.items[i]->callee = readable_name(symbolizer, &callees[i]);
    }
    line_table_close(&lines);
    dwarf_close(split ? split->dwarf : NULL);
}

void dwarf_symbolizer_free(struct dwarf_symbolizer *symbolizer)
{
    table_free(&symbolizer->functions);
    vector_free(&symbolizer->text);
}
