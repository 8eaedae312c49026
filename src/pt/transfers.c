#include "pt/transfers.h"

enum { SYSTEM_CALL_SIZE = 2 };

#define NOT_FOUND SIZE_MAX

// The step that is being applied.
struct transfer {
    struct pt_sampler *sampler;
    struct thread_stacks *stacks;
    struct traced_thread *thread;
    uint64_t address;
    struct pt_place place;
    bool is_nonlocal; // it leaves the innermost call for one further down
};

static struct open_call *top_of(const struct transfer *transfer)
{
    return vector_last(&transfer->thread->calls);
}

static void begin_call(const struct transfer *transfer, uint64_t return_address, uint32_t flags)
{
    struct traced_thread *thread = transfer->thread;
    if (transfer->place.traits & TRAIT_SETJMP && thread->calls.count)
        top_of(transfer)->landing = return_address;
    thread_stack_push(transfer->stacks, thread, transfer->place, return_address, flags);
}

// Replaces the innermost call with one that returns to the same address, as a tail call does.
static void replace_call(const struct transfer *transfer, uint32_t flags)
{
    struct open_call old = *top_of(transfer);
    thread_stack_pop_to(transfer->stacks, transfer->thread, transfer->thread->calls.count - 1);
    begin_call(transfer, old.return_address, (old.flags & (CALL_FAR | CALL_UNTRACED_CALLER | CALL_DETACHED)) | flags);
}

static void begin_trace_span(const struct transfer *transfer)
{
    struct traced_thread *thread = transfer->thread;
    bool is_entry = transfer->place.traits & TRAIT_ENTRY;
    thread_stack_end_span(transfer->stacks, thread, is_entry);
    thread->is_complete =
        is_entry || thread->is_new || (transfer->place.traits & TRAIT_CLONE && thread->pid != thread->tid);
    thread->is_new = false;
    begin_call(transfer, 0, 0);
}

// Returns the depth of the innermost call that has one of the flags or traits, or NOT_FOUND.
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
            thread_stack_pop_to(transfer->stacks, transfer->thread, depth);
            return true;
        }
    }
    return false;
}

// Finds the frame in which a longjmp or an exception lands. In a recursion the function alone would not tell.
static bool unwind(const struct transfer *transfer)
{
    struct traced_thread *thread = transfer->thread;
    struct traced_code *code = transfer->stacks->code;
    uint32_t number = sampler_location(transfer->sampler, transfer->address);
    struct location location = transfer->stacks->result->resolver->locations.items[number];
    struct binary *binary = location.kind == LOCATION_BINARY ? code->module_map->binaries.items[location.source] : NULL;
    struct frame_description function;
    bool has_handlers =
        binary && binary->identity.kind == BINARY_USER && binary_find_frame(binary, location.address, &function);
    size_t found = NOT_FOUND, likely = NOT_FOUND;
    for (size_t depth = thread->calls.count - 1; depth-- > 0 && found == NOT_FOUND;) {
        const struct open_call *call = &thread->calls.items[depth];
        bool is_same = call->place.function == transfer->place.function;
        uint64_t inner_call = call[1].return_address - 1 - transfer->address + location.address;
        if (call->landing == transfer->address ||
            (is_same && has_handlers && frame_landing_pad(binary->code, &function, inner_call) == location.address))
            found = depth;
        else if (is_same && likely == NOT_FOUND)
            likely = depth;
    }
    // Hand-written code jumps into the middle of its neighbours, too.
    const struct open_call *top = top_of(transfer);
    bool is_sure = transfer->is_nonlocal || function_location(code, top->place.function).source != location.source;
    found = found == NOT_FOUND && is_sure ? likely : found;
    if (found != NOT_FOUND) {
        thread_stack_pop_to(transfer->stacks, thread, found + 1);
        thread_stack_move(transfer->stacks, thread, transfer->place);
    } else if (is_sure) {
        begin_trace_span(transfer);
    }
    return found != NOT_FOUND || is_sure;
}

static void take_jump(const struct transfer *transfer, bool is_indirect)
{
    struct pt_place from = top_of(transfer)->place, to = transfer->place;
    bool stays_in_function = (from.traits | to.traits) & TRAIT_COLD && !transfer->is_nonlocal;
    if (to.traits & (TRAIT_START | TRAIT_UNBOUNDED) && !(to.traits & TRAIT_COLD) &&
        !(to.traits & TRAIT_UNBOUNDED && transfer->is_nonlocal))
        replace_call(transfer, CALL_COUNTED);
    else if (!is_indirect || stays_in_function || !unwind(transfer))
        thread_stack_move(transfer->stacks, transfer->thread, to);
}

static void return_to_unknown_caller(const struct transfer *transfer)
{
    struct thread_stacks *stacks = transfer->stacks;
    uint32_t frame =
        stacks->samples_locations
            ? sampler_location(transfer->sampler, transfer->address - !(transfer->place.traits & TRAIT_START))
            : transfer->place.function;
    thread_stack_add_caller(stacks, transfer->thread, transfer->place, frame);
}

