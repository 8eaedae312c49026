#include "runtime/runtimes.h"

#include "base/clock.h"
#include "base/system.h"
#include "runtime/cpython/cpython.h"
#include "runtime/hotspot/hotspot.h"
#include "runtime/v8/v8.h"

#include <errno.h>
#include <unistd.h>

static const struct runtime_type *const types[] = {&cpython_runtime, &hotspot_runtime, &v8_runtime};

// No runtime has less code than this, so smaller files need not be opened.
enum { SMALLEST_RUNTIME = 1 << 20 };

static struct runtime_binary *detect(struct binary *binary, uint32_t number)
{
    for (size_t i = 0; i < COUNT_OF(types) && binary_code(binary); i++) {
        struct runtime_binary found = {types[i], binary, number, .layout = NULL};
        if (!types[i]->detect(&found))
            continue;
        if (binary->code->machine != EM_X86_64 || !binary->code->is_64)
            found.problem = "only its x86-64 builds can be read";
        return memcpy(allocate(1, sizeof found), &found, sizeof found);
    }
    return NULL;
}

static const struct runtime_binary *runtime_in(struct runtimes *runtimes, uint32_t number)
{
    while (runtimes->binaries.count <= number)
        vector_push(&runtimes->binaries, NULL);
    size_t known = runtimes->examined.count;
    if (table_intern(&runtimes->examined, &number) == known)
        runtimes->binaries.items[number] = detect(runtimes->module_map->binaries.items[number], number);
    return runtimes->binaries.items[number];
}

static struct hosted_runtime *first_in(const struct runtimes *runtimes, uint32_t pid)
{
    uint32_t entry = table_find(&runtimes->hosts, &pid);
    return entry == NONE ? NULL : runtimes->hosts.items[entry].first;
}

static void add_hosted(struct runtimes *runtimes, const struct task_change *change, const struct runtime_binary *binary,
                       uint64_t bias)
{
    struct runtime_host *host = table_entry(&runtimes->hosts, &change->pid);
    struct hosted_runtime *hosted = allocate(1, sizeof *hosted);
    *hosted = (struct hosted_runtime){
        .process = {binary, change->pid, bias, {-1, &runtimes->cache}, .namer = &runtimes->namer},
        .from = change->time,
        .until = UINT64_MAX,
        .next = host->first,
    };
    host->first = hosted;
    vector_push(&runtimes->fresh, hosted);
}

// Returns false unless the mapping holds the start of one of the file's segments of code.
static bool find_bias(const struct elf *elf, const struct task_change *change, uint64_t *bias)
{
    for (size_t i = 0; i < elf->segment_count; i++) {
        const struct elf_segment *segment = &elf->segments[i];
        if (segment->type == PT_LOAD && segment->flags & PF_X &&
            segment->offset - change->map.offset < change->map.size) {
            *bias = change->map.start + (segment->offset - change->map.offset) - segment->address;
            return true;
        }
    }
    return false;
}

static void take_mapping(struct runtimes *runtimes, const struct task_change *change)
{
    const struct module_map *map = runtimes->module_map;
    if (change->pid == KERNEL_PID || change->map.size < SMALLEST_RUNTIME)
        return;
    uint32_t space = tasks_space_at(map->tasks, change->pid, change->time);
    uint32_t mapping = range_map_find(&map->tasks->spaces, space, change->map.start).value;
    uint32_t file = mapping == NONE ? NONE : map->tasks->mappings.items[mapping].file;
    if (file == NONE || map->tasks->files.items[file].kind != MAPPED_FILE)
        return;
    const struct runtime_binary *binary = runtime_in(runtimes, map->file_binaries.items[file]);
    uint64_t bias;
    if (!binary || !find_bias(binary->binary->code, change, &bias))
        return;
    // V8 maps parts of its own file a second time, near the code that it generates.
    for (const struct hosted_runtime *hosted = first_in(runtimes, change->pid); hosted; hosted = hosted->next)
        if (hosted->until == UINT64_MAX && hosted->process.binary == binary)
            return;
    add_hosted(runtimes, change, binary, bias);
}

