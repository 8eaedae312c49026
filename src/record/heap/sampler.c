#include "record/heap/sampler.h"

#include "base/clock.h"
#include "base/system.h"
#include "record/heap/launch.h"
#include "record/program_search.h"
#include "record/repeater.h"

// No event of the kernel's gets this far.
#define EVENT_ID (UINT64_C(1) << 62)

// The state of one heap_sampler_poll().
struct round {
    struct heap_sampler *sampler;
    const struct backend_type *type;
    struct backend *backend;
    struct record_pipeline *pipeline;
};

static bool check_command(char *const *command, struct error *error)
{
    bool is_repeated = command[1] && equal_strings(command[1], REPEATER_NAME) && command[2] && command[3];
    const char *name = command[is_repeated ? 3 : 0];
    AUTO_FREE char *path = program_find(name);
    switch (path ? program_kind_of(path) : PROGRAM_ORDINARY) {
    case PROGRAM_GO:
        return fail(error, "%s is a Go program, which does not allocate with malloc. " GO_HEAP_ADVICE, name);
    case PROGRAM_STATIC:
        return fail(error, "%s is linked statically, so it cannot load the heap sampler. Link it dynamically", name);
    case PROGRAM_32_BIT:
        return fail(error, "%s is a 32-bit program, and --heap samples only 64-bit ones", name);
    default:
        return true;
    }
}

static bool check_options(const struct record_options *options, struct error *error)
{
    const struct target_options *target = &options->target;
    if (target->pids.count || target->whole_machine || target->cgroup)
        return fail(error, "--heap loads its sampler as a program starts, so it does not go with -p, -t, -a or "
                           "--cgroup. Start the program under perflame");
    if (options->every || options->on_period)
        return fail(error,
                    "--heap does not go with --every, --db or top: a period would lack the blocks of earlier ones");
    return check_command(target->command, error);
}

bool heap_sampler_open(struct heap_sampler *sampler, const struct record_options *options, struct error *error)
{
    if (!options->heap)
        return true;
    sampler->options = options;
    sampler->processes.mean = options->heap;
    sampler->event = (struct written_event){heap_attribute(options->heap), .name = heap_measure_name(HEAP_ALLOCATED)};
    vector_push(&sampler->event.ids, EVENT_ID);
    return check_options(options, error) && channel_open(&sampler->channel, options->heap, error) &&
           launch_add_environment(&sampler->environment, sampler->channel.id, error);
}

void heap_sampler_start(struct heap_sampler *sampler, struct record_pipeline *pipeline)
{
    if (!sampler->options)
        return;
    heap_log_begin(&pipeline->writer.pending, EVENT_ID);
    channel_listen(&sampler->channel);
}

static bool is_first_mention(struct heap_sampler *sampler, const char *name)
{
    size_t told = string_count(&sampler->told);
    return intern_string(&sampler->told, name) >= told;
}

static void examine_program(struct heap_sampler *sampler, uint32_t pid)
{
    AUTO_FREE char *link = format_string("/proc/%u/exe", pid), *path = realpath(link, NULL);
    enum program_kind kind = path && is_first_mention(sampler, path) ? program_kind_of(link) : PROGRAM_ORDINARY;
    if (kind == PROGRAM_OWN_MALLOC)
        sampler->options->logger.warning("%s has its own malloc, so its heap shows only where that maps more memory",
                                         base_name(path));
    else if (kind == PROGRAM_GO)
        sampler->options->logger.warning("%s is a Go program, so only the blocks of its C code show. " GO_HEAP_ADVICE,
                                         base_name(path));
}

static void add_sample(const struct round *round, const struct received_message *received, struct live_block block)
{
    struct record_pipeline *pipeline = round->pipeline;
    struct channel *channel = &round->sampler->channel;
    const struct heap_message *message = &received->message;
    const struct architecture *architecture = pipeline->architecture;
    uint64_t registers[HEAP_REGISTERS];
    size_t count = 0;
    for (uint64_t mask = architecture->usual_register_mask; mask; mask &= mask - 1)
        registers[count++] = message->registers[architecture->registers[__builtin_ctzll(mask)]];
    struct bytes stack = {(const uint8_t *)channel->shared->slots[received->slot].stack,
                          MIN(message->stack_words, HEAP_STACK_WORDS) * sizeof(uint64_t)};
    struct stack_sample sample = {
        .pid = message->pid,
        .tid = message->tid,
        .time = block.sample,
        .user_leaf = message->registers[architecture->program_counter],
        .registers = cursor_over((struct bytes){(const uint8_t *)registers, count * sizeof *registers}, false),
        .copy = cursor_over(stack, false),
        .copy_is_cut = !stack.size,
        .holds_still = is_held(received),
    };
    struct allocation allocation = {block.weight, block.size, message->thread_pointer, message->library_start,
                                    message->library_end};
    round->sampler->sample_count++;
    bool has_interpreter = pipeline_add_allocation(pipeline, sample, allocation);
    // An interpreter's frames lie on the heap, and without the kernel's reports the mappings are read at each sample.
    channel_set_holding(channel, message->pid, has_interpreter || round->type->describe);
}

