#include "runtime/v8/functions.h"

#include "runtime/perf_map/script_name.h"

// These are the same in all the versions that we read.
enum { SCRIPT_SOURCE = 8, SCRIPT_NAME = 16, SCRIPT_LINE_OFFSET = 24, SCRIPT_ID = 64, DEBUG_INFO_SCRIPT = 24 };
enum { SCOPE_FLAGS = 8, SCOPE_LOCAL_COUNT = 24, SCOPE_START = 32, MOST_INLINE_LOCALS = 74 };
enum { HAS_CLASS_VARIABLE = 1 << 10, HAS_FUNCTION_VARIABLE = 3 << 12, HAS_INFERRED_NAME = 1 << 14 };

enum { LONGEST_SOURCE = 64 << 20, MOST_LINES = 1 << 22, SOURCE_CHUNK = 1 << 15 };

static bool ends_line(uint16_t unit, uint16_t next)
{
    return unit == '\n' || (unit == '\r' && next != '\n') || (unit | 1) == 0x2029;
}

// V8 has its own table of lines only once something has asked it for a line.
static bool find_lines(struct v8_heap *heap, uint64_t source, uint32_t length, number_vector *starts)
{
    AUTO_FREE uint16_t *units = allocate(SOURCE_CHUNK + 1, sizeof *units);
    vector_push(starts, 0);
    for (uint32_t first = 0; first + 1 < length; first += SOURCE_CHUNK) {
        uint32_t count = MIN(length - first, SOURCE_CHUNK + 1);
        if (starts->count > MOST_LINES || !v8_read_string(heap, source, first, count, units))
            return false;
        for (uint32_t i = 1; i < count; i++)
            if (ends_line(units[i - 1], units[i]))
                vector_push(starts, first + i);
    }
    return true;
}

static uint32_t script_of(struct v8_functions *functions, uint64_t shared)
{
    struct v8_heap *heap = functions->heap;
    uint64_t object = v8_field(heap, shared, heap->layout->shared.script);
    if (v8_has_type(heap, object, heap->layout->types.debug_info))
        object = v8_field(heap, object, DEBUG_INFO_SCRIPT);
    if (!v8_has_type(heap, object, heap->layout->types.script))
        return NONE;
    uint64_t source = v8_field(heap, object, SCRIPT_SOURCE);
    struct v8_script_key key = {object, (uint32_t)v8_integer(v8_field(heap, object, SCRIPT_ID)),
                                v8_string_length(heap, source)};
    uint32_t number = table_find(&functions->scripts, &key);
    if (number != NONE || key.length == NONE)
        return number;
    AUTO_FREE text_buffer name = {0};
    bool has_lines = key.length <= LONGEST_SOURCE;
    // Without the credit or the room for its lines, the script waits for a later sample.
    if ((has_lines && heap->credit < 2 * (uint64_t)key.length) || functions->line_count > V8_MOST_LINES ||
        !v8_read_name(heap, v8_field(heap, object, SCRIPT_NAME), &name))
        return NONE;
    struct v8_script script = {key, .line_offset = v8_integer(v8_field(heap, object, SCRIPT_LINE_OFFSET))};
    bool found_lines = has_lines && find_lines(heap, source, key.length, &script.line_starts);
    bool is_sampled = v8_is_as_sampled(functions->collector, shared);
    if (!found_lines || !is_sampled)
        vector_free(&script.line_starts);
    if (!is_sampled)
        return NONE;
    script.file = intern_string(&functions->strings, script_path(text_string(&name)));
    functions->line_count += script.line_starts.count;
    number = table_intern(&functions->scripts, &key);
    functions->scripts.items[number] = script;
    return number;
}

// Returns 0 if the line is not known.
static uint32_t line_at(const struct v8_script *script, uint32_t position)
{
    const number_vector *starts = &script->line_starts;
    if (!starts->count || position > script->key.length)
        return 0;
    int64_t line = (int64_t)count_up_to(starts->items, starts->count, sizeof *starts->items, position);
    return (uint32_t)MAX(line + script->line_offset, 0);
}

