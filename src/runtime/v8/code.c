#include "runtime/v8/code.h"

#include "runtime/v8/maglev.h"
#include "runtime/v8/positions.h"

// These are the same in all the versions that we read.
enum { STREAM_CODE = 8, WRAPPER_SHARED = 8, KIND_MASK = 15, CODE_ALIGNMENT = 32 };

enum { SEARCH_CHUNK = 4096, DEEPEST_INLINING = 64, LONGEST_BYTECODE = 1 << 22 };

static struct v8_heap *heap_of(const struct v8_codes *codes)
{
    return codes->bytecodes->functions->heap;
}

static struct v8_collector *collector_of(const struct v8_codes *codes)
{
    return codes->bytecodes->functions->collector;
}

// Returns the Code whose instructions start here, or 0.
static uint64_t object_at(const struct v8_heap *heap, uint64_t start)
{
    const struct v8_layout *layout = heap->layout;
    uint64_t header = start - layout->code.header_size + 1;
    if (!layout->types.instruction_stream)
        return v8_has_type(heap, header, layout->types.code) ? header : 0;
    if (!v8_has_type(heap, header, layout->types.instruction_stream))
        return 0;
    uint64_t object = v8_field(heap, header, STREAM_CODE);
    bool points_back =
        v8_has_type(heap, object, layout->types.code) && v8_field(heap, object, layout->code.start) == start;
    return points_back ? object : 0;
}

// Searches backward for a header. Returns the start of its instructions, or 0.
static uint64_t find_start(struct v8_heap *heap, uint64_t address, uint64_t reach)
{
    uint64_t header_size = heap->layout->code.header_size, chunk = 0;
    uint64_t words[SEARCH_CHUNK / V8_WORD] = {0};
    for (uint64_t start = address - address % CODE_ALIGNMENT; address - start <= reach; start -= CODE_ALIGNMENT) {
        uint64_t header = start - header_size;
        if (!chunk || header < chunk) {
            chunk = header - header % SEARCH_CHUNK;
            if (!v8_spend(heap, sizeof words) || !remote_read(heap->memory, chunk, words, sizeof words))
                return 0;
        }
        if (!v8_is_object(words[(header - chunk) / V8_WORD]))
            continue;
        if (!v8_spend(heap, 0))
            return 0;
        if (object_at(heap, start))
            return start;
    }
    return 0;
}

static uint64_t optimization_id(const struct v8_heap *heap, uint64_t data)
{
    return v8_array_item(heap, data, heap->layout->deoptimization.optimization_id);
}

// This reads less than describe() does. Baseline code needs no more, since its frames say which bytecode they run.
static bool is_unchanged(const struct v8_heap *heap, const struct v8_code *code)
{
    const struct v8_code_identity *identity = &code->identity;
    return object_at(heap, code->start) == identity->object &&
           v8_field(heap, identity->object, heap->layout->code.data) == identity->data &&
           (code->kind < V8_CODE_MAGLEV || optimization_id(heap, identity->data) == identity->optimization_id);
}

static uint64_t outermost_shared(const struct v8_heap *heap, uint64_t data)
{
    uint64_t shared = v8_array_item(heap, data, heap->layout->deoptimization.shared);
    return v8_has_type(heap, shared, heap->layout->types.shared_wrapper) ? v8_field(heap, shared, WRAPPER_SHARED)
                                                                         : shared;
}

