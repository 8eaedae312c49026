#include "formats/perf/load/heap.h"

struct heap_step {
    uint64_t time;
    int64_t bytes;
};

typedef VECTOR(struct heap_step) step_vector;

static int compare_steps(const void *first, const void *second)
{
    return COMPARE(((const struct heap_step *)first)->time, ((const struct heap_step *)second)->time);
}

static bool is_selected(const struct heap_measures *measures, uint32_t pid, uint32_t tid, uint64_t time)
{
    const struct builder_context *context = measures->context;
    return !selects_threads(&context->options->selection) ||
           thread_is_selected(context, thread_key_at(context->module_map->tasks, pid, tid, time));
}

// Returns the highest sum of the steps within the range, and when it was first reached. The steps are sorted.
static struct heap_step find_highest(const step_vector *steps, struct number_range range)
{
    struct heap_step highest = {range.first, 0};
    uint64_t sum = 0;
    for (size_t i = 0; i < steps->count && steps->items[i].time <= range.last; i++) {
        uint64_t time = MAX(steps->items[i].time, range.first);
        sum += (uint64_t)steps->items[i].bytes;
        if ((i + 1 == steps->count || steps->items[i + 1].time > time) && (int64_t)sum > highest.bytes)
            highest = (struct heap_step){time, (int64_t)sum};
    }
    return highest;
}

static void list_heap_steps(const struct heap_measures *measures, step_vector *steps)
{
    const struct heap_log *log = measures->log;
    for_each (block, &log->blocks) {
        if (!is_selected(measures, (uint32_t)block->key.pid, block->tid, block->key.time))
            continue;
        vector_push(steps, (struct heap_step){block->key.time, (int64_t)block->bytes});
        for (size_t i = block->first_release; i < block->first_release + block->release_count; i++)
            vector_push(steps, (struct heap_step){log->releases.items[i].time, -(int64_t)log->releases.items[i].bytes});
        if (block->unreleased && block->end != UINT64_MAX)
            vector_push(steps, (struct heap_step){block->end + 1, -(int64_t)block->unreleased});
    }
    vector_sort(steps, compare_steps);
}

static void list_resident_steps(const struct heap_measures *measures, step_vector *steps)
{
    struct resident_process {
        uint64_t pid, bytes;
    };
    AUTO_FREE_TABLE TABLE(struct resident_process) processes = {0};
    for_each (state, &measures->log->states) {
        struct resident_process *process = table_entry(&processes, &(uint64_t){state->pid});
        bool is_end = state->kind == HEAP_ENTRY_END;
        uint64_t bytes = !is_end && is_selected(measures, state->pid, state->pid, state->time) ? state->bytes : 0;
        if (bytes != process->bytes)
            vector_push(steps, (struct heap_step){state->time + is_end, (int64_t)(bytes - process->bytes)});
        process->bytes = bytes;
    }
    vector_sort(steps, compare_steps);
}

// Nothing is live after the last process, and how much of that time a recording has is chance.
static uint64_t last_moment(const struct heap_log *log, uint64_t last_time)
{
    uint64_t last_end = 0;
    for_each (block, &log->blocks)
        last_end = MAX(last_end, block->end);
    return last_end ? MIN(last_end, last_time) : last_time;
}

void heap_measures_init(struct heap_measures *measures, const struct heap_log *log,
                        const struct builder_context *context, uint64_t last_time)
{
    if (!log->is_present)
        return;
    uint64_t end = MIN(context->times.last, last_moment(log, last_time));
    *measures = (struct heap_measures){log, context, .end = MAX(end, context->times.first)};
    AUTO_FREE step_vector heap = {0}, resident = {0};
    list_heap_steps(measures, &heap);
    list_resident_steps(measures, &resident);
    struct heap_step peak = find_highest(&heap, context->times);
    measures->peak_time = peak.time;
    measures->peak = (uint64_t)peak.bytes;
    measures->highest_resident = (uint64_t)find_highest(&resident, context->times).bytes;
    uint64_t sum = 0;
    for (size_t i = 0; context->options->heap_detail == HEAP_HISTORY && i < resident.count; i++)
        vector_push(&context->profile->timeline.resident,
                    (struct resident_size){resident.items[i].time, sum += (uint64_t)resident.items[i].bytes});
}

