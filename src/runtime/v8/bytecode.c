#include "runtime/v8/bytecode.h"

#include "runtime/v8/positions.h"

// These are the same in all the versions that we read.
enum { SHARED_DATA = 8, INTERPRETER_DATA_BYTECODE = 8, BYTECODE_LENGTH = 8 };

// There is such data with --interpreted-frames-native-stack.
static uint64_t unwrap(const struct v8_heap *heap, uint64_t data)
{
    bool is_wrapped = v8_has_type(heap, data, heap->layout->types.interpreter_data);
    return is_wrapped ? v8_field(heap, data, INTERPRETER_DATA_BYTECODE) : data;
}

uint64_t v8_bytecode_of_baseline(const struct v8_heap *heap, uint64_t code)
{
    return unwrap(heap, v8_field(heap, code, heap->layout->code.data));
}

uint32_t v8_bytecode_length(const struct v8_heap *heap, uint64_t bytecode)
{
    bool is_bytecode = v8_has_type(heap, bytecode, heap->layout->types.bytecode);
    return is_bytecode ? (uint32_t)v8_integer(v8_field(heap, bytecode, BYTECODE_LENGTH)) : 0;
}

uint64_t v8_bytecode_of(const struct v8_heap *heap, uint64_t shared)
{
    uint64_t data = v8_field(heap, shared, SHARED_DATA);
    bool is_baseline = v8_has_type(heap, data, heap->layout->types.code);
    return is_baseline ? v8_bytecode_of_baseline(heap, data) : unwrap(heap, data);
}

bool v8_bytecode_position(struct v8_heap *heap, uint64_t bytecode, uint32_t offset, uint32_t *position)
{
    AUTO_FREE byte_buffer table = {0};
    bool is_known = offset < v8_bytecode_length(heap, bytecode) &&
                    v8_read_byte_array(heap, v8_field(heap, bytecode, heap->layout->bytecode.positions), &table);
    *position = v8_position_at(heap->layout, bytes_of(&table), offset).offset;
    return is_known;
}

// Returns the function of `shared` if it has this bytecode, or else NONE.
static uint32_t prove(struct v8_functions *functions, uint64_t shared, uint64_t bytecode)
{
    const struct v8_heap *heap = functions->heap;
    bool has_it = v8_is_object(shared) &&
                  (v8_field(heap, shared, SHARED_DATA) == bytecode || v8_bytecode_of(heap, shared) == bytecode);
    return has_it ? v8_function_of(functions, shared) : NONE;
}

static uint32_t find_function(struct v8_bytecodes *bytecodes, struct v8_bytecode_frame frame, bool is_certain)
{
    struct v8_functions *functions = bytecodes->functions;
    const struct v8_heap *heap = functions->heap;
    uint32_t number = table_find(&bytecodes->proven, &frame.bytecode), function = NONE;
    struct v8_bytecode known = number == NONE ? (struct v8_bytecode){0} : bytecodes->proven.items[number];
    uint64_t round = v8_round(heap), shared = known.shared;
    if (is_certain)
        function = known.proven_round == round ? known.function : prove(functions, shared, frame.bytecode);
    if (function == NONE) {
        // The closure's type is not checked, since one that has been moved keeps all its fields but its map.
        shared = v8_field(heap, frame.closure, heap->layout->closure.shared);
        function = prove(functions, shared, frame.bytecode);
    }
    if (function != NONE) {
        if (number != NONE && !v8_functions_are_alike(functions, function, known.function))
            known.trusted_round = round + V8_DISPUTED_ROUNDS;
        *table_entry(&bytecodes->proven, &frame.bytecode) =
            (struct v8_bytecode){frame.bytecode, shared, frame.closure, round, known.trusted_round, function};
    } else if (is_certain && round - known.proven_round <= V8_RECENT_ROUNDS && frame.closure == known.closure) {
        function = known.function;
    }
    return round >= known.trusted_round ? function : NONE;
}

uint64_t v8_bytecode_frame(struct v8_bytecodes *bytecodes, struct v8_bytecode_frame frame, bool is_certain)
{
    if (!v8_is_object(frame.closure) || !v8_is_object(frame.bytecode))
        return 0;
    struct v8_bytecode_site_key key = {find_function(bytecodes, frame, is_certain), frame.offset};
    if (key.function == NONE)
        return 0;
    uint32_t number = table_find(&bytecodes->sites, &key);
    if (number != NONE)
        return bytecodes->sites.items[number].frame;
    uint32_t position;
    bool is_known = v8_bytecode_position(bytecodes->functions->heap, frame.bytecode, frame.offset, &position);
    uint64_t address = v8_function_frame(bytecodes->functions, key.function, position, false);
    if (is_known) // V8 may make the table of positions later.
        table_entry(&bytecodes->sites, &key)->frame = address;
    return address;
}

void v8_bytecodes_clear(struct v8_bytecodes *bytecodes)
{
    table_free(&bytecodes->proven);
    table_free(&bytecodes->sites);
}