static void take_new_space(struct runtimes *runtimes, const struct task_change *change)
{
    for (struct hosted_runtime *old = first_in(runtimes, change->pid); old; old = old->next)
        old->until = MIN(old->until, change->time);
    if (change->kind == CHANGE_FORK)
        for (struct hosted_runtime *parent = first_in(runtimes, change->parent.pid); parent; parent = parent->next)
            if (parent->until == UINT64_MAX)
                add_hosted(runtimes, change, parent->process.binary, parent->process.bias);
}

static void free_hosted(struct hosted_runtime *hosted)
{
    if (hosted->process.instance)
        hosted->process.binary->type->detach(hosted->process.instance);
    close_if_open(&hosted->process.memory.descriptor);
    free(hosted);
}

// A runtime stays for one more sweep after its end, by when its last samples have been unwound.
static void sweep(struct runtimes *runtimes)
{
    __typeof__(runtimes->hosts) living = {0};
    vector_keep_if(hosted, &runtimes->fresh, !(*hosted)->is_dead);
    for_each (host, &runtimes->hosts) {
        for (struct hosted_runtime **link = &host->first, *hosted; (hosted = *link);) {
            if (hosted->is_dead) {
                *link = hosted->next;
                free_hosted(hosted);
            } else {
                hosted->is_dead = hosted->until != UINT64_MAX || !process_is_alive(host->pid);
                link = &hosted->next;
            }
        }
        if (host->first)
            table_entry(&living, &host->pid)->first = host->first;
    }
    table_free(&runtimes->hosts);
    runtimes->hosts = living;
}

void runtimes_update(struct runtimes *runtimes, const task_change_vector *changes)
{
    uint64_t now = clock_now(CLOCK_MONOTONIC);
    runtimes->selected.count = runtimes->patience = 0;
    remote_cache_forget(&runtimes->cache);
    if (now - runtimes->last_sweep > NANOSECONDS_PER_SECOND) {
        sweep(runtimes);
        runtimes->last_sweep = now;
    }
    for_each (change, changes) {
        if (change->kind == CHANGE_MAP)
            take_mapping(runtimes, change);
        else if (change->kind == CHANGE_EXEC || (change->kind == CHANGE_FORK && change->pid != change->parent.pid))
            take_new_space(runtimes, change);
    }
}

// Takes ownership of the message, and drops it if it has been given before.
static void tell(struct runtimes *runtimes, char *message)
{
    size_t known = string_count(&runtimes->told);
    if (intern_string(&runtimes->told, message) >= known)
        vector_push(&runtimes->messages, message);
    else
        free(message);
}

void runtimes_tell_of_problem(struct runtimes *runtimes, const struct runtime_binary *binary, const char *problem)
{
    tell(runtimes, format_string("%s has only native frames, because %s. For names from a perf map, run it with %s",
                                 binary->name, problem, binary->type->perf_map_switch));
}

// There may be more processes than descriptors. So the others' memories are closed at times, and opened again on
// demand.
static void spare_descriptors(struct runtimes *runtimes, uint32_t kept_pid)
{
    if (++runtimes->openings < sysconf(_SC_OPEN_MAX) / 4)
        return;
    runtimes->openings = 0;
    remote_cache_forget(&runtimes->cache);
    for_each (host, &runtimes->hosts) {
        for (struct hosted_runtime *hosted = host->first; hosted && host->pid != kept_pid; hosted = hosted->next) {
            close_if_open(&hosted->process.memory.descriptor);
            hosted->is_open = false;
        }
    }
}