// Returns false, and changes nothing, if no code starts there now.
static bool describe(struct v8_codes *codes, struct v8_code *code)
{
    const struct v8_heap *heap = heap_of(codes);
    const struct v8_layout *layout = heap->layout;
    uint64_t object = object_at(heap, code->start);
    if (!object)
        return false;
    struct v8_code old = *code;
    *code = (struct v8_code){
        .start = code->start,
        .identity = {object, v8_field(heap, object, layout->code.data), 0},
        .serial = ++codes->last_serial,
        .size = v8_field32(heap, object, layout->code.size),
    };
    uint32_t kind = v8_field32(heap, object, layout->code.flags) & KIND_MASK;
    if (kind == layout->code.baseline_kind) {
        code->kind = V8_CODE_BASELINE;
        code->framed_from = v8_first_return_address(heap->memory, code->start); // A builtin builds the frame.
    } else if (kind > layout->code.baseline_kind) {
        code->kind = kind == layout->code.baseline_kind + 1 ? V8_CODE_MAGLEV : V8_CODE_TURBOFAN;
        code->identity.optimization_id = optimization_id(heap, code->identity.data);
        // The collector may only have moved the objects that describe it.
        bool is_same = old.kind == code->kind && old.size == code->size &&
                       old.identity.optimization_id == code->identity.optimization_id;
        collector_of(codes)->has_reused_address |= old.serial && !is_same;
        code->serial = is_same ? old.serial : code->serial;
    }
    return true;
}

// Makes the entry describe the code that starts at its address. Returns false if none does.
static bool refresh(struct v8_codes *codes, struct v8_code *code)
{
    uint64_t round = v8_round(heap_of(codes));
    const struct v8_collector *collector = collector_of(codes);
    if (code->proven_round != round &&
        ((code->serial && is_unchanged(heap_of(codes), code)) || describe(codes, code))) {
        code->proven_round = round;
        code->proven_era = collector->polled_era;
    }
    // Code that has gone without a collection went with its whole heap, which node unmaps well before it exits.
    return code->proven_round == round || (code->serial && (code->proven_era == collector->era ||
                                                            v8_last_sight_stands(collector, code->identity.object)));
}

static bool holds(struct v8_codes *codes, uint32_t number, uint64_t address)
{
    struct v8_code *code = &codes->codes.items[number];
    return refresh(codes, code) && address - code->start < code->size;
}

const struct v8_code *v8_code_at(struct v8_codes *codes, uint64_t address, uint64_t reach)
{
    uint32_t site = table_find(&codes->sites, &address);
    uint32_t number = site == NONE ? NONE : codes->sites.items[site].code;
    if (number == NONE || !holds(codes, number, address)) {
        uint64_t start = find_start(heap_of(codes), address, reach);
        number = start ? table_intern(&codes->codes, &start) : NONE;
        if (number == NONE || !holds(codes, number, address))
            return NULL;
        table_entry(&codes->sites, &address)->code = number;
    }
    return &codes->codes.items[number];
}

static uint32_t find_bytecode_offset(struct v8_heap *heap, const struct v8_code *code, uint64_t bytecode,
                                     uint32_t offset)
{
    const struct v8_layout *layout = heap->layout;
    AUTO_FREE byte_buffer table = {0}, instructions = {0};
    uint32_t length = v8_bytecode_length(heap, bytecode);
    if (v8_bytecode_of_baseline(heap, code->identity.object) != bytecode || length > LONGEST_BYTECODE ||
        !v8_spend(heap, length) ||
        !remote_read_buffer(heap->memory, v8_address(bytecode, layout->bytecode.instructions), length, &instructions) ||
        !v8_read_byte_array(heap, v8_field(heap, code->identity.object, layout->code.positions), &table))
        return NONE;
    return v8_baseline_bytecode_at(layout, bytes_of(&table), bytes_of(&instructions), offset);
}

static bool add_baseline_frame(struct v8_codes *codes, struct v8_code_site *site, const struct v8_code *code,
                               struct v8_bytecode_frame frame, number_vector *addresses)
{
    if (site->serial != code->serial && frame.bytecode) {
        site->serial = code->serial;
        site->bytecode_offset =
            find_bytecode_offset(heap_of(codes), code, frame.bytecode, (uint32_t)(site->address - code->start));
    }
    frame.offset = site->bytecode_offset;
    uint64_t address = v8_bytecode_frame(codes->bytecodes, frame, true);
    if (address)
        vector_push(addresses, address);
    return address;
}

