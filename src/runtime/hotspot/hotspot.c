#include "runtime/hotspot/hotspot.h"

#include "runtime/hotspot/compiled.h"
#include "runtime/hotspot/interpreted.h"
#include "runtime/hotspot/scopes.h"

#include <stdio.h>

enum { OLDEST_VERSION = 11, NEWEST_VERSION = 25 };

// The longest stubs, unrolled hashes and ciphers, have a few thousand instructions.
enum { FUEL_PER_SAMPLE = 16384 };

// The tables are filled in while libjvm is loaded, so failing this often means that they never will be.
enum { MOST_FAILED_OPENINGS = 20 };

struct hotspot {
    struct hotspot_unwinder unwinder;
    uint64_t epoch; // of the remote cache, which changes with each round of samples
    bool has_layout, is_open;
    unsigned failed_openings;
};

static bool detect(struct runtime_binary *binary)
{
    struct hotspot_binary found;
    if (!hotspot_binary_read(binary->binary->code, &found))
        return false;
    snprintf(binary->name, sizeof binary->name, found.version ? "HotSpot %u" : "HotSpot", found.version);
    binary->problem = !found.version                   ? "it does not tell its version"
                      : found.version < OLDEST_VERSION ? "its version is too old"
                      : found.version > NEWEST_VERSION ? "its version is too new"
                                                       : NULL;
    binary->layout = memcpy(allocate(1, sizeof found), &found, sizeof found);
    return true;
}

static void *attach(struct runtime_process *process)
{
    if (process->memory.descriptor < 0)
        return NULL;
    struct hotspot *hotspot = allocate(1, sizeof *hotspot);
    hotspot->unwinder.vm = (struct hotspot_vm){.process = process, .binary = process->binary->layout};
    hotspot->epoch = process->memory.cache->epoch - 1;
    return hotspot;
}

static void detach(void *instance)
{
    struct hotspot *hotspot = instance;
    code_cache_free(&hotspot->unwinder.code);
    method_cache_free(&hotspot->unwinder.methods);
    vector_free(&hotspot->unwinder.entries);
    free(hotspot);
}

static void try_to_open(struct hotspot *hotspot)
{
    struct hotspot_vm *vm = &hotspot->unwinder.vm;
    hotspot->has_layout = hotspot->has_layout || hotspot_layout_read(vm->process, &vm->layout);
    // A program may create its VM at any time after it has loaded libjvm. The call stub is made once all heaps exist.
    if (hotspot->has_layout && !vm_word(vm, vm->layout.statics.call_stub_return))
        return;
    hotspot->is_open = hotspot->has_layout && code_cache_open(&hotspot->unwinder.code, vm);
    vm->has_exact_scopes = hotspot->is_open && scopes_are_exact(vm);
    if (!hotspot->is_open && ++hotspot->failed_openings == MOST_FAILED_OPENINGS)
        vm->process->notice = "its structures are not as it describes them, so it has only native frames";
}

static void begin_round(struct hotspot *hotspot)
{
    struct hotspot_vm *vm = &hotspot->unwinder.vm;
    struct runtime_process *process = vm->process;
    hotspot->epoch = process->memory.cache->epoch;
    vm->last_round = vm->now;
    vm->now = clock_now(CLOCK_MONOTONIC);
    if (!hotspot->is_open && hotspot->failed_openings < MOST_FAILED_OPENINGS)
        try_to_open(hotspot);
    if (!hotspot->is_open)
        return;
    uint64_t heap;
    vm->has_ended = !remote_read(&process->memory, vm->layout.statics.heap, &heap, sizeof heap);
    uint32_t collections = vm_u32(vm, heap + vm->layout.heap.collections);
    if (collections != vm->collections)
        vm->collected_at = vm->now;
    vm->collections = collections;
}

static bool step(void *instance, struct unwind_state *state, struct location location, number_vector *addresses,
                 enum step_result *result)
{
    struct hotspot *hotspot = instance;
    struct hotspot_unwinder *unwinder = &hotspot->unwinder;
    if (state->is_exact)
        unwinder->fuel = FUEL_PER_SAMPLE;
    if (location.kind == LOCATION_BINARY || state->architecture != &x86_64_architecture)
        return false;
    if (hotspot->epoch != unwinder->vm.process->memory.cache->epoch)
        begin_round(hotspot);
    uint64_t address = unwind_lookup_address(state);
    if (!code_cache_contains(&unwinder->code, address))
        return false;
    code_cache_trim(&unwinder->code);
    struct blob *blob = code_cache_find(&unwinder->code, &unwinder->vm, address);
    if (!blob || !frame_register(state, X86_RSP).is_known) {
        vector_push(addresses, vm_plain_frame(&unwinder->vm, NULL));
        *result = STEP_FAILED;
        return true;
    }
    state->ran_off_copy = false;
    *result = blob->kind == BLOB_INTERPRETER ? interpreted_step(unwinder, state, blob, addresses)
                                             : compiled_step(unwinder, state, blob, addresses);
    // Native code enters Java code only through stubs.
    if (*result == STEP_TAKEN && blob->kind != BLOB_STUB &&
        !code_cache_contains(&unwinder->code, unwind_lookup_address(state)))
        *result = STEP_FAILED;
    return true;
}

const struct runtime_type hotspot_runtime = {
    .perf_map_switch = "-XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit -XX:+PreserveFramePointer",
    .patience = PATIENCE,
    .detect = detect,
    .free_layout = free,
    .attach = attach,
    .detach = detach,
    .step = step,
};
