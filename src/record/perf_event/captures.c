#include "record/perf_event/captures.h"

#include "base/clock.h"
#include "base/system.h"
#include "record/event_plan.h"
#include "record/perf_event/other_stack.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <unistd.h>

// A command that is a script has reached its interpreter by then.
#define START_OF_COMMAND (100 * NANOSECONDS_PER_MILLISECOND)

bool captures_prepare(struct captures *captures, const struct record_options *options)
{
    captures->is_wanted = reads_runtimes(options);
    return captures->is_wanted && bpf_capture_prepare(&captures->bpf);
}

void captures_open(struct captures *captures, const struct rings *rings)
{
    captures->wakes_at_samples = captures->is_wanted && !bpf_capture_connect(&captures->bpf, rings);
    captures->start_time = clock_now(CLOCK_MONOTONIC);
}

// A tracepoint takes another type of program.
static bool runs_program(const struct captures *captures, const struct perf_event_attr *attribute)
{
    return captures->bpf.is_loaded && attribute->sample_stack_user && attribute->type != PERF_TYPE_TRACEPOINT &&
           attribute->type != PERF_TYPE_BREAKPOINT;
}

bool captures_allow_deltas(const struct captures *captures, const struct perf_event_attr *attribute)
{
    const uint64_t fields =
        COMMON_SAMPLE_FIELDS | PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
    // A hardware event may know more of its sample than the program could pass on. The kernel refuses the program for
    // any event that is called precise and lacks a part of its callchain.
    return runs_program(captures, attribute) && attribute->type == PERF_TYPE_SOFTWARE && !attribute->precise_ip &&
           (attribute->sample_type | PERF_SAMPLE_PERIOD) == fields;
}

void captures_attach(const struct captures *captures, const struct perf_event_attr *attribute, int descriptor)
{
    if (runs_program(captures, attribute)) {
        ioctl(descriptor, PERF_EVENT_IOC_SET_BPF, captures->bpf.program);
    } else if (captures->is_wanted && !captures->bpf.is_loaded && attribute_samples_time(attribute)) {
        // Unlike a ring's watermark, this can change while recording. SIGCHLD already ends the recorder's waits.
        fcntl(descriptor, F_SETOWN, getpid());
        fcntl(descriptor, F_SETSIG, SIGCHLD);
        fcntl(descriptor, F_SETFL, captures->wakes_at_samples ? O_ASYNC : 0);
    }
}

static void add_target(const struct captures *captures, struct runtimes *runtimes, struct hosted_runtime *hosted)
{
    const struct runtime_process *process = &hosted->process;
    struct task_statistics statistics;
    hosted->described_at = clock_now(CLOCK_MONOTONIC);
    if (process->binary->type->describe && hosted->until == UINT64_MAX && runtimes_attach(runtimes, hosted) &&
        read_task_statistics(&statistics, process->pid, living_thread(process->pid)))
        bpf_capture_add_target(&captures->bpf,
                               (struct process_key){statistics.code_start, statistics.code_end, statistics.stack_start},
                               process->binary->type->describe(process->instance));
}

// Go's stacks need the kernel's chain of frame pointers, which a delta lacks. The BPF program can tell the threads of a
// usual Go program by itself, but those of a Go library only once it has run.
static void look_for_go(struct captures *captures, const struct module_map *module_map)
{
    if (captures->searched_map != module_map)
        captures->searched_binaries = 0;
    captures->searched_map = module_map;
    while (captures->searched_binaries < module_map->binaries.count) {
        struct binary *binary = module_map->binaries.items[captures->searched_binaries++];
        if (binary->identity.kind == BINARY_USER && binary_code(binary) && is_go_binary(binary->code))
            bpf_capture_expect_go(&captures->bpf);
    }
}

bool captures_update(struct captures *captures, struct record_pipeline *pipeline)
{
    struct runtimes *runtimes = &pipeline->runtimes;
    if (captures->bpf.is_loaded) {
        for_each (hosted, &runtimes->fresh)
            add_target(captures, runtimes, *hosted);
        look_for_go(captures, &pipeline->module_map);
    }
    runtimes->fresh.count = 0;
    bool before = captures->wakes_at_samples;
    captures->wakes_at_samples =
        captures->is_wanted && !captures->bpf.is_loaded && pipeline->deep_stacks->tracer &&
        (runtimes_have_interpreter(runtimes) || clock_now(CLOCK_MONOTONIC) - captures->start_time < START_OF_COMMAND);
    return captures->wakes_at_samples != before;
}