static bool add_maglev_frames(struct v8_codes *codes, uint64_t literals, const v8_maglev_frames *frames)
{
    struct v8_functions *functions = codes->bytecodes->functions;
    struct v8_heap *heap = functions->heap;
    for (size_t i = frames->count; i-- > 0;) {
        uint64_t shared = v8_array_item(heap, literals, frames->items[i].function);
        uint32_t function = v8_function_of(functions, shared), position;
        if (function == NONE)
            return false;
        v8_bytecode_position(heap, v8_bytecode_of(heap, shared), frames->items[i].bytecode_offset, &position);
        vector_push(&codes->frames, v8_function_frame(functions, function, position, i > 0));
    }
    return true;
}

// Appends the frames at an offset in optimized code to `codes->frames`. After a failure some of them may be there.
static bool find_optimized_frames(struct v8_codes *codes, const struct v8_code *code, uint32_t offset)
{
    struct v8_functions *functions = codes->bytecodes->functions;
    struct v8_heap *heap = functions->heap;
    const struct v8_layout *layout = heap->layout;
    uint64_t data = code->identity.data, literals = v8_array_item(heap, data, layout->deoptimization.literals);
    AUTO_FREE v8_maglev_frames at_call = {0};
    if (code->kind == V8_CODE_MAGLEV && v8_maglev_frames_at(heap, code->start + code->size, data, offset + 1, &at_call))
        return add_maglev_frames(codes, literals, &at_call);
    uint32_t outermost = v8_function_of(functions, outermost_shared(heap, data));
    AUTO_FREE byte_buffer table = {0};
    if (outermost == NONE ||
        !v8_read_byte_array(heap, v8_field(heap, code->identity.object, layout->code.positions), &table))
        return false;
    struct v8_position position = v8_position_at(layout, bytes_of(&table), offset);
    if (position.inlining != NONE)
        v8_read_byte_array(heap, v8_array_item(heap, data, layout->deoptimization.inlinings), &table);
    for (size_t depth = 0; position.inlining != NONE; depth++) {
        struct v8_inlining inlining;
        if (depth == DEEPEST_INLINING || !v8_inlining_at(bytes_of(&table), position.inlining, &inlining))
            return false;
        uint32_t function = inlining.function == NONE
                                ? outermost
                                : v8_function_of(functions, v8_array_item(heap, literals, inlining.function));
        if (function == NONE)
            return false;
        vector_push(&codes->frames, v8_function_frame(functions, function, position.offset, true));
        position = inlining.call;
    }
    vector_push(&codes->frames, v8_function_frame(functions, outermost, position.offset, false));
    return true;
}

bool v8_code_add_frames(struct v8_codes *codes, uint64_t address, struct v8_bytecode_frame frame,
                        number_vector *addresses)
{
    struct v8_code_site *site = table_entry(&codes->sites, &address);
    struct v8_code *code = &codes->codes.items[site->code];
    if (code->kind == V8_CODE_BASELINE)
        return add_baseline_frame(codes, site, code, frame, addresses);
    if (site->serial != code->serial) {
        size_t first = codes->frames.count;
        if (!find_optimized_frames(codes, code, (uint32_t)(address - code->start)) ||
            !v8_is_as_sampled(collector_of(codes), code->identity.data)) {
            codes->frames.count = first;
            return false;
        }
        site->serial = code->serial;
        site->valid_from = collector_of(codes)->settled_at;
        site->first = (uint32_t)first;
        site->count = (uint32_t)(codes->frames.count - first);
    }
    if (collector_of(codes)->process->sample_time < site->valid_from)
        return false;
    vector_append(addresses, codes->frames.items + site->first, site->count);
    return true;
}

void v8_codes_clear(struct v8_codes *codes)
{
    table_free(&codes->codes);
    table_free(&codes->sites);
    vector_free(&codes->frames);
}
