#include "pt/transfers.h"

enum { SYSTEM_CALL_SIZE = 2 };

#define NOT_FOUND SIZE_MAX

// One step's work.
struct transfer {
    struct sampler *sampler;
    struct ledger *ledger;
    struct traced_thread *thread;
    uint64_t address;
    struct place place;
    bool is_leap; // it leaves the innermost call for one further down
};

static struct call *top_of(const struct transfer *transfer)
{
    return vector_last(&transfer->thread->calls);
}

static void begin_call(const struct transfer *transfer, uint64_t return_address, uint32_t flags)
{
    struct traced_thread *thread = transfer->thread;
    if (transfer->place.traits & TRAIT_SETJMP && thread->calls.count)
        top_of(transfer)->landing = return_address;
    push_call(transfer->ledger, thread, transfer->place, return_address, flags);
}

// Another takes the innermost call's place, and will return where that would have.
static void replace_call(const struct transfer *transfer, uint32_t flags)
{
    struct call old = *top_of(transfer);
    pop_calls(transfer->ledger, transfer->thread, transfer->thread->calls.count - 1);
    begin_call(transfer, old.return_address, (old.flags & (CALL_FAR | CALL_UNASKED | CALL_ADRIFT)) | flags);
}

static void begin_episode(const struct transfer *transfer)
{
    struct traced_thread *thread = transfer->thread;
    bool is_entry = transfer->place.traits & TRAIT_ENTRY;
    end_episode(transfer->ledger, thread, is_entry);
    thread->is_complete =
        is_entry || thread->is_new || (transfer->place.traits & TRAIT_CLONE && thread->pid != thread->tid);
    thread->is_new = false;
    begin_call(transfer, 0, 0);
}

// The innermost call that has one of the flags, or whose place has one of the traits.
static size_t find_call(const struct traced_thread *thread, uint32_t flags, uint16_t traits)
{
    size_t depth = thread->calls.count;
    while (depth-- > 0 && !(thread->calls.items[depth].flags & flags) &&
           !(thread->calls.items[depth].place.traits & traits))
        continue;
    return depth;
}

static bool return_to_address(const struct transfer *transfer)
{
    const struct traced_thread *thread = transfer->thread;
    for (size_t depth = thread->calls.count - 1; depth > 0; depth--) {
        if (thread->calls.items[depth].return_address == transfer->address) {
            pop_calls(transfer->ledger, transfer->thread, depth);
            return true;
        }
    }
    return false;
}

// Finds the frame in which a longjmp or an exception lands. In a recursion the function alone would not tell.
static bool unwind(const struct transfer *transfer)
{
    struct traced_thread *thread = transfer->thread;
    struct traced_code *code = transfer->ledger->code;
    uint32_t number = location_number(transfer->sampler, transfer->address);
    struct location location = transfer->ledger->result->resolver->locations.items[number];
    struct binary *binary = location.kind == LOCATION_BINARY ? code->module_map->binaries.items[location.source] : NULL;
    struct frame_description function;
    bool has_handlers =
        binary && binary->identity.kind == BINARY_USER && binary_find_frame(binary, location.address, &function);
    size_t found = NOT_FOUND, likely = NOT_FOUND;
    for (size_t depth = thread->calls.count - 1; depth-- > 0 && found == NOT_FOUND;) {
        const struct call *call = &thread->calls.items[depth];
        bool is_same = call->place.function == transfer->place.function;
        uint64_t inner_call = call[1].return_address - 1 - transfer->address + location.address;
        if (call->landing == transfer->address ||
            (is_same && has_handlers && frame_landing_pad(binary->code, &function, inner_call) == location.address))
            found = depth;
        else if (is_same && likely == NOT_FOUND)
            likely = depth;
    }
    // Hand-written code jumps into the middle of its neighbours, too.
    const struct call *top = top_of(transfer);
    bool is_sure = transfer->is_leap || function_location(code, top->place.function).source != location.source;
    found = found == NOT_FOUND && is_sure ? likely : found;
    if (found != NOT_FOUND) {
        pop_calls(transfer->ledger, thread, found + 1);
        move_call(transfer->ledger, thread, transfer->place);
    } else if (is_sure) {
        begin_episode(transfer);
    }
    return found != NOT_FOUND || is_sure;
}

static void take_jump(const struct transfer *transfer, bool is_indirect)
{
    struct place from = top_of(transfer)->place, to = transfer->place;
    bool stays_in_function = (from.traits | to.traits) & TRAIT_COLD && !transfer->is_leap;
    if (to.traits & (TRAIT_START | TRAIT_UNBOUNDED) && !(to.traits & TRAIT_COLD) &&
        !(to.traits & TRAIT_UNBOUNDED && transfer->is_leap))
        replace_call(transfer, CALL_COUNTED);
    else if (!is_indirect || stays_in_function || !unwind(transfer))
        move_call(transfer->ledger, transfer->thread, to);
}

static void return_to_stranger(const struct transfer *transfer)
{
    struct ledger *ledger = transfer->ledger;
    uint32_t label =
        ledger->samples_locations
            ? location_number(transfer->sampler, transfer->address - !(transfer->place.traits & TRAIT_START))
            : transfer->place.function;
    discover_caller(ledger, transfer->thread, transfer->place, label);
}

