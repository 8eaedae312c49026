#include "record/heap/sampler.h"

#include "base/clock.h"
#include "base/system.h"
#include "record/heap/launch.h"
#include "record/program_search.h"
#include "record/repeater.h"

// No event of the kernel's gets this far.
#define EVENT_ID (UINT64_C(1) << 62)

#define MAPPINGS_ONLY                                                                                                  \
    "Those blocks and their frees are not seen. What shows is the memory that the allocator maps, under the calls "    \
    "that made it grow. To see blocks, build it with the C library's malloc or a shared one"

// The state of one heap_sampler_poll().
struct round {
    struct heap_sampler *sampler;
    const struct backend_type *type;
    struct backend *backend;
    struct record_pipeline *pipeline;
    size_t next_change;
};

static bool open_probes(struct heap_sampler *sampler, const char *reason, const char *remedy, struct error *error)
{
    const struct record_options *options = sampler->options;
    if (options->traced.count)
        return fail(error, "%s, so --heap takes uprobes of its own, which do not go with --trace", reason);
    struct error cause;
    sampler->probes = heap_probes_open(options->heap, &options->logger, &cause);
    return sampler->probes || fail(error, "%s, so --heap takes uprobes, but %s. Or %s", reason, cause.message, remedy);
}

static bool prepare_command(struct heap_sampler *sampler, char *const *command, struct error *error)
{
    bool is_repeated = command[1] && equal_strings(command[1], REPEATER_NAME) && command[2] && command[3];
    const char *name = command[is_repeated ? 3 : 0];
    AUTO_FREE char *path = program_find(name), *reason = format_string("%s is linked statically", name);
    switch (path ? program_kind_of(path) : PROGRAM_ORDINARY) {
    case PROGRAM_GO:
        return fail(error, "%s is a Go program, which does not allocate with malloc. " GO_HEAP_ADVICE, name);
    case PROGRAM_32_BIT:
        return fail(error, "%s is a 32-bit program, and --heap samples only 64-bit ones", name);
    case PROGRAM_STATIC:
        if (is_repeated)
            return fail(error, "%s, so --heap sees only one run of it. Leave -r out", reason);
        sampler->static_program = copy_string(path);
        return open_probes(sampler, reason, "link it dynamically", error);
    default:
        return channel_open(&sampler->channel, sampler->options->heap, error) &&
               launch_add_environment(&sampler->environment, sampler->channel.id, error);
    }
}

static bool prepare(struct heap_sampler *sampler, struct error *error)
{
    const struct target_options *target = &sampler->options->target;
    if (sampler->options->every || sampler->options->on_period)
        return fail(error,
                    "--heap does not go with --every, --db or top: a period would lack the blocks of earlier ones");
    if (!target->pids.count && (target->whole_machine || target->cgroup))
        return fail(error, "--heap does not go with -a or --cgroup. Give a command, or -p");
    if (!target->pids.count)
        return prepare_command(sampler, target->command, error);
    for_each (pid, &target->pids) {
        AUTO_FREE char *program = format_string("/proc/%u/exe", *pid);
        if (program_kind_of(program) == PROGRAM_GO)
            return fail(error, "process %u is a Go program, which does not allocate with malloc. " GO_HEAP_ADVICE,
                        *pid);
    }
    return open_probes(sampler, "a running process cannot load a library", "start the program under perflame", error);
}

bool heap_sampler_open(struct heap_sampler *sampler, const struct record_options *options, struct error *error)
{
    if (!options->heap)
        return true;
    sampler->options = options;
    sampler->processes.mean = options->heap;
    sampler->event = (struct written_event){heap_attribute(options->heap), .name = heap_measure_name(HEAP_ALLOCATED)};
    vector_push(&sampler->event.ids, EVENT_ID);
    return prepare(sampler, error);
}

bool heap_sampler_attach(struct heap_sampler *sampler, const struct target *target, struct error *error)
{
    if (!sampler->probes)
        return true;
    if (sampler->static_program &&
        !heap_probes_attach_program(sampler->probes, (uint32_t)target->child, sampler->static_program, error))
        return false;
    for_each (pid, &target->processes)
        if (!heap_probes_attach(sampler->probes, *pid, error))
            return false;
    sampler->options->logger.notice(
        "sampling the heap with uprobes, which see neither children nor earlier blocks. Each malloc and free gets "
        "many microseconds slower, and CPU samples that fall in a probe have broken stacks");
    return true;
}

