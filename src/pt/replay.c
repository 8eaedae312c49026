#include "pt/replay.h"

#include "pt/transfers.h"

void replay_init(struct replay *replay, struct traced_code *code, const struct disassembler *disassembler,
                 const struct trace_request *request, struct trace_result *result)
{
    *replay = (struct replay){
        .ledger = {code, request, result, .samples_locations = request->sampling.kind != SAMPLING_NONE},
        .sampler.ledger = &replay->ledger,
        .paths = allocate(code->trace->streams.count, sizeof *replay->paths),
    };
    block_cache_init(&replay->sampler.cache, code, disassembler);
    result->min_duration = request->min_duration;
    result->first_time = UINT64_MAX;
}

// A new process starts within its parent's calls.
static void take_fork(struct ledger *ledger, const struct comm_interval *comm)
{
    struct traced_thread *child = ledger_thread(ledger, comm->tid);
    const struct traced_thread *parent = ledger_thread(ledger, comm->parent);
    end_episode(ledger, child, true);
    child->has_run = child->is_chosen = false;
    child->time = comm->start;
    child->is_new = comm->pid != comm->tid && parent->has_run && !ledger->code->trace->is_snapshot;
    if (comm->pid != comm->tid || parent == child)
        return;
    for_each (call, &parent->calls)
        push_call(ledger, child, call->place, call->return_address, call->flags);
    child->is_copy = true;
    child->is_complete = parent->is_complete;
    child->resumes_at = parent->resumes_at;
}

static void take_forks(struct replay *replay, uint64_t time)
{
    const struct pt_trace *trace = replay->ledger.code->trace;
    const struct tasks *tasks = &trace->recording->tasks;
    for (; pt_moment(trace, time) == time && replay->comms_seen < tasks->comms.count; replay->comms_seen++) {
        const struct comm_interval *comm = &tasks->comms.items[replay->comms_seen];
        if (comm->start > time)
            break;
        if (comm->parent != NONE)
            take_fork(&replay->ledger, comm);
    }
}

// Its name and its mappings may have changed in the kernel.
static void look_up_thread(struct replay *replay, struct traced_thread *thread, uint64_t time)
{
    const struct trace_request *request = replay->ledger.request;
    uint64_t moment = pt_moment(replay->ledger.code->trace, time);
    choose_number(thread, request->choose_thread(request->context, thread->pid, thread->tid, thread->cpu, moment));
    block_cache_trim(&replay->sampler.cache);
    block_cache_enter(&replay->sampler.cache, thread->pid, time, true);
    block_cache_follow_pokes(&replay->sampler.cache, time);
}

// Nearly all steps are plain calls, tail calls and returns. When nothing but their stacks is wanted, this takes a run
// of them. It stops short of the next sample.
static inline __attribute__((always_inline)) void take_plain_steps(struct trace_result *result,
                                                                   struct traced_thread *thread,
                                                                   struct path_cursor *cursor,
                                                                   enum sampling_kind sampling)
{
    const struct step *step = &cursor->path->steps.items[cursor->step];
    struct call *calls = thread->calls.items, *top = vector_last(&thread->calls),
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
            uint32_t node = sampling == SAMPLING_NONE ? node_above(thread, top[-1].node, step->function) : NONE;
            *top = (struct call){.return_address = return_address, .node = node, .place = place_of_step(step)};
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

static void take_step(struct replay *replay, struct traced_thread *thread, const struct step *step)
{
    if (step->kind == STEP_PAUSE) {
        if (thread->state == THREAD_RUNNING && !step->address)
            vector_last(&thread->calls)->flags |= CALL_OVER;
        thread->resumes_at = step->address;
        thread->state = THREAD_PAUSED;
    } else if (step->kind == STEP_GAP) {
        end_episode(&replay->ledger, thread, false);
        thread->is_new = false;
        thread->state = THREAD_IN_GAP;
    } else if (step->kind != STEP_TICK) {
        if (step->kind == STEP_FAR_RETURN)
            look_up_thread(replay, thread, step->time);
        thread->state = THREAD_RUNNING;
        take_transfer(&replay->sampler, thread, step);
    }
}

static bool wants_only_stacks(const struct trace_request *request)
{
    bool is_whole =
        !request->times_calls && !request->keeps_timeline && !request->first_time && request->last_time == UINT64_MAX;
    return request->counts_traced && (request->sampling.kind != SAMPLING_NONE || is_whole);
}

// Takes one thread's steps, which end with a pause.
static void take_stretch(struct replay *replay, struct waiting_path *waiting)
{
    struct path_cursor *cursor = &waiting->cursor;
    struct trace_result *result = replay->ledger.result;
    const struct step *steps = waiting->path.steps.items, *first = &steps[cursor->step];
    take_forks(replay, first->time);
    struct traced_thread *thread = ledger_thread(&replay->ledger, (uint32_t)first->address);
    if (first->kind == STEP_LIKELY_THREAD && !thread->has_run) {
        thread->is_new = false;
        while (steps[cursor->step++].kind != STEP_PAUSE)
            continue;
        return;
    }
    thread->pid = (uint32_t)(first->address >> 32);
    thread->cpu = replay->ledger.code->trace->streams.items[waiting->stream].key.cpu;
    thread->time = thread->has_run ? thread->time : first->time;
    thread->has_run = true;
    look_up_thread(replay, thread, first->time);
    pass_time(&replay->sampler, thread, cursor, first);
    enum sampling_kind sampling = replay->ledger.request->sampling.kind;
    bool is_plain = wants_only_stacks(replay->ledger.request);
    for (cursor->step++; steps[cursor->step - 1].kind != STEP_PAUSE; cursor->step++) {
        bool may_hurry = is_plain && thread->is_chosen && thread->state == THREAD_RUNNING;
        if (may_hurry && sampling == SAMPLING_NONE)
            take_plain_steps(result, thread, cursor, SAMPLING_NONE);
        else if (may_hurry && sampling != SAMPLING_ALL)
            take_plain_steps(result, thread, cursor, sampling);
        pass_time(&replay->sampler, thread, cursor, &steps[cursor->step]);
        take_step(replay, thread, &steps[cursor->step]);
    }
    result->first_time = MIN(result->first_time, first->time);
    result->last_time = MAX(result->last_time, thread->time);
}

static uint64_t time_of_next_step(const struct waiting_path *waiting)
{
    return waiting->path.steps.items[waiting->cursor.step].time;
}

// Takes the stretches that begin up to `time`, and as many more as it takes to finish the path of `stream`.
static void catch_up(struct replay *replay, uint64_t time, uint32_t stream)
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
        take_stretch(replay, waiting);
        if (waiting->cursor.step == waiting->path.steps.count)
            *first = replay->waiting.items[--replay->waiting.count];
    }
}

void replay_segment(struct replay *replay, const struct segment *segment, struct path *path)
{
    catch_up(replay, segment->time, segment->stream);
    if (!path->steps.count)
        return;
    struct waiting_path *waiting = &replay->paths[segment->stream];
    struct path used = waiting->path;
    *waiting = (struct waiting_path){*path, {.path = &waiting->path}, segment->stream};
    *path = used;
    vector_push(&replay->waiting, segment->stream);
}

void replay_finish(struct replay *replay)
{
    catch_up(replay, UINT64_MAX, NONE);
    for (size_t i = 0; i < replay->ledger.code->trace->streams.count; i++)
        path_free(&replay->paths[i].path);
    close_ledger(&replay->ledger);
    block_cache_free(&replay->sampler.cache);
    free(replay->paths);
    vector_free(&replay->waiting);
}
