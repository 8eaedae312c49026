#include "runtime/v8/v8.h"

#include "base/clock.h"
#include "object/x86_encoding.h"
#include "runtime/v8/threads.h"

// How far below the frame pointer a frame keeps these. In a frame that is not JavaScript's, the context's place has an
// even number that gives the frame's type.
enum slot { SLOT_CONTEXT = 8, SLOT_CLOSURE = 16, SLOT_BYTECODE = 32, SLOT_BYTECODE_OFFSET = 40 };

// The registers in which calls pass the closure, and the interpreter keeps its place.
#define CLOSURE_REGISTER X86_RDI
#define BYTECODE_OFFSET_REGISTER X86_R9
#define BYTECODE_REGISTER X86_R12

// How far before an address its code may start: anywhere, in a prologue, and in an epilogue.
enum { LONGEST_CODE = 1 << 20, LONGEST_PROLOGUE = 128, EPILOGUE_REACH = 1 << 15 };

// Long reads get this many bytes at first, and then one for each so many nanoseconds.
enum { MOST_CREDIT = 160 << 20, NANOSECONDS_PER_BYTE = 8 };

struct instance {
    struct runtime_process *process;
    struct v8_builtins *builtins;
    struct v8_heap heap;
    struct v8_threads threads;
    struct v8_thread *thread; // of the present sample
    v8_copied_pages copies;
    uint64_t round, round_time;
};

static void *attach(struct runtime_process *process)
{
    if (process->memory.descriptor < 0)
        return NULL;
    struct v8_layout *layout = process->binary->layout;
    struct instance *instance = allocate(1, sizeof *instance);
    *instance = (struct instance){
        .process = process,
        .builtins = &layout->builtins,
        .heap = {layout, &process->memory, MOST_CREDIT},
        .threads = {.heap = &instance->heap, .process = process},
    };
    return instance;
}

static void detach(void *opaque)
{
    struct instance *instance = opaque;
    v8_threads_free(&instance->threads);
    table_free(&instance->copies);
    free(instance);
}

static void begin_round(struct instance *instance)
{
    uint64_t now = clock_now(CLOCK_MONOTONIC);
    instance->heap.credit =
        MIN(instance->heap.credit + (now - instance->round_time) / NANOSECONDS_PER_BYTE, MOST_CREDIT);
    instance->round = v8_round(&instance->heap);
    instance->round_time = now;
    v8_threads_begin_round(&instance->threads, now);
    if (instance->copies.count > V8_MOST_ENTRIES)
        table_free(&instance->copies);
}

static uint64_t register_value(const struct unwind_state *state, enum x86_register number)
{
    uint64_t value = 0;
    unwind_register(state, x86_dwarf_number(number), &value);
    return value;
}

// Returns 0 if the frame does not have the slot yet.
static uint64_t slot_value(struct unwind_state *state, enum slot slot)
{
    enum { LARGEST_FRAME = 1 << 20 };
    uint64_t address = register_value(state, X86_RBP) - slot, value;
    bool is_there = address - state->registers[state->architecture->stack_pointer] <= LARGEST_FRAME;
    return is_there && unwind_load(state, address, V8_WORD, &value) ? value : 0;
}

// V8 counts from the tagged pointer to the bytecode.
static uint32_t bytecode_offset(const struct instance *instance, uint64_t raw)
{
    uint64_t offset = raw + 1 - instance->heap.layout->bytecode.instructions;
    return (uint32_t)MIN(offset, NONE);
}

// Reads the frame at the frame pointer as an unoptimized one. The result has zeros if it is not JavaScript's.
static struct v8_bytecode_frame read_frame(const struct instance *instance, struct unwind_state *state)
{
    if (!v8_is_object(slot_value(state, SLOT_CONTEXT)))
        return (struct v8_bytecode_frame){.offset = NONE};
    uint64_t offset = slot_value(state, SLOT_BYTECODE_OFFSET);
    return (struct v8_bytecode_frame){slot_value(state, SLOT_CLOSURE), slot_value(state, SLOT_BYTECODE),
                                      offset & 1 ? NONE : bytecode_offset(instance, offset >> 32)};
}