void heap_sampler_start(struct heap_sampler *sampler, const struct backend_type *type, struct record_pipeline *pipeline)
{
    if (!sampler->options)
        return;
    heap_log_begin(&pipeline->writer.pending, EVENT_ID);
    // Without the kernel's reports, the mappings are read at each sample.
    if (!sampler->probes)
        channel_listen(&sampler->channel, type->describe != NULL);
}

static bool is_first_mention(struct heap_sampler *sampler, const char *name)
{
    size_t told = string_count(&sampler->told);
    return intern_string(&sampler->told, name) >= told;
}

static void tell_of_own_malloc(struct heap_sampler *sampler, uint32_t pid)
{
    AUTO_FREE char *link = format_string("/proc/%u/exe", pid), *path = realpath(link, NULL);
    const char *name = path ? base_name(path) : "a program";
    if (is_first_mention(sampler, name))
        sampler->options->logger.warning("%s has its own malloc, which serves blocks by itself. " MAPPINGS_ONLY, name);
}

static void examine_program(struct heap_sampler *sampler, uint32_t pid)
{
    AUTO_FREE char *link = format_string("/proc/%u/exe", pid), *path = realpath(link, NULL);
    enum program_kind kind = path && is_first_mention(sampler, path) ? program_kind_of(link) : PROGRAM_ORDINARY;
    if (kind == PROGRAM_PRIVATE_ALLOCATOR)
        sampler->options->logger.warning("%s has its own jemalloc or mimalloc, and calls it directly. " MAPPINGS_ONLY,
                                         base_name(path));
    else if (kind == PROGRAM_GO)
        sampler->options->logger.warning("%s is a Go program, so only the blocks of its C code show. " GO_HEAP_ADVICE,
                                         base_name(path));
}

// Returns how many words of the first frame lie below the end of its return address, or 0 if the copy does not show it.
static uint8_t words_to_return_address(const struct unwound_frame frames[2], uint64_t copy_address, struct bytes copy)
{
    uint64_t size = frames[1].stack_pointer - frames[0].stack_pointer;
    for (uint64_t words = MIN(size / sizeof words, UINT8_MAX); words; words--) {
        struct cursor word =
            cursor_at(copy, frames[0].stack_pointer - copy_address + (words - 1) * sizeof words, false);
        if (read_u64(&word) == frames[1].address + 1)
            return (uint8_t)words;
    }
    return 0;
}

static void add_sample(const struct round *round, const struct heap_message *message, struct bytes stack, bool is_held,
                       struct live_block block)
{
    struct heap_sampler *sampler = round->sampler;
    const struct architecture *architecture = round->pipeline->architecture;
    uint64_t registers[HEAP_REGISTERS];
    size_t count = 0;
    for (uint64_t mask = architecture->usual_register_mask; mask; mask &= mask - 1)
        registers[count++] = message->registers[architecture->registers[__builtin_ctzll(mask)]];
    struct stack_sample sample = {
        .pid = message->pid,
        .tid = message->tid,
        .time = block.sample,
        .user_leaf = message->registers[architecture->program_counter],
        .registers = cursor_over((struct bytes){(const uint8_t *)registers, count * sizeof *registers}, false),
        .copy = cursor_over(stack, false),
        .copy_is_cut = !stack.size || message->stack_words > HEAP_STACK_WORDS,
        .holds_still = is_held,
    };
    struct allocation allocation = {block.weight, block.size, message->thread_pointer, message->library_start,
                                    message->library_end};
    sampler->sample_count++;
    struct allocation_site site = pipeline_add_allocation(round->pipeline, sample, allocation);
    if (sampler->probes)
        return;
    if (site.has_interpreter)
        channel_hold_process(&sampler->channel, message->pid);
    if (site.frames.count >= 2)
        channel_describe_caller(
            &sampler->channel, site.frames.items[0].address + 1,
            words_to_return_address(site.frames.items, message->registers[architecture->stack_pointer], stack));
}

static void take_changes(struct round *round, uint64_t until)
{
    struct heap_sampler *sampler = round->sampler;
    for (; round->next_change < sampler->changes.count; round->next_change++) {
        const struct task_change *change = &sampler->changes.items[round->next_change];
        if (change->time > until)
            break;
        heap_processes_change(&sampler->processes, change,
                              string_at(&round->pipeline->recording.tasks.strings, change->text));
    }
}

