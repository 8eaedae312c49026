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
    struct v8_collector *collector = functions->collector;
    const struct v8_heap *heap = functions->heap;
    uint32_t number = table_find(&bytecodes->proven, &frame.bytecode);
    struct v8_bytecode known =
        number == NONE ? (struct v8_bytecode){.function = NONE} : bytecodes->proven.items[number];
    uint32_t before = functions->process->sample_time >= known.valid_from ? known.function : NONE;
    if (is_certain && number != NONE && known.era == collector->era)
        return before;
    // The closure's type is not checked, since one that has been moved keeps all its fields but its map.
    uint64_t shared = v8_field(heap, frame.closure, heap->layout->closure.shared);
    uint32_t function = prove(functions, shared, frame.bytecode);
    if (function == NONE)
        return is_certain && v8_last_sight_stands(collector, frame.bytecode) ? before : NONE;
    bool is_same = number != NONE && v8_functions_are_alike(functions, function, known.function);
    if (is_same && known.era == collector->era)
        return before;
    if (!v8_is_as_sampled(collector, shared))
        return is_same ? before : NONE;
    collector->has_reused_address |= number != NONE && !is_same;
    *table_entry(&bytecodes->proven, &frame.bytecode) = (struct v8_bytecode){
        frame.bytecode, collector->era, is_same ? known.valid_from : collector->settled_at, function};
    return function;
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
    // V8 may make the table of positions later.
    if (is_known && v8_is_as_sampled(bytecodes->functions->collector, frame.bytecode))
        table_entry(&bytecodes->sites, &key)->frame = address;
    return address;
}

void v8_bytecodes_clear(struct v8_bytecodes *bytecodes)
{
    table_free(&bytecodes->proven);
    table_free(&bytecodes->sites);
}