static void take_message(const struct round *round, struct received_message *received)
{
    struct heap_sampler *sampler = round->sampler;
    struct heap_message *message = &received->message;
    if (round->type->describe && message->event.is_sample) {
        message->event.time = is_held(received) ? clock_now(CLOCK_MONOTONIC) : message->event.time;
        round->type->describe(round->backend, round->pipeline, message->pid, message->tid, message->event.time);
    } else if (!round->type->describe && table_find(&round->pipeline->recording.tasks.tasks, &message->pid) == NONE) {
        sampler->has_met_strangers = true;
        return;
    }
    if (message->event.kind == MESSAGE_STARTED)
        examine_program(sampler, message->pid);
    message->event.is_sample &=
        message->event.time >= round->backend->target->delay_end || !sampler->options->target.delay;
    struct live_block block = heap_processes_apply(&sampler->processes, message->pid, &message->event);
    if (block.sample)
        add_sample(round, received, block);
}

static void take_changes(const struct round *round, size_t *next, uint64_t until)
{
    struct heap_sampler *sampler = round->sampler;
    for (; *next < sampler->changes.count && sampler->changes.items[*next].time <= until; ++*next) {
        const struct task_change *change = &sampler->changes.items[*next];
        heap_processes_change(&sampler->processes, change,
                              string_at(&round->pipeline->recording.tasks.strings, change->text));
    }
}

static void tell_of_gaps(struct heap_sampler *sampler)
{
    const struct string_table *unheard = &sampler->processes.unheard;
    for (uint32_t i = 1; i < string_count(unheard); i++)
        sampler->options->logger.warning(
            "the heap of %s is not in the recording. It is static, 32-bit or set-ID, ran as another user, or was "
            "started without LD_PRELOAD and " HEAP_VARIABLE,
            string_at(unheard, i));
    if (!sampler->sample_count && string_count(unheard) <= 1 && sampler->options->heap > 1)
        sampler->options->logger.warning("too little was allocated for a sample. Try --heap=4K, or --heap=1");
    if (sampler->has_met_strangers)
        sampler->options->logger.warning("the heaps of processes in another PID namespace are not in the recording. "
                                         "Run perflame in that namespace");
}

static void count_losses(struct heap_sampler *sampler, struct record_pipeline *pipeline, uint64_t time)
{
    uint64_t lost = atomic_exchange(&sampler->channel.shared->lost, 0);
    if (lost)
        vector_push(&sampler->processes.log, (struct heap_entry){HEAP_ENTRY_LOSS, .time = time, .bytes = lost});
    pipeline->recording.lost_samples += lost;
}

void heap_sampler_poll(struct heap_sampler *sampler, const struct backend_type *type, struct backend *backend,
                       struct record_pipeline *pipeline, bool is_last)
{
    if (!sampler->options)
        return;
    struct round round = {sampler, type, backend, pipeline};
    uint64_t until = type->describe || is_last ? clock_now(CLOCK_MONOTONIC) : backend->described_until;
    sampler->changes.count = 0;
    if (!type->describe && pipeline->changes.count)
        vector_append(&sampler->changes, pipeline->changes.items, pipeline->changes.count);
    size_t next_change = 0;
    channel_receive(&sampler->channel, until, &sampler->messages);
    for_each (received, &sampler->messages) {
        take_changes(&round, &next_change, received->message.event.time);
        take_message(&round, received);
        channel_release(&sampler->channel, received);
    }
    channel_end_round(&sampler->channel);
    take_changes(&round, &next_change, UINT64_MAX);
    sampler->processes.next_look = is_last ? 0 : sampler->processes.next_look;
    heap_processes_look(&sampler->processes);
    heap_processes_retire(&sampler->processes, is_last ? UINT64_MAX : until);
    count_losses(sampler, pipeline, until);
    heap_log_write(&pipeline->writer.pending, EVENT_ID, &sampler->processes.log);
    sampler->processes.log.count = 0;
    if (is_last)
        tell_of_gaps(sampler);
}

void heap_sampler_stop(struct heap_sampler *sampler)
{
    channel_close(&sampler->channel);
}

void heap_sampler_close(struct heap_sampler *sampler)
{
    heap_sampler_stop(sampler);
    for_each (setting, &sampler->environment)
        free((char *)*setting);
    vector_free(&sampler->environment);
    vector_free(&sampler->event.ids);
    vector_free(&sampler->messages);
    vector_free(&sampler->changes);
    heap_processes_free(&sampler->processes);
    string_table_free(&sampler->told);
}
