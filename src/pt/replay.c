#include "pt/replay.h"

#include "pt/transfers.h"

void replay_init(struct pt_replay *replay, struct traced_code *code, const struct x86_decoder *decoder,
                 const struct pt_request *request, struct pt_result *result)
{
    *replay = (struct pt_replay){
        .stacks = {code, request, result, .samples_locations = request->sampling.kind != SAMPLING_NONE},
        .sampler.stacks = &replay->stacks,
        .paths = allocate(code->trace->streams.count, sizeof *replay->paths),
    };
    block_cache_init(&replay->sampler.cache, code, decoder);
    result->min_duration = request->min_duration;
    result->first_time = UINT64_MAX;
}

static void take_forks(struct pt_replay *replay, uint64_t time)
{
    const struct pt_trace *trace = replay->stacks.code->trace;
    const struct tasks *tasks = &trace->recording->tasks;
    for (; pt_moment(trace, time) == time && replay->comms_seen < tasks->comms.count; replay->comms_seen++) {
        const struct comm_interval *comm = &tasks->comms.items[replay->comms_seen];
        if (comm->start > time)
            break;
        if (comm->parent != NONE)
            thread_stack_fork(&replay->stacks, comm);
    }
}

// The thread's name and mappings may have changed while it was in the kernel.
static void look_up_thread(struct pt_replay *replay, struct traced_thread *thread, uint64_t time)
{
    const struct pt_request *request = replay->stacks.request;
    uint64_t moment = pt_moment(replay->stacks.code->trace, time);
    thread_stack_choose(thread,
                        request->choose_thread(request->context, thread->pid, thread->tid, thread->cpu, moment));
    block_cache_trim(&replay->sampler.cache);
    block_cache_enter(&replay->sampler.cache, thread->pid, time, true);
    block_cache_follow_pokes(&replay->sampler.cache, time);
}

// The fast path. Nearly all steps are plain calls, tail calls and returns, and when only stacks are wanted this takes a
// run of them with its state in registers. It stops before the next sample is due.
static inline __attribute__((always_inline)) void take_plain_steps(struct pt_result *result,
                                                                   struct traced_thread *thread,
                                                                   struct path_cursor *cursor,
                                                                   enum sampling_kind sampling)
{
    const struct pt_step *step = &cursor->path->steps.items[cursor->step];
    struct open_call *calls = thread->calls.items, *top = vector_last(&thread->calls),
                     *last = calls + thread->calls.capacity - 1;
    uint64_t time = thread->time, instructions = cursor->instructions;
    uint64_t due = thread->until_sample + (sampling == SAMPLING_TIME ? time : instructions);
    for (;; step++) {
        bool is_return = step->kind == STEP_RETURN && top->return_address == step->address && top > calls;
        bool is_call = step->kind == STEP_CALL && top < last;
        bool is_tail_call = (step->kind == STEP_JUMP || step->kind == STEP_INDIRECT_JUMP) &&
                            step->traits == TRAIT_START && top > calls && top->flags <= CALL_COUNTED;
        if (!(is_return || is_call || is_tail_call || step->kind == STEP_TICK) || step->traits & TRAIT_SETJMP)
            break;
        if (sampling == SAMPLING_NONE)
            amount_add(&thread->nodes.items[top->node].amount,
                       (struct amount){step->time - time, step->instructions - instructions});
        else if ((sampling == SAMPLING_TIME ? step->time : step->instructions) >= due)
            break;
        time = step->time;
        instructions = step->instructions;
        if (is_return) {
            top--;
        } else if (step->kind != STEP_TICK) {
            uint64_t return_address = is_call ? step->address : top->return_address;
            top += is_call;
            uint32_t node = sampling == SAMPLING_NONE ? thread_stack_node(thread, top[-1].node, step->function) : NONE;
            *top = (struct open_call){.return_address = return_address, .node = node, .place = place_of_step(step)};
        }
    }
    result->traced_time += time - thread->time;
    result->instructions += instructions - cursor->instructions;
    thread->until_sample = due - (sampling == SAMPLING_TIME ? time : instructions);
    thread->unsampled += instructions - cursor->instructions;
    thread->calls.count = (size_t)(top - calls) + 1;
    thread->time = time;
    cursor->instructions = instructions;
    cursor->step = (size_t)(step - cursor->path->steps.items);
}