// A record that follows a lost one starts the stack afresh, and the frames in between then go unproven.
static void hold_other_stack(struct held_capture *held, const struct common_sample_fields *fields, struct bytes output)
{
    struct cursor content = cursor_over(output, false);
    struct other_stack_header header;
    read_into(&content, &header, sizeof header);
    if (held->tid != fields->tid || held->address != fields->address ||
        header.address != held->stack_address + held->record.count) {
        held->record.count = 0;
        held->stack_address = header.address;
    }
    held->tid = fields->tid;
    held->address = fields->address;
    struct bytes pages = read_bytes(&content, header.size);
    put_bytes(&held->record, pages.data, pages.size);
}

bool captures_are_deltas(const struct captures *captures, uint64_t id)
{
    uint32_t output = table_find(&captures->bpf.output_ids, &id);
    return output != NONE && captures->bpf.output_ids.items[output].map == MAP_DELTAS;
}

bool captures_take_output(struct captures *captures, struct record_pipeline *pipeline, const struct record *record)
{
    struct cursor body = record->body;
    struct common_sample_fields fields;
    read_into(&body, &fields, sizeof fields);
    if (table_find(&captures->bpf.output_ids, &fields.id) == NONE)
        return false;
    struct bytes output = read_bytes(&body, read_u32(&body));
    struct cursor content = cursor_over(output, false);
    uint32_t kind = read_u32(&content);
    if (kind == CAPTURE_STACK_PAGE) {
        delta_samples_keep_page(&captures->deltas, fields.cpu, output);
    } else if (kind == CAPTURE_USER_CHAIN) {
        delta_samples_keep_chain(&captures->deltas, &fields, output);
    } else if (kind == CAPTURE_OTHER_STACK) {
        hold_other_stack(table_entry(&captures->held, &fields.cpu), &fields, output);
    } else if (kind != CAPTURE_STACK) {
        runtimes_select(&pipeline->runtimes, fields.pid, fields.tid, fields.time);
        const struct runtime_process *interpreter = runtimes_selected_interpreter(&pipeline->runtimes);
        if (interpreter)
            interpreter->binary->type->learn(interpreter->instance, output);
    } else if (output.size) {
        struct held_capture *held = table_entry(&captures->held, &fields.cpu);
        held->tid = fields.tid;
        held->address = fields.address;
        held->record.count = held->stack_address = 0;
        put_bytes(&held->record, output.data, output.size);
    }
    return true;
}

void captures_add_sample(struct captures *captures, struct record_pipeline *pipeline,
                         const struct perf_event_attr *attribute, const struct record *record)
{
    if (!runs_program(captures, attribute)) {
        pipeline_add_sample(pipeline, record, NULL, (struct stack_copy){0});
        return;
    }
    struct common_sample_fields fields;
    memcpy(&fields, record->body.next, offsetof(struct common_sample_fields, period));
    struct held_capture *held = table_entry(&captures->held, &fields.cpu);
    // Either record may have been lost.
    bool is_its_own = held->tid == fields.tid && held->address == fields.address;
    struct bytes capture = is_its_own && !held->stack_address ? bytes_of(&held->record) : (struct bytes){0};
    struct stack_copy other = {held->stack_address,
                               is_its_own && held->stack_address ? bytes_of(&held->record) : (struct bytes){0}};
    held->tid = 0;
    pipeline_add_sample(pipeline, record, &capture, other);
    // The key that we read may have been one from within execve, or the program's map may have dropped the process.
    if (!capture.size)
        for_each (hosted, &pipeline->runtimes.selected)
            if (fields.time > (*hosted)->described_at)
                add_target(captures, &pipeline->runtimes, *hosted);
}

void captures_close(struct captures *captures)
{
    bpf_capture_free(&captures->bpf);
    for_each (held, &captures->held)
        vector_free(&held->record);
    table_free(&captures->held);
    delta_samples_free(&captures->deltas);
}
