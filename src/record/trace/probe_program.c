#include "record/trace/probe_program.h"

#include <errno.h>

#ifdef PERFLAME_BPF

#include "base/clock.h"
#include "base/text.h"
#include "record/libbpf.h"

#include <sys/sysmacros.h>

extern const char probe_bpf[];
extern const size_t probe_bpf_size;

enum { MOST_EVENTS = 8 };

// Returns 0 or an errno.
static int load_object(struct probe_program *program)
{
    const struct libbpf *library = program->library;
    if (!(program->object = library->open(probe_bpf, probe_bpf_size, NULL)))
        return errno;
    struct bpf_program *for_links = library->find_program(program->object, "on_link");
    library->set_attach_type(for_links, (enum bpf_attach_type)UPROBE_LINK_TYPE);
    int failure = -library->load(program->object);
    if (failure)
        return failure;
    program->for_events = library->program_descriptor(library->find_program(program->object, "on_event"));
    program->for_links = library->program_descriptor(for_links);
    program->for_links = uprobes_can_link(program->for_links) ? program->for_links : -1;
    return 0;
}

static int take_report(void *context, void *report, size_t size)
{
    (void)size;
    struct probe_program *program = context;
    program->visit(program->context, report);
    return ((const struct probe_report *)report)->time <= program->read_until ? 0 : -EAGAIN;
}

static void name_namespace(const struct probe_program *program)
{
    enum { KERNEL_MINOR_BITS = 20 };
    struct stat status;
    if (stat("/proc/self/ns/pid", &status) != 0)
        return;
    struct probe_shared shared = {(uint64_t)major(status.st_dev) << KERNEL_MINOR_BITS | minor(status.st_dev),
                                  status.st_ino, 0};
    program->library->update(program->shared, &(uint32_t){0}, &shared, BPF_ANY);
}

bool probe_program_load(struct probe_program *program, report_visitor *visit, void *context, struct error *error)
{
    struct libbpf *library = allocate(1, sizeof *library);
    *program = (struct probe_program){.library = library, .visit = visit, .context = context};
    if (uprobe_event_type() < 0)
        return fail(error, "--trace needs uprobes, and this kernel has none (CONFIG_UPROBE_EVENTS)");
    if (!libbpf_load(library))
        return fail(error, "--trace needs libbpf.so.1. Install it: sudo apt install libbpf1");
    if (library->probe_map_type(BPF_MAP_TYPE_LRU_HASH, NULL) != 1)
        return fail_as(error, ERROR_PERMISSION,
                       "--trace needs the right to place uprobes and load BPF. Run as root, or in a container add "
                       "CAP_SYS_ADMIN and CAP_SYS_PTRACE");
    int failure = load_object(program);
    if (failure)
        return fail(error, "--trace needs Linux 6.0 with BPF and BTF, and this kernel refuses its program: %s",
                    strerror(failure));
    program->wakeups = library->find_map(program->object, "reports");
    program->shared = library->find_map(program->object, "shared");
    program->held = library->find_map(program->object, "held");
    program->returns = library->find_map(program->object, "returns");
    program->holding = library->find_map(program->object, "holding");
    name_namespace(program);
    program->ring = library->open_ring(program->wakeups, take_report, program, NULL);
    return program->ring || fail(error, "cannot map the buffer for --trace: %s", strerror(errno));
}

int probe_program_attach(struct probe_program *program, struct uprobe_batch batch, bool wanted,
                         uprobe_descriptors *descriptors)
{
    bool is_first = !program->event_count || batch.pid == program->event_pid;
    if (program->for_links >= 0 && (!wanted || !is_first || program->event_count + batch.count > MOST_EVENTS))
        return uprobes_link(batch, program->for_links, descriptors);
    program->event_count += batch.count;
    program->event_pid = batch.pid;
    return uprobes_open(batch, program->for_events, descriptors);
}

void probe_program_read(struct probe_program *program)
{
    program->read_until = clock_now(CLOCK_MONOTONIC);
    program->library->read_ring(program->ring);
}

uint64_t probe_program_losses(const struct probe_program *program)
{
    struct probe_shared shared = {0};
    program->library->lookup(program->shared, &(uint32_t){0}, &shared);
    return shared.losses;
}

bool probe_program_holds(const struct probe_program *program, uint32_t tid)
{
    return program->library->lookup(program->held, &tid, &(uint32_t){0}) == 0;
}

void probe_program_release(const struct probe_program *program, uint32_t tid)
{
    program->library->remove(program->held, &tid);
}

void probe_program_note_return(const struct probe_program *program, struct return_key key, bool is_probed)
{
    program->library->update(program->returns, &key, &(uint32_t){is_probed}, BPF_ANY);
}

bool probe_program_hold_new_callers(const struct probe_program *program, uint32_t entry, bool holds)
{
    return (holds ? program->library->update(program->holding, &entry, &entry, BPF_ANY)
                  : program->library->remove(program->holding, &entry)) == 0;
}

void probe_program_free(struct probe_program *program)
{
    if (program->ring)
        program->library->close_ring(program->ring);
    if (program->object)
        program->library->close(program->object);
    free(program->library);
    *program = (struct probe_program){0};
}

#else

bool probe_program_load(struct probe_program *program, report_visitor *visit, void *context, struct error *error)
{
    (void)program, (void)visit, (void)context;
    return fail(error, "--trace needs BPF, which only the dynamically linked build for x86-64 has");
}

int probe_program_attach(struct probe_program *program, struct uprobe_batch batch, bool wanted,
                         uprobe_descriptors *descriptors)
{
    (void)program, (void)batch, (void)wanted, (void)descriptors;
    return ENOSYS;
}

void probe_program_read(struct probe_program *program)
{
    (void)program;
}

uint64_t probe_program_losses(const struct probe_program *program)
{
    (void)program;
    return 0;
}

bool probe_program_holds(const struct probe_program *program, uint32_t tid)
{
    (void)program, (void)tid;
    return false;
}

void probe_program_release(const struct probe_program *program, uint32_t tid)
{
    (void)program, (void)tid;
}

void probe_program_note_return(const struct probe_program *program, struct return_key key, bool is_probed)
{
    (void)program, (void)key, (void)is_probed;
}

bool probe_program_hold_new_callers(const struct probe_program *program, uint32_t entry, bool holds)
{
    (void)program, (void)entry, (void)holds;
    return false;
}

void probe_program_free(struct probe_program *program)
{
    (void)program;
}

#endif