static void take_return(const struct transfer *transfer)
{
    struct traced_thread *thread = transfer->thread;
    // A retpoline's return stands for a jump, or for the return of the function that jumped to it.
    bool is_retpoline = false;
    for (; top_of(transfer)->flags & CALL_INNER && top_of(transfer)->return_address != transfer->address;
         is_retpoline = true)
        pop_calls(transfer->ledger, thread, thread->calls.count - 1);
    struct call *top = top_of(transfer);
    bool is_found = top->flags & CALL_ADRIFT && top[-1].place.function == transfer->place.function;
    if (is_found || (top->return_address == transfer->address && thread->calls.count > 1)) {
        pop_calls(transfer->ledger, thread, thread->calls.count - 1);
    } else if (is_retpoline && transfer->place.traits & TRAIT_START && !(top->flags & CALL_UNASKED)) {
        take_jump(transfer, true);
    } else if (top->flags & CALL_UNASKED && thread->calls.count > 1) {
        replace_call(transfer, CALL_OVER);
    } else if (top->flags & (CALL_ADRIFT | CALL_FAR)) {
        replace_call(transfer, 0);
    } else if (thread->calls.count == 1) {
        return_to_stranger(transfer);
    } else if (!return_to_address(transfer) && !unwind(transfer)) {
        begin_episode(transfer);
    }
}

// A system call that a signal interrupted may be made again.
static bool resumes(uint64_t address, uint64_t expected)
{
    return expected && (address == expected || address == expected - SYSTEM_CALL_SIZE);
}

// Where only some threads are traced, the kernel stops tracing one and goes on in different functions of its scheduler.
static bool resume_in_kernel(const struct transfer *transfer)
{
    size_t depth = find_call(transfer->thread, CALL_FAR, TRAIT_SCHEDULER);
    if (!(transfer->place.traits & TRAIT_KERNEL) || depth == NOT_FOUND)
        return false;
    pop_calls(transfer->ledger, transfer->thread, depth + 1);
    begin_call(transfer, 0, CALL_ADRIFT);
    return true;
}

static void find_way_back(const struct transfer *transfer)
{
    if (!return_to_address(transfer) && !resume_in_kernel(transfer) && !unwind(transfer))
        begin_episode(transfer);
}

// The thread goes on after code that was not traced, or after the kernel.
static void arrive(const struct transfer *transfer, uint64_t expected)
{
    struct traced_thread *thread = transfer->thread;
    struct ledger *ledger = transfer->ledger;
    struct call *top = thread->calls.count ? top_of(transfer) : NULL;
    bool is_copy = thread->is_copy;
    thread->is_copy = false;
    if (top && resumes(transfer->address, expected) &&
        (transfer->address == expected || top->place.function == transfer->place.function)) {
        if (top->place.function != transfer->place.function)
            move_call(ledger, thread, transfer->place);
    } else if (!top || is_copy || transfer->place.traits & TRAIT_ENTRY) {
        begin_episode(transfer);
    } else if (top->flags & CALL_OVER && resumes(transfer->address, top->return_address) && thread->calls.count > 1) {
        pop_calls(ledger, thread, thread->calls.count - 1);
    } else if (top->flags & CALL_OVER && transfer->place.traits & TRAIT_START) {
        replace_call(transfer, CALL_UNASKED | CALL_COUNTED);
    } else if (transfer->place.traits & TRAIT_START) {
        begin_call(transfer, expected, CALL_UNASKED | CALL_COUNTED);
    } else if (top->place.function == transfer->place.function) {
        top->flags &= ~(uint32_t)CALL_OVER;
    } else {
        find_way_back(transfer);
    }
}

static void take_far_return(const struct transfer *transfer)
{
    struct traced_thread *thread = transfer->thread;
    size_t depth = find_call(thread, CALL_FAR, 0);
    // No kernel frame outlives a return to user code.
    for (size_t i = thread->calls.count;
         !(transfer->place.traits & TRAIT_KERNEL) && i-- > 0 && thread->calls.items[i].place.traits & TRAIT_KERNEL;)
        depth = i;
    if (depth == 0 && !(transfer->place.traits & TRAIT_ENTRY)) {
        return_to_stranger(transfer);
        return;
    }
    uint64_t expected = depth == NOT_FOUND ? 0 : thread->calls.items[depth].return_address;
    pop_calls(transfer->ledger, thread, depth);
    arrive(transfer, expected);
}

void take_transfer(struct sampler *sampler, struct traced_thread *thread, const struct step *step)
{
    bool is_leap =
        step->kind == STEP_LEAP || (thread->calls.count && vector_last(&thread->calls)->place.traits & TRAIT_UNWINDER);
    const struct transfer transfer = {sampler, sampler->ledger, thread, step->address, place_of_step(step), is_leap};
    if (step->kind == STEP_CALL)
        begin_call(&transfer, step->address, CALL_COUNTED);
    else if (step->kind == STEP_RETURN)
        take_return(&transfer);
    else if (step->kind >= STEP_JUMP && step->kind <= STEP_LEAP)
        take_jump(&transfer, step->kind != STEP_JUMP);
    else if (step->kind == STEP_FALL)
        move_call(sampler->ledger, thread, transfer.place);
    else if (step->kind == STEP_INNER_CALL)
        begin_call(&transfer, step->address, CALL_INNER);
    else if (step->kind == STEP_FAR_CALL)
        begin_call(&transfer, step->address, CALL_FAR | CALL_COUNTED);
    else if (step->kind == STEP_FAR_RETURN)
        take_far_return(&transfer);
    else
        arrive(&transfer, thread->resumes_at);
}