static void take_return(const struct transfer *transfer)
{
    struct traced_thread *thread = transfer->thread;
    // A retpoline's return stands for a jump, or for the return of the function that jumped to it.
    bool is_retpoline = false;
    for (; top_of(transfer)->flags & CALL_INNER && top_of(transfer)->return_address != transfer->address;
         is_retpoline = true)
        thread_stack_pop_to(transfer->stacks, thread, thread->calls.count - 1);
    struct open_call *top = top_of(transfer);
    bool is_found = top->flags & CALL_DETACHED && top[-1].place.function == transfer->place.function;
    if (is_found || (top->return_address == transfer->address && thread->calls.count > 1)) {
        thread_stack_pop_to(transfer->stacks, thread, thread->calls.count - 1);
    } else if (is_retpoline && transfer->place.traits & TRAIT_START && !(top->flags & CALL_UNTRACED_CALLER)) {
        take_jump(transfer, true);
    } else if (top->flags & CALL_UNTRACED_CALLER && thread->calls.count > 1) {
        replace_call(transfer, CALL_RETURNED);
    } else if (top->flags & (CALL_DETACHED | CALL_FAR)) {
        replace_call(transfer, 0);
    } else if (thread->calls.count == 1) {
        return_to_unknown_caller(transfer);
    } else if (!return_to_address(transfer) && !unwind(transfer)) {
        begin_trace_span(transfer);
    }
}

// A system call that a signal interrupted may be made again.
static bool resumes(uint64_t address, uint64_t expected)
{
    return expected && (address == expected || address == expected - SYSTEM_CALL_SIZE);
}

// When only some threads are traced, tracing stops in one function of the scheduler and resumes in another.
static bool resume_in_kernel(const struct transfer *transfer)
{
    size_t depth = find_call(transfer->thread, CALL_FAR, TRAIT_SCHEDULER);
    if (!(transfer->place.traits & TRAIT_KERNEL) || depth == NOT_FOUND)
        return false;
    thread_stack_pop_to(transfer->stacks, transfer->thread, depth + 1);
    begin_call(transfer, 0, CALL_DETACHED);
    return true;
}

static void resynchronize(const struct transfer *transfer)
{
    if (!return_to_address(transfer) && !resume_in_kernel(transfer) && !unwind(transfer))
        begin_trace_span(transfer);
}

// Resumes the thread after untraced code or the kernel. `expected` is where it should resume, or 0.
static void arrive(const struct transfer *transfer, uint64_t expected)
{
    struct traced_thread *thread = transfer->thread;
    struct thread_stacks *stacks = transfer->stacks;
    struct open_call *top = thread->calls.count ? top_of(transfer) : NULL;
    bool is_copy = thread->is_copy;
    thread->is_copy = false;
    if (top && resumes(transfer->address, expected) &&
        (transfer->address == expected || top->place.function == transfer->place.function)) {
        if (top->place.function != transfer->place.function)
            thread_stack_move(stacks, thread, transfer->place);
    } else if (!top || is_copy || transfer->place.traits & TRAIT_ENTRY) {
        begin_trace_span(transfer);
    } else if (top->flags & CALL_RETURNED && resumes(transfer->address, top->return_address) &&
               thread->calls.count > 1) {
        thread_stack_pop_to(stacks, thread, thread->calls.count - 1);
    } else if (top->flags & CALL_RETURNED && transfer->place.traits & TRAIT_START) {
        replace_call(transfer, CALL_UNTRACED_CALLER | CALL_COUNTED);
    } else if (transfer->place.traits & TRAIT_START) {
        begin_call(transfer, expected, CALL_UNTRACED_CALLER | CALL_COUNTED);
    } else if (top->place.function == transfer->place.function) {
        top->flags &= ~(uint32_t)CALL_RETURNED;
    } else {
        resynchronize(transfer);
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
        return_to_unknown_caller(transfer);
        return;
    }
    uint64_t expected = depth == NOT_FOUND ? 0 : thread->calls.items[depth].return_address;
    thread_stack_pop_to(transfer->stacks, thread, depth);
    arrive(transfer, expected);
}

void apply_transfer(struct pt_sampler *sampler, struct traced_thread *thread, const struct pt_step *step)
{
    bool is_nonlocal = step->kind == STEP_NONLOCAL_JUMP ||
                       (thread->calls.count && vector_last(&thread->calls)->place.traits & TRAIT_UNWINDER);
    const struct transfer transfer = {sampler,       sampler->stacks,     thread,
                                      step->address, place_of_step(step), is_nonlocal};
    if (step->kind == STEP_CALL)
        begin_call(&transfer, step->address, CALL_COUNTED);
    else if (step->kind == STEP_RETURN)
        take_return(&transfer);
    else if (step->kind >= STEP_JUMP && step->kind <= STEP_NONLOCAL_JUMP)
        take_jump(&transfer, step->kind != STEP_JUMP);
    else if (step->kind == STEP_FALL)
        thread_stack_move(sampler->stacks, thread, transfer.place);
    else if (step->kind == STEP_INNER_CALL)
        begin_call(&transfer, step->address, CALL_INNER);
    else if (step->kind == STEP_FAR_CALL)
        begin_call(&transfer, step->address, CALL_FAR | CALL_COUNTED);
    else if (step->kind == STEP_FAR_RETURN)
        take_far_return(&transfer);
    else
        arrive(&transfer, thread->resumes_at);
}