static void take_message(struct round *round, struct heap_message *message, struct bytes stack, bool is_held)
{
    struct heap_sampler *sampler = round->sampler;
    const struct target *target = round->backend->target;
    take_changes(round, message->event.time);
    message->event.is_sample = message->event.is_sample && target_samples_thread(target, message->tid) &&
                               (!target->options->delay || message->event.time >= target->delay_end);
    if (round->type->describe && message->event.is_sample) {
        message->event.time = is_held ? clock_now(CLOCK_MONOTONIC) : message->event.time;
        round->type->describe(round->backend, round->pipeline, message->pid, message->tid, message->event.time);
    } else if (!round->type->describe && table_find(&round->pipeline->recording.tasks.tasks, &message->pid) == NONE) {
        sampler->has_met_strangers = true;
        return;
    }
    if (message->event.kind == MESSAGE_STARTED)
        examine_program(sampler, message->pid);
    else if (message->event.kind == MESSAGE_BYPASSED)
        tell_of_own_malloc(sampler, message->pid);
    struct live_block block = heap_processes_apply(&sampler->processes, message->pid, &message->event);
    if (block.sample)
        add_sample(round, message, stack, is_held, block);
}

static void take_probed_message(void *round, struct heap_message *message, struct bytes stack)
{
    take_message(round, message, stack, false);
}

// Returns how many messages have been lost since the last call.
static uint64_t read_channel(struct round *round, uint64_t until)
{
    struct channel *channel = &round->sampler->channel;
    channel_receive(channel, until, &round->sampler->messages);
    for_each (received, &round->sampler->messages) {
        struct bytes stack = {(const uint8_t *)channel->shared->slots[received->slot].stack,
                              MIN(received->message.stack_words, HEAP_STACK_WORDS) * sizeof(uint64_t)};
        take_message(round, &received->message, stack, is_thread_held(received));
        channel_release(channel, received);
    }
    channel_end_round(channel);
    return atomic_exchange(&channel->shared->lost, 0);
}

static void tell_of_gaps(struct heap_sampler *sampler)
{
    const struct string_table *unheard = &sampler->processes.unheard;
    for (uint32_t i = 1; !sampler->probes && i < string_count(unheard); i++)
        sampler->options->logger.warning("the heap of %s is not in the recording. It is static, 32-bit or set-ID, ran "
                                         "as another user, under another root or under a seccomp filter, or was "
                                         "started without LD_PRELOAD and " HEAP_VARIABLE,
                                         string_at(unheard, i));
    if (!sampler->sample_count && string_count(unheard) <= 1 && sampler->options->heap > 1)
        sampler->options->logger.warning("too little was allocated for a sample. Try --heap=4K, or --heap=1");
    if (sampler->has_met_strangers)
        sampler->options->logger.warning("the heaps of processes in another PID namespace are not in the recording. "
                                         "Run perflame in that namespace");
}

static void count_losses(struct heap_sampler *sampler, struct record_pipeline *pipeline, uint64_t lost, uint64_t time)
{
    if (lost)
        vector_push(&sampler->processes.log, (struct heap_entry){HEAP_ENTRY_LOSS, .time = time, .bytes = lost});
    pipeline->recording.lost_samples += lost;
}

void heap_sampler_poll(struct heap_sampler *sampler, const struct backend_type *type, struct backend *backend,
                       struct record_pipeline *pipeline, bool is_last)
{
    if (!sampler->options)
        return;
    struct round round = {sampler, type, backend, pipeline, 0};
    uint64_t until = type->describe || is_last ? clock_now(CLOCK_MONOTONIC) : backend->described_until;
    sampler->changes.count = 0;
    if (!type->describe && pipeline->changes.count)
        vector_append(&sampler->changes, pipeline->changes.items, pipeline->changes.count);
    uint64_t lost = sampler->probes ? heap_probes_read(sampler->probes, until, take_probed_message, &round)
                                    : read_channel(&round, until);
    take_changes(&round, UINT64_MAX);
    sampler->processes.next_look = is_last ? 0 : sampler->processes.next_look;
    heap_processes_look(&sampler->processes);
    heap_processes_retire(&sampler->processes, is_last ? UINT64_MAX : until);
    count_losses(sampler, pipeline, lost, until);
    heap_log_write(&pipeline->writer.pending, EVENT_ID, &sampler->processes.log);
    sampler->processes.log.count = 0;
    if (is_last)
        tell_of_gaps(sampler);
}

void heap_sampler_stop(struct heap_sampler *sampler)
{
    channel_close(&sampler->channel);
    heap_probes_close(sampler->probes);
    sampler->probes = NULL;
}

void heap_sampler_close(struct heap_sampler *sampler)
{
    heap_sampler_stop(sampler);
    for_each (setting, &sampler->environment)
        free((char *)*setting);
    free(sampler->static_program);
    vector_free(&sampler->environment);
    vector_free(&sampler->event.ids);
    vector_free(&sampler->messages);
    vector_free(&sampler->changes);
    heap_processes_free(&sampler->processes);
    string_table_free(&sampler->told);
}