// A ScopeInfo's flags say which of its fields are there. Those of interest come after its variables.
static bool read_scope(struct v8_heap *heap, uint64_t scope, text_buffer *name, uint32_t *start)
{
    enum { OLD_FIRST_VARIABLE = 3 }; // Later versions have moved the function's start and end before the variables.
    const struct v8_layout *layout = heap->layout;
    if (!v8_has_type(heap, scope, layout->types.scope_info))
        return false;
    uint64_t word = v8_field(heap, scope, SCOPE_FLAGS);
    uint32_t flags = (uint32_t)word ? (uint32_t)word : (uint32_t)v8_integer(word);
    uint64_t locals = (uint32_t)v8_integer(v8_field(heap, scope, SCOPE_LOCAL_COUNT));
    uint64_t names = locals > MOST_INLINE_LOCALS ? 1 : locals; // Many names lie in a hash table.
    uint64_t offset =
        (1 + layout->scope_info.first_variable + names + locals + !!(flags & HAS_CLASS_VARIABLE)) * V8_WORD;
    if (flags & HAS_FUNCTION_VARIABLE) {
        if (!v8_read_name(heap, v8_field(heap, scope, offset), name))
            return false;
        offset += UINT64_C(2) * V8_WORD;
    }
    if (flags & HAS_INFERRED_NAME) {
        if (!name->count && !v8_read_name(heap, v8_field(heap, scope, offset), name))
            return false;
        offset += V8_WORD;
    }
    word = v8_field(heap, scope, layout->scope_info.first_variable == OLD_FIRST_VARIABLE ? offset : SCOPE_START);
    *start = (uint32_t)v8_integer(word);
    return (uint32_t)word == 0;
}

uint32_t v8_function_of(struct v8_functions *functions, uint64_t shared)
{
    struct v8_heap *heap = functions->heap;
    const struct v8_layout *layout = heap->layout;
    if (!v8_has_type(heap, shared, layout->types.shared))
        return NONE;
    struct v8_function_key key = {script_of(functions, shared),
                                  v8_field32(heap, shared, layout->shared.flags + sizeof(uint32_t))};
    uint32_t number = table_find(&functions->functions, &key), start;
    if (number != NONE || key.script == NONE)
        return number;
    AUTO_FREE text_buffer bare = {0}, name = {0};
    if (!read_scope(heap, v8_field(heap, shared, layout->shared.scope_info), &bare, &start) ||
        !v8_is_as_sampled(functions->collector, shared))
        return NONE;
    const struct v8_script *script = &functions->scripts.items[key.script];
    script_name_add(&name, bare.count ? bare.items : ANONYMOUS_FUNCTION, string_at(&functions->strings, script->file),
                    bare.count ? 0 : line_at(script, start), functions->process->pid);
    number = table_intern(&functions->functions, &key);
    functions->functions.items[number].name = intern_string(&functions->strings, text_string(&name));
    return number;
}

bool v8_functions_are_alike(const struct v8_functions *functions, uint32_t a, uint32_t b)
{
    const struct v8_function *first = &functions->functions.items[a], *second = &functions->functions.items[b];
    return first->name == second->name && first->key.id == second->key.id &&
           functions->scripts.items[first->key.script].key.id == functions->scripts.items[second->key.script].key.id;
}

uint64_t v8_function_frame(const struct v8_functions *functions, uint32_t function, uint32_t position, bool is_inlined)
{
    const struct v8_function *found = &functions->functions.items[function];
    const struct v8_script *script = &functions->scripts.items[found->key.script];
    return runtime_frame(functions->process, (struct runtime_name){string_at(&functions->strings, found->name),
                                                                   string_at(&functions->strings, script->file),
                                                                   line_at(script, position), is_inlined});
}

void v8_functions_clear(struct v8_functions *functions)
{
    for_each (script, &functions->scripts)
        vector_free(&script->line_starts);
    table_free(&functions->scripts);
    table_free(&functions->functions);
    string_table_free(&functions->strings);
    *functions = (struct v8_functions){
        .heap = functions->heap, .process = functions->process, .collector = functions->collector};
}