// Returns how many of the block's bytes count for HEAP_PEAK, HEAP_LEAKED or HEAP_LIVE.
static uint64_t bytes_held(const struct heap_measures *measures, const struct heap_block *block,
                           enum heap_measure measure)
{
    if (measure == HEAP_LEAKED)
        return block->unreleased;
    return heap_log_held_at(measures->log, block, measure == HEAP_PEAK ? measures->peak_time : measures->end);
}

// A measure of one moment has its samples there, since its blocks may be from before the chosen range.
static uint64_t time_of(const struct heap_measures *measures, enum heap_measure measure)
{
    return measure == HEAP_PEAK ? measures->peak_time : measure == HEAP_LIVE ? measures->end : 0;
}

void heap_measures_describe(const struct heap_measures *measures, struct event_choice *choice)
{
    if (!measures->log)
        return;
    struct input_event allocated = choice->events.items[measures->log->event];
    for (enum heap_measure measure = HEAP_ALLOCATIONS; measure < HEAP_MEASURE_COUNT; measure++) {
        struct input_event event = allocated;
        event.name = event.plain_name = heap_measure_name(measure);
        event.unit = measure == HEAP_ALLOCATIONS || measure == HEAP_HELD_BLOCKS ? "allocations" : "bytes";
        event.is_derived = true;
        event.sample_count = measure == HEAP_ALLOCATIONS ? event.sample_count : 0;
        if (measure >= HEAP_PEAK && measure <= HEAP_LIVE)
            for_each (block, &measures->log->blocks)
                event.sample_count += bytes_held(measures, block, measure) > 0;
        event.has_weight = measure <= HEAP_LIVE && allocated.sample_count;
        vector_push(&choice->events, event);
    }
}

static void note_peak(const struct heap_measures *measures)
{
    const struct builder_context *context = measures->context;
    AUTO_FREE text_buffer text = {0};
    text_format(&text, "the heap peaked at %s", as_size(measures->peak).text);
    if (measures->highest_resident >= measures->peak)
        text_format(&text, ", which explains %s of the highest RSS, %s",
                    as_percentage(measures->peak, measures->highest_resident).text,
                    as_size(measures->highest_resident).text);
    else if (measures->highest_resident)
        text_format(&text, ", which is more than the highest RSS that was seen, %s: memory counts before it is touched",
                    as_size(measures->highest_resident).text);
    profile_note(context->profile, NOTE_NOTICE, "%s", text.items);
    uint64_t leaked = 0;
    for_each (block, &measures->log->blocks)
        leaked += is_selected(measures, (uint32_t)block->key.pid, block->tid, block->key.time) ? block->unreleased : 0;
    if (leaked && !context->options->selection.by_time)
        profile_note(
            context->profile, NOTE_NOTICE,
            "%s was never freed" CLI_ONLY(". `perflame report INPUT --event leaked --by call-site` shows whose"),
            as_size(leaked).text);
}

// A measure that holds nothing is a result, provided that the chosen threads have allocated at all.
static void note_if_empty(const struct heap_measures *measures, const struct event_choice *choice)
{
    const struct builder_context *context = measures->context;
    uint64_t chosen = 0;
    for_each (block, &measures->log->blocks) {
        bool is_in_range = block->key.time >= context->times.first && block->key.time <= context->times.last;
        if ((measures->held == HEAP_LEAKED && !is_in_range) ||
            !is_selected(measures, (uint32_t)block->key.pid, block->tid, block->key.time))
            continue;
        if (bytes_held(measures, block, measures->held))
            return;
        chosen++;
    }
    if (!chosen)
        return;
    context->profile->may_be_empty = true;
    AUTO_FREE text_buffer text = {0};
    text_format(&text, "nothing %s, of %s sampled block%s", measures->held == HEAP_LEAKED ? "leaked" : "was held then",
                with_commas(chosen).text, plural(chosen));
    // Three times the mean goes unsampled once in twenty times.
    if (measures->log->mean > 1)
        text_format(&text, ". Sampling can miss up to about %s", as_size(3 * measures->log->mean).text);
    profile_note(context->profile, NOTE_NOTICE, "%s: %s", choice->input->name, text.items);
}