static enum step_result step_out(struct unwind_state *state, struct v8_shape shape)
{
    if (shape.kind == V8_SHAPE_FRAMED || shape.kind == V8_SHAPE_LOST)
        return unwind_step(state, &frame_pointer_rule);
    const struct architecture *architecture = state->architecture;
    uint64_t return_address = 0, *stack_pointer = &state->registers[architecture->stack_pointer];
    if (shape.kind == V8_SHAPE_MOVING) {
        bool has_moved = shape.place && register_value(state, X86_R12);
        shape = (struct v8_shape){V8_SHAPE_ON_STACK,
                                  has_moved ? 0 : (uint32_t)(register_value(state, X86_R8) - *stack_pointer)};
    }
    if (shape.kind == V8_SHAPE_ON_STACK) {
        if (!unwind_load(state, *stack_pointer + shape.place, V8_WORD, &return_address))
            return STEP_OFF_COPY;
        *stack_pointer += shape.place + V8_WORD;
    } else if (state->is_exact) {
        return_address = register_value(state, shape.place);
    }
    state->known &= UINT64_C(1) << architecture->stack_pointer | UINT64_C(1) << architecture->frame_pointer;
    state->is_exact = false;
    unwind_set_register(state, architecture->program_counter, return_address);
    return return_address ? STEP_TAKEN : STEP_FAILED;
}

// Appends `address`, or an unnamed frame if that is 0.
static void add_or_unnamed(const struct instance *instance, uint64_t address, number_vector *addresses)
{
    vector_push(addresses, address ? address : runtime_frame(instance->process, (struct runtime_name){0}));
}

// Adds the function whose frame a builtin has borrowed, when there is no return address to tell which code that is.
// A frame that has a type is no function's: CEntry keeps its own while it looks for the handler of an exception.
static void add_lender(struct instance *instance, struct unwind_state *state, number_vector *addresses)
{
    uint64_t context = slot_value(state, SLOT_CONTEXT);
    if (context && !v8_is_object(context))
        return;
    add_or_unnamed(instance, v8_bytecode_frame(&instance->thread->bytecodes, read_frame(instance, state), false),
                   addresses);
}

// Adds nothing if the frame is a stub's, or is still being built. Its time then counts as the caller's.
static void add_interpreted(struct instance *instance, struct unwind_state *state, enum v8_role role,
                            number_vector *addresses)
{
    struct v8_bytecode_frame frame = read_frame(instance, state);
    if (!frame.bytecode)
        return;
    // A handler stores its offset only before it calls.
    if (role == V8_ROLE_HANDLER && state->is_exact && register_value(state, BYTECODE_REGISTER) == frame.bytecode)
        frame.offset = bytecode_offset(instance, register_value(state, BYTECODE_OFFSET_REGISTER));
    add_or_unnamed(instance, v8_bytecode_frame(&instance->thread->bytecodes, frame, true), addresses);
}

// Returns the address in the ELF file of an address in any mapping or copy of the builtins, or 0.
static uint64_t builtin_address(struct instance *instance, uint64_t address)
{
    uint64_t in_file = address - instance->process->bias;
    if (in_file >= instance->builtins->start && in_file < instance->builtins->end)
        return in_file;
    return v8_builtins_original(instance->builtins, &instance->copies, &instance->process->memory, address);
}

// Without symbols, plumbing is known by its frame, and a handler by the address to which it returns.
static enum step_result step_unknown_builtin(struct instance *instance, struct unwind_state *state, struct v8_site site,
                                             uint64_t own, number_vector *addresses)
{
    struct v8_bytecode_frame frame = {0};
    if (site.shape.kind == V8_SHAPE_FRAMED)
        frame = read_frame(instance, state);
    uint64_t function = v8_bytecode_frame(&instance->thread->bytecodes, frame, false);
    enum step_result result = step_out(state, site.shape);
    uint64_t caller = state->registers[state->architecture->program_counter];
    if (frame.closure || result != STEP_TAKEN ||
        !v8_builtins_is_dispatch(instance->builtins, builtin_address(instance, caller)))
        vector_push(addresses, function ? function : own);
    return result;
}

static enum step_result step_builtin(struct instance *instance, struct unwind_state *state, struct v8_site site,
                                     number_vector *addresses)
{
    // The address is that of the first mapping, since a copy has no symbols.
    uint64_t own = instance->process->bias + site.address - !state->is_exact;
    if (site.role == V8_ROLE_UNKNOWN && site.shape.kind != V8_SHAPE_LOST)
        return step_unknown_builtin(instance, state, site, own, addresses);
    bool is_plumbing = site.role == V8_ROLE_PLUMBING || site.role == V8_ROLE_HANDLER;
    if (!is_plumbing)
        vector_push(addresses, own);
    if (site.shape.kind == V8_SHAPE_LOST)
        add_lender(instance, state, addresses);
    else if (is_plumbing && site.shape.kind == V8_SHAPE_FRAMED)
        add_interpreted(instance, state, site.role, addresses);
    return step_out(state, site.shape);
}

// WebAssembly has no header to find, but its frames have types.
static uint64_t choose_reach(struct unwind_state *state, struct v8_shape shape)
{
    uint64_t context = slot_value(state, SLOT_CONTEXT);
    if (shape.kind != V8_SHAPE_FRAMED || !context)
        return EPILOGUE_REACH;
    if (v8_is_object(context))
        return LONGEST_CODE;
    return state->is_exact ? LONGEST_PROLOGUE : 0; // The frame may be the caller's.
}

