#include "formats/perf/stack.h"

_Static_assert(BRANCH_RECORD_SIZE == sizeof(struct perf_branch_entry), "the walker reads perf's branch records");
_Static_assert(FIRST_CHAIN_MARKER == (uint64_t)PERF_CONTEXT_MAX, "the walker skips perf's contexts");

// Finds the kernel's frames, and sets `user_callers` to the whole user chain. Returns how many entries lie before that.
static size_t split_callchain(const struct recording *recording, const struct perf_sample *source,
                              struct stack_sample *sample)
{
    struct cursor chain = source->callchain;
    uint64_t context =
        source->mode == PERF_RECORD_MISC_USER ? (uint64_t)PERF_CONTEXT_USER : (uint64_t)PERF_CONTEXT_KERNEL;
    size_t count = 0;
    while (cursor_left(&chain)) {
        struct cursor here = chain;
        uint64_t entry = read_u64(&chain);
        if (entry == CONTEXT_USER_DEFERRED) {
            sample->user_callers = recording_deferred_chain(recording, source->tid, read_u64(&chain));
            sample->end = STACK_BROKEN_CHAIN;
            break;
        }
        if (entry >= FIRST_CHAIN_MARKER) {
            context = entry;
            continue;
        }
        if (context == (uint64_t)PERF_CONTEXT_USER) {
            sample->user_callers = here;
            break;
        }
        count++;
        if (context != (uint64_t)PERF_CONTEXT_KERNEL || source->mode != PERF_RECORD_MISC_KERNEL)
            continue;
        // The chain starts with the sampled address too, but a precise event knows it better.
        if (!sample->kernel_callers.next) {
            sample->kernel_leaf = source->ip ? source->ip : entry;
            sample->kernel_callers.next = sample->kernel_callers.end = chain.next;
        } else if (sample->kernel_callers.end == here.next) {
            sample->kernel_callers.end = chain.next;
        }
    }
    return count;
}

// A chain that the recorder unwound is complete unless it ends in a cut mark.
static void read_cut_mark(const struct perf_stack_reader *reader, struct stack_sample *sample)
{
    struct cursor last = sample->user_callers;
    cursor_skip(&last, cursor_left(&last) - sizeof(uint64_t));
    uint64_t mark = read_u64(&last);
    sample->end = STACK_COMPLETE;
    if (!is_cut_mark(mark))
        return;
    enum cut_reason reason = cut_mark_reason(mark);
    sample->user_callers.end -= sizeof mark;
    sample->end = reason == CUT_COPY_ENDED     ? STACK_COPY_ENDED
                  : reason == CUT_COPY_STOPPED ? STACK_COPY_STOPPED
                                               : STACK_BROKEN_UNWIND;
    sample->joins = reader->ignores_joins ? NULL : &reader->recording->header.joins;
    sample->join = (uint32_t)mark;
}

// Chooses among the ways in which the event may have recorded the user callers.
static void choose_callers(const struct perf_stack_reader *reader, const struct perf_sample *source,
                           struct stack_sample *sample)
{
    const struct perf_event *event = reader->event;
    if (event->max_stack == UNWOUND_MAX_STACK) {
        sample->caller_source = CALLERS_UNWOUND;
        read_cut_mark(reader, sample);
    } else if (event->sample_type & PERF_SAMPLE_BRANCH_STACK &&
               event->branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK) {
        size_t count = cursor_left(&source->branches) / BRANCH_RECORD_SIZE, depth = reader->recording->header.lbr_depth;
        bool is_full = depth ? count >= depth : count == 16 || count == 32;
        sample->caller_source = CALLERS_BRANCH_RECORDS;
        sample->user_callers = source->branches;
        sample->end = is_full ? STACK_TOO_DEEP : STACK_BROKEN_CHAIN;
    } else if ((event->sample_type & PERF_SAMPLE_CALLCHAIN &&
                !perf_event_has(event, ATTRIBUTE_EXCLUDE_CALLCHAIN_USER)) ||
               perf_event_has_off_cpu_payload(event)) {
        sample->caller_source = CALLERS_FRAME_POINTERS;
        sample->end = STACK_BROKEN_CHAIN;
    } else {
        sample->user_callers.end = sample->user_callers.next;
        sample->end = event->sample_type & PERF_SAMPLE_STACK_USER ? STACK_BROKEN_UNWIND : STACK_ABSENT;
    }
}

FLATTENED void perf_stack_read(struct perf_stack_reader *reader, const struct perf_sample *source, uint64_t moment,
                               struct stack_sample *sample)
{
    const struct perf_header *header = &reader->recording->header;
    const struct perf_event *event = &header->events.items[source->event];
    if (reader->event != event || reader->register_abi != source->register_abi)
        reader->architecture = architecture_of(header->architecture, event->user_registers,
                                               source->register_abi == PERF_SAMPLE_REGS_ABI_32);
    reader->event = event;
    reader->register_abi = source->register_abi;
    bool in_guest = source->mode > PERF_RECORD_MISC_USER, in_kernel = source->mode == PERF_RECORD_MISC_KERNEL;
    // Every member is set, since otherwise GCC first clears the whole with `rep stos`, which is slow to start.
    *sample = (struct stack_sample){
        .pid = source->pid,
        .tid = source->tid,
        .cpu = source->cpu,
        .time = source->time,
        .moment = moment,
        .kernel_leaf = in_kernel ? source->ip : 0,
        .user_leaf = 0,
        .kernel_callers = {NULL, NULL, header->swap, false},
        .user_callers = cursor_over((struct bytes){0}, header->swap),
        .kernel_is_cut = false,
        .caller_source = CALLERS_NONE,
        .joins = NULL,
        .join = 0,
        .holds_still = false,
        .other_stack = {0, {NULL, 0}},
        .beyond_copy = NULL,
        .foreign = NULL,
        // A thread without a user part is the kernel's own, or is past its exit.
        .end = event->sample_type & PERF_SAMPLE_CALLCHAIN ? STACK_COMPLETE : STACK_ABSENT,
        .placeholder = in_guest ? LOCATION_GUEST : LOCATION_UNMAPPED,
        .architecture = reader->architecture,
        .register_mask = event->user_registers,
        .registers = source->registers,
        .has_copy = !in_guest && event->sample_type & PERF_SAMPLE_STACK_USER && cursor_left(&source->registers),
        .copy_is_cut = source->stack_is_cut,
        .copy = source->stack,
    };
    if (in_guest)
        return;
    size_t length = split_callchain(reader->recording, source, sample);
    uint64_t first;
    do
        first = read_u64(&sample->user_callers);
    while (first >= FIRST_CHAIN_MARKER);
    sample->user_leaf = !in_kernel && source->ip ? source->ip : first;
    if (sample->user_leaf)
        choose_callers(reader, source, sample);
    else
        sample->user_callers.end = sample->user_callers.next;
    size_t limit = event->max_stack ? event->max_stack : DEFAULT_MAX_STACK;
    length += first != 0;
    sample->kernel_is_cut = length >= limit;
    if (sample->caller_source != CALLERS_BRANCH_RECORDS &&
        length + cursor_left(&sample->user_callers) / sizeof(uint64_t) >= limit)
        sample->end = STACK_TOO_DEEP;
}