bool heap_measures_keep(struct heap_measures *measures, const struct event_choice *choice, struct event_use *uses)
{
    if (!measures->log)
        return false;
    size_t first = choice->events.count - (HEAP_MEASURE_COUNT - HEAP_ALLOCATIONS), numbers[HEAP_MEASURE_COUNT];
    bool is_shown = false;
    measures->uses = uses + first;
    measures->held = HEAP_LIVE;
    for (enum heap_measure measure = 0; measure < HEAP_MEASURE_COUNT; measure++) {
        numbers[measure] = measure == HEAP_ALLOCATED ? measures->log->event : first + measure - HEAP_ALLOCATIONS;
        is_shown |= uses[numbers[measure]].shown;
        measures->held = uses[numbers[measure]].shown && measure >= HEAP_PEAK ? measure : measures->held;
    }
    if (measures->held == HEAP_PEAK && measures->peak)
        note_peak(measures);
    if (uses[numbers[measures->held]].shown)
        note_if_empty(measures, choice);
    enum heap_detail detail = choice->options->heap_detail;
    if (detail == HEAP_SHOWN_ONLY || (detail == HEAP_TOTALS && !is_shown))
        return false;
    for (enum heap_measure measure = 0; measure < HEAP_MEASURE_COUNT; measure++) {
        bool is_wanted = detail == HEAP_HISTORY
                             ? measure != HEAP_HELD_BLOCKS
                             : measure <= HEAP_ALLOCATIONS || measure == measures->held || measure == HEAP_HELD_BLOCKS;
        if (is_wanted && uses[numbers[measure]].event == NONE)
            uses[numbers[measure]] = input_event_keep(choice->profile, &choice->events.items[numbers[measure]]);
    }
    return true;
}

static void add_weight(const struct heap_measures *measures, sample_weight_vector *weights, enum heap_measure measure,
                       uint64_t amount, uint64_t time)
{
    const struct event_use *use = &measures->uses[measure - HEAP_ALLOCATIONS];
    if (use->event != NONE && amount)
        vector_push(weights, (struct sample_weight){use->fixed_weight ? use->fixed_weight : amount,
                                                    (uint16_t)use->event, use->shown, .time = time});
}

// The history starts with all that is live at the start of the chosen range.
static void add_history(const struct heap_measures *measures, const struct heap_block *block,
                        sample_weight_vector *weights)
{
    uint64_t start = MAX(block->key.time, measures->context->times.first);
    add_weight(measures, weights, HEAP_OBTAINED, heap_log_held_at(measures->log, block, start), start);
    for (size_t i = block->first_release; i < block->first_release + block->release_count; i++) {
        const struct heap_release *release = &measures->log->releases.items[i];
        add_weight(measures, weights, HEAP_RELEASED, release->time > start ? release->bytes : 0, release->time);
    }
    if (block->end >= start && block->end < measures->end)
        add_weight(measures, weights, HEAP_RELEASED, block->unreleased, block->end + 1);
}

void heap_measures_weigh(const struct heap_measures *measures, const struct perf_sample *sample,
                         sample_weight_vector *weights)
{
    const struct heap_block *block =
        measures->uses && sample->event == measures->log->event ? heap_log_block_of(measures->log, sample) : NULL;
    if (!block)
        return;
    add_weight(measures, weights, HEAP_ALLOCATIONS, block->blocks, 0);
    for (enum heap_measure measure = HEAP_PEAK; measure <= HEAP_LIVE; measure++) {
        uint64_t bytes = bytes_held(measures, block, measure);
        add_weight(measures, weights, measure, bytes, time_of(measures, measure));
        if (measure == measures->held && bytes)
            add_weight(measures, weights, HEAP_HELD_BLOCKS, block->blocks, time_of(measures, measure));
    }
    add_history(measures, block, weights);
}