static void take_step(struct pt_replay *replay, struct traced_thread *thread, const struct pt_step *step)
{
    if (step->kind == STEP_PAUSE) {
        if (thread->state == THREAD_RUNNING && !step->address)
            vector_last(&thread->calls)->flags |= CALL_RETURNED;
        thread->resumes_at = step->address;
        thread->state = THREAD_PAUSED;
    } else if (step->kind == STEP_GAP) {
        thread_stack_end_span(&replay->stacks, thread, false);
        thread->is_new = false;
        thread->state = THREAD_IN_GAP;
    } else if (step->kind != STEP_TICK) {
        if (step->kind == STEP_FAR_RETURN)
            look_up_thread(replay, thread, step->time);
        thread->state = THREAD_RUNNING;
        apply_transfer(&replay->sampler, thread, step);
    }
}

static bool wants_only_stacks(const struct pt_request *request)
{
    bool is_whole =
        !request->times_calls && !request->keeps_timeline && !request->first_time && request->last_time == UINT64_MAX;
    return request->counts_traced && !request->windows && (request->sampling.kind != SAMPLING_NONE || is_whole);
}

// Replays one thread's steps, up to and including the next pause.
static void replay_thread_run(struct pt_replay *replay, struct waiting_path *waiting)
{
    struct path_cursor *cursor = &waiting->cursor;
    struct pt_result *result = replay->stacks.result;
    const struct pt_step *steps = waiting->path.steps.items, *first = &steps[cursor->step];
    take_forks(replay, first->time);
    struct traced_thread *thread = thread_stack_of(&replay->stacks, (uint32_t)first->address);
    if (first->kind == STEP_LIKELY_THREAD && !thread->has_run) {
        thread->is_new = false;
        while (steps[cursor->step++].kind != STEP_PAUSE)
            continue;
        return;
    }
    thread->pid = (uint32_t)(first->address >> 32);
    thread->cpu = replay->stacks.code->trace->streams.items[waiting->stream].key.cpu;
    thread->time = thread->has_run ? thread->time : first->time;
    thread->has_run = true;
    look_up_thread(replay, thread, first->time);
    sampler_advance(&replay->sampler, thread, cursor, first);
    enum sampling_kind sampling = replay->stacks.request->sampling.kind;
    bool is_plain = wants_only_stacks(replay->stacks.request);
    for (cursor->step++; steps[cursor->step - 1].kind != STEP_PAUSE; cursor->step++) {
        bool has_fast_path = is_plain && thread->is_chosen && thread->state == THREAD_RUNNING;
        if (has_fast_path && sampling == SAMPLING_NONE)
            take_plain_steps(result, thread, cursor, SAMPLING_NONE);
        else if (has_fast_path && sampling != SAMPLING_ALL)
            take_plain_steps(result, thread, cursor, sampling);
        sampler_advance(&replay->sampler, thread, cursor, &steps[cursor->step]);
        take_step(replay, thread, &steps[cursor->step]);
    }
    result->first_time = MIN(result->first_time, first->time);
    result->last_time = MAX(result->last_time, thread->time);
}

static uint64_t time_of_next_step(const struct waiting_path *waiting)
{
    return waiting->path.steps.items[waiting->cursor.step].time;
}

// Replays the runs that begin up to `time`, and as many more as it takes to finish the path of `stream`.
static void catch_up(struct pt_replay *replay, uint64_t time, uint32_t stream)
{
    while (replay->waiting.count) {
        uint32_t *first = replay->waiting.items;
        bool must_go_on = false;
        for_each (other, &replay->waiting) {
            must_go_on |= *other == stream;
            first =
                time_of_next_step(&replay->paths[*other]) < time_of_next_step(&replay->paths[*first]) ? other : first;
        }
        struct waiting_path *waiting = &replay->paths[*first];
        if (time_of_next_step(waiting) > time && !must_go_on)
            return;
        replay_thread_run(replay, waiting);
        if (waiting->cursor.step == waiting->path.steps.count)
            *first = replay->waiting.items[--replay->waiting.count];
    }
}

void replay_segment(struct pt_replay *replay, const struct pt_segment *segment, struct pt_path *path)
{
    catch_up(replay, segment->time, segment->stream);
    if (!path->steps.count)
        return;
    struct waiting_path *waiting = &replay->paths[segment->stream];
    struct pt_path used = waiting->path;
    *waiting = (struct waiting_path){*path, {.path = &waiting->path}, segment->stream};
    *path = used;
    vector_push(&replay->waiting, segment->stream);
}

void replay_finish(struct pt_replay *replay)
{
    catch_up(replay, UINT64_MAX, NONE);
    for (size_t i = 0; i < replay->stacks.code->trace->streams.count; i++)
        path_free(&replay->paths[i].path);
    thread_stacks_finish(&replay->stacks);
    block_cache_free(&replay->sampler.cache);
    free(replay->paths);
    vector_free(&replay->waiting);
}