bool runtimes_attach(struct runtimes *runtimes, struct hosted_runtime *hosted)
{
    struct runtime_process *process = &hosted->process;
    if (process->binary->problem)
        return false;
    // After an exec the pid has another program's memory.
    if (!hosted->is_open && hosted->until == UINT64_MAX) {
        spare_descriptors(runtimes, process->pid);
        process->memory.descriptor = open_process_memory(living_thread(process->pid));
        if (process->memory.descriptor < 0 && (errno == EACCES || errno == EPERM) && process_is_alive(process->pid))
            runtimes_tell_of_problem(runtimes, process->binary,
                                     "reading its memory needs the right to trace it, which root has");
    }
    hosted->is_open = true;
    if (!process->instance)
        process->instance = process->binary->type->attach(process);
    return process->instance;
}

static bool step(struct foreign_unwinder *unwinder, struct unwind_state *state, struct location location,
                 number_vector *addresses, enum step_result *result)
{
    const struct runtimes *runtimes = (struct runtimes *)((char *)unwinder - offsetof(struct runtimes, unwinder));
    for_each (hosted, &runtimes->selected) {
        const struct runtime_process *process = &(*hosted)->process;
        if (process->binary->type->step &&
            process->binary->type->step(process->instance, state, location, addresses, result))
            return true;
    }
    return false;
}

struct foreign_unwinder *runtimes_select(struct runtimes *runtimes, uint32_t pid, uint32_t tid, uint64_t time)
{
    bool steps = false;
    runtimes->selected.count = 0;
    for (struct hosted_runtime *hosted = first_in(runtimes, pid); hosted; hosted = hosted->next) {
        const struct runtime_binary *binary = hosted->process.binary;
        if (time < hosted->from || time >= hosted->until)
            continue;
        if (binary->problem)
            runtimes_tell_of_problem(runtimes, binary, binary->problem);
        else if (!runtimes->patience || binary->type->patience < runtimes->patience)
            runtimes->patience = binary->type->patience;
        if (hosted->process.notice)
            tell(runtimes, format_string("%s: %s", binary->name, hosted->process.notice));
        hosted->process.notice = NULL;
        hosted->process.sample_tid = tid;
        hosted->process.sample_time = time;
        if (runtimes_attach(runtimes, hosted)) {
            vector_push(&runtimes->selected, hosted);
            steps |= binary->type->step != NULL;
        }
    }
    runtimes->unwinder.step = step;
    return steps ? &runtimes->unwinder : NULL;
}

struct runtime_process *runtimes_selected_interpreter(const struct runtimes *runtimes)
{
    for_each (hosted, &runtimes->selected)
        if ((*hosted)->process.binary->type->merge)
            return &(*hosted)->process;
    return NULL;
}

bool runtimes_have_interpreter(const struct runtimes *runtimes)
{
    for_each (host, &runtimes->hosts)
        for (const struct hosted_runtime *hosted = host->first; hosted; hosted = hosted->next)
            if (hosted->process.binary->type->merge && !hosted->process.binary->problem)
                return true;
    return false;
}

void runtimes_free(struct runtimes *runtimes)
{
    for_each (host, &runtimes->hosts) {
        for (struct hosted_runtime *hosted = host->first, *next; hosted; hosted = next) {
            next = hosted->next;
            free_hosted(hosted);
        }
    }
    for_each (binary, &runtimes->binaries) {
        if (*binary && (*binary)->layout)
            (*binary)->type->free_layout((*binary)->layout);
        free(*binary);
    }
    for_each (message, &runtimes->messages)
        free((char *)*message);
    vector_free(&runtimes->messages);
    vector_free(&runtimes->binaries);
    vector_free(&runtimes->fresh);
    vector_free(&runtimes->selected);
    table_free(&runtimes->examined);
    table_free(&runtimes->hosts);
    table_free(&runtimes->namer.frames);
    string_table_free(&runtimes->namer.strings);
    string_table_free(&runtimes->told);
    remote_cache_free(&runtimes->cache);
}