// A process's last samples are unwound when its code has gone. Then only a shape that was seen before can serve.
static bool find_leaf_shape(struct instance *instance, uint64_t address, struct v8_shape *shape)
{
    if (v8_shape_in_generated_code(&instance->process->memory, address, shape)) {
        table_entry(&instance->thread->shapes, &address)->shape = *shape;
        return true;
    }
    uint32_t entry = table_find(&instance->thread->shapes, &address);
    if (entry != NONE)
        *shape = instance->thread->shapes.items[entry].shape;
    return entry != NONE;
}

// Code that is not proven to be JavaScript's keeps its address, which a perf map may name.
static enum step_result step_generated(struct instance *instance, struct unwind_state *state, number_vector *addresses)
{
    uint64_t address = unwind_lookup_address(state);
    struct v8_shape shape = {V8_SHAPE_FRAMED, 0};
    if (state->is_exact && !find_leaf_shape(instance, address, &shape))
        return STEP_FAILED;
    struct v8_bytecode_frame frame = read_frame(instance, state);
    uint64_t reach = choose_reach(state, shape);
    const struct v8_code *code = reach ? v8_code_at(&instance->thread->codes, address, reach) : NULL;
    // Baseline code's prologue counts as its caller's time, as the interpreter's does.
    if (code && code->kind == V8_CODE_BASELINE && address < code->framed_from && (state->is_exact || !frame.bytecode))
        return step_out(state, state->is_exact ? (struct v8_shape){V8_SHAPE_ON_STACK, 0} : shape);
    if (shape.kind != V8_SHAPE_FRAMED)
        frame = (struct v8_bytecode_frame){.offset = NONE};
    if (!frame.closure && state->is_exact)
        frame.closure = register_value(state, CLOSURE_REGISTER);
    if (!code || code->kind == V8_CODE_OTHER ||
        !v8_code_add_frames(&instance->thread->codes, address, frame, addresses)) {
        // With --interpreted-frames-native-stack, each function has a copy of the interpreter's entry.
        uint64_t function = v8_bytecode_frame(&instance->thread->bytecodes, frame, false);
        vector_push(addresses, function ? function : address);
    }
    if (shape.kind == V8_SHAPE_LOST)
        add_lender(instance, state, addresses);
    return step_out(state, shape);
}

// While V8 moves a function to another tier, the frame above it may have no return address.
static bool step_without_code(struct instance *instance, struct unwind_state *state, number_vector *addresses,
                              enum step_result *result)
{
    uint64_t function =
        state->is_exact ? 0 : v8_bytecode_frame(&instance->thread->bytecodes, read_frame(instance, state), false);
    if (function) {
        vector_push(addresses, function);
        *result = unwind_step(state, &frame_pointer_rule);
    }
    return function;
}

static bool step(void *opaque, struct unwind_state *state, struct location location, number_vector *addresses,
                 enum step_result *result)
{
    struct instance *instance = opaque;
    bool is_in_binary = location.kind == LOCATION_BINARY && location.source == instance->process->binary->number;
    if (!is_in_binary && location.kind != LOCATION_JIT && location.kind != LOCATION_UNMAPPED)
        return false;
    if (instance->round != v8_round(&instance->heap))
        begin_round(instance);
    instance->thread = v8_sampled_thread(&instance->threads);
    if (location.kind == LOCATION_UNMAPPED)
        return step_without_code(instance, state, addresses, result);
    uint64_t address = unwind_lookup_address(state);
    uint64_t in_file = is_in_binary ? location.address : builtin_address(instance, address);
    struct v8_site site = v8_builtins_site(instance->builtins, in_file + !state->is_exact);
    if (in_file && site.role == V8_ROLE_NONE)
        return false;
    *result = in_file ? step_builtin(instance, state, site, addresses) : step_generated(instance, state, addresses);
    if (*result != STEP_TAKEN && !addresses->count) // The last frame cannot be hidden.
        vector_push(addresses, address);
    return true;
}

static bool detect(struct runtime_binary *binary)
{
    bool is_v8 = v8_layout_detect(binary);
    if (is_v8 && !binary->problem)
        v8_collector_find_layout(binary->binary->code, binary->layout);
    return is_v8;
}

const struct runtime_type v8_runtime = {
    .perf_map_switch = "node --perf-basic-prof",
    // A young closure's memory is reused after two scavenges, which a busy program makes within about this time.
    .patience = 4 * NANOSECONDS_PER_MILLISECOND,
    .detect = detect,
    .free_layout = v8_layout_free,
    .attach = attach,
    .detach = detach,
    .step = step,
};
