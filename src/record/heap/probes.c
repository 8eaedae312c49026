#include "record/heap/probes.h"

#ifdef PERFLAME_BPF

#include "base/clock.h"
#include "base/system.h"
#include "base/text.h"
#include "record/heap/exits.h"
#include "record/heap/gaps.h"
#include "record/heap/probe_protocol.h"
#include "record/libbpf.h"
#include "record/trace/uprobes.h"
#include "unwind/architecture.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/sysmacros.h>

extern const char allocator_bpf[];
extern const size_t allocator_bpf_size;

struct heap_probes {
    struct libbpf library;
    const struct logger *logger;
    struct x86_decoder *decoder;
    struct bpf_object *object;
    struct ring_buffer *ring;
    int program, shared; // descriptors that the object owns
    bool uses_links;
    uprobe_descriptors descriptors;
    uint64_t lost;

    // These are for one heap_probes_read().
    uint64_t until;
    probed_message_visitor *visit;
    void *context;
};

static int take_report(void *context, void *report, size_t size)
{
    struct heap_probes *probes = context;
    struct heap_message message;
    struct cursor rest = cursor_over((struct bytes){report, size}, false);
    read_into(&rest, &message, sizeof message);
    struct cursor pages = read_part(&rest, message.stack_words * sizeof(uint64_t));
    cursor_skip(&pages, message.registers[x86_64_architecture.stack_pointer] % PROBED_PAGE_SIZE);
    probes->visit(probes->context, &message, read_bytes(&pages, cursor_left(&pages)));
    return message.event.time <= probes->until ? 0 : -EAGAIN;
}

static void fill_maps(const struct heap_probes *probes, uint64_t mean)
{
    enum { KERNEL_MINOR_BITS = 20 };
    struct stat status = {0};
    stat("/proc/self/ns/pid", &status);
    struct allocator_shared shared = {(uint64_t)major(status.st_dev) << KERNEL_MINOR_BITS | minor(status.st_dev),
                                      .namespace_inode = status.st_ino};
    probes->library.update(probes->shared, &(uint32_t){0}, &shared, BPF_ANY);
    AUTO_FREE struct heap_gaps *gaps = allocate(1, sizeof *gaps);
    heap_gaps_draw(gaps, mean, clock_now(CLOCK_REALTIME));
    probes->library.update(probes->library.find_map(probes->object, "gaps"), &(uint32_t){0}, gaps, BPF_ANY);
}

static bool load_program(struct heap_probes *probes, uint64_t mean, struct error *error)
{
    if (uprobe_event_type() < 0)
        return fail(error, "this kernel has none (CONFIG_UPROBE_EVENTS)");
    if (!libbpf_load(&probes->library))
        return fail(error, "those need libbpf.so.1: sudo apt install libbpf1");
    if (!(probes->object = probes->library.open(allocator_bpf, allocator_bpf_size, NULL)))
        return fail(error, "libbpf cannot read their program: %s", strerror(errno));
    struct bpf_program *for_links = probes->library.find_program(probes->object, "link");
    probes->library.set_attach_type(for_links, (enum bpf_attach_type)UPROBE_LINK_TYPE);
    int failure = -probes->library.load(probes->object);
    if (failure == EPERM)
        return fail(error, "those need root");
    if (failure)
        return fail(error, "those need Linux 5.17 with BTF, and this kernel refuses their program: %s",
                    strerror(failure));
    probes->uses_links = uprobes_can_link(probes->library.program_descriptor(for_links));
    probes->program = probes->library.program_descriptor(
        probes->uses_links ? for_links : probes->library.find_program(probes->object, "event"));
    probes->shared = probes->library.find_map(probes->object, "shared");
    fill_maps(probes, mean);
    probes->ring =
        probes->library.open_ring(probes->library.find_map(probes->object, "reports"), take_report, probes, NULL);
    return probes->ring || fail(error, "their buffer cannot be mapped: %s", strerror(errno));
}

struct heap_probes *heap_probes_open(uint64_t mean, const struct logger *logger, struct error *error)
{
    struct heap_probes *probes = allocate(1, sizeof *probes);
    probes->logger = logger;
    if (load_program(probes, mean, error) && (probes->decoder = x86_decoder_open("placing them", error)))
        return probes;
    heap_probes_close(probes);
    return NULL;
}

struct allocator_plan {
    VECTOR(struct uprobe) entries, exits;
};

static void plan_free(struct allocator_plan *plan)
{
    vector_free(&plan->entries);
    vector_free(&plan->exits);
}

static void plan_exits(const struct x86_decoder *decoder, struct elf *elf, const char *path,
                       const number_vector *entries, struct allocator_plan *plan)
{
    struct search_context search = {&(struct search_options){0}, .same_kernel = true, .while_recording = true};
    CLEANUP(binary_free) struct binary binary = {{BINARY_USER, path, .build_id = elf->build_id}, .search = &search};
    binary_set_code(&binary, elf);
    CLEANUP(allocator_exits_free) struct allocator_exits exits;
    allocator_exits_find(decoder, &binary, entries, &exits);
    for_each (address, &exits.returns)
        vector_push(&plan->exits, (struct uprobe){uprobe_offset_of(elf, *address), PROBED_RETURN});
    for_each (address, &exits.fills)
        vector_push(&plan->exits, (struct uprobe){uprobe_offset_of(elf, *address), PROBED_FILL});
    vector_keep_if(probe, &plan->exits, probe->offset);
}

// The releases come first, so that no block is sampled before its free can be seen.
static void plan_probes(const struct x86_decoder *decoder, struct elf *elf, const char *path,
                        struct allocator_plan *plan)
{
    static const struct {
        const char *name;
        enum allocator_function function;
    } functions[] = {
        {"free", PROBED_FREE},
        {"munmap", PROBED_MUNMAP},
        {"realloc", PROBED_REALLOC},
        {"mremap", PROBED_MREMAP},
        {"malloc", PROBED_MALLOC},
        {"valloc", PROBED_MALLOC},
        {"pvalloc", PROBED_MALLOC},
        {"calloc", PROBED_CALLOC},
        {"memalign", PROBED_MEMALIGN},
        {"aligned_alloc", PROBED_MEMALIGN},
        {"posix_memalign", PROBED_POSIX_MEMALIGN},
        {"mmap", PROBED_MMAP},
        {"mprotect", PROBED_MPROTECT},
    };
    AUTO_FREE number_vector with_results = {0};
    for (size_t i = 0; i < COUNT_OF(functions); i++) {
        uint64_t address = allocator_symbol(elf, functions[i].name),
                 offset = address ? uprobe_offset_of(elf, address) : 0;
        for_each (known, &plan->entries)
            offset = known->offset == offset ? 0 : offset;
        if (!offset)
            continue;
        vector_push(&plan->entries, (struct uprobe){offset, functions[i].function});
        if (functions[i].function != PROBED_FREE)
            vector_push(&with_results, address);
    }
    plan_exits(decoder, elf, path, &with_results, plan);
}

// Returns 0 or an errno, which is ENOENT if the file has no malloc.
static int probe_file(struct heap_probes *probes, uint32_t pid, const char *path, const char *name)
{
    AUTO_CLOSE int descriptor = open_regular_file(NULL, path);
    struct file contents;
    struct elf *elf = descriptor >= 0 && file_load(&contents, descriptor) ? elf_open(contents, path) : NULL;
    CLEANUP(plan_free) struct allocator_plan plan = {0};
    if (elf && elf->machine == EM_X86_64 && allocator_symbol(elf, "malloc"))
        plan_probes(probes->decoder, elf, path, &plan);
    if (plan.entries.count && allocator_symbol(elf, "_Znwm") &&
        (allocator_symbol(elf, "mallctl") || allocator_symbol(elf, "mi_malloc")))
        probes->logger->warning("%s has its own operator new, whose blocks uprobes do not see", name);
    elf_close(elf);
    if (!plan.entries.count)
        return ENOENT;
    const struct uprobe_batch batches[] = {{pid, descriptor, plan.exits.items, .count = plan.exits.count},
                                           {pid, descriptor, plan.entries.items, .count = plan.entries.count}};
    int failure = 0;
    for (size_t i = 0; i < COUNT_OF(batches) && !failure; i++)
        if (batches[i].count)
            failure =
                (probes->uses_links ? uprobes_link : uprobes_open)(batches[i], probes->program, &probes->descriptors);
    return failure;
}

static bool explain(int failure, const char *subject, struct error *error)
{
    if (failure == ENOENT)
        return fail(error, "%s has no malloc for --heap to probe: it is stripped and static, or not x86-64 code",
                    subject);
    return !failure || fail(error, "cannot place uprobes in %s: %s", subject, strerror(failure));
}

bool heap_probes_attach(struct heap_probes *probes, uint32_t pid, struct error *error)
{
    uint32_t tid = living_thread(pid);
    AUTO_FREE char *maps = read_text_file("/proc/%u/maps", tid), *subject = format_string("process %u", pid);
    int failure = ENOENT;
    uint64_t last_inode = 0;
    for (char *rest = maps, *line; (!failure || failure == ENOENT) && (line = strsep(&rest, "\n"));) {
        struct listed_mapping mapping = parse_mapping(line);
        if (!mapping.path || !mapping.is_executable || !mapping.inode || mapping.inode == last_inode)
            continue;
        last_inode = mapping.inode;
        AUTO_FREE char *link =
            format_string("/proc/%u/map_files/%" PRIx64 "-%" PRIx64, tid, mapping.start, mapping.end);
        int result = probe_file(probes, pid, link, mapping.path);
        failure = result == ENOENT ? failure : result;
    }
    return explain(failure, subject, error);
}

bool heap_probes_attach_program(struct heap_probes *probes, uint32_t pid, const char *path, struct error *error)
{
    return explain(probe_file(probes, pid, path, path), path, error);
}

uint64_t heap_probes_read(struct heap_probes *probes, uint64_t until, probed_message_visitor *visit, void *context)
{
    probes->until = until;
    probes->visit = visit;
    probes->context = context;
    probes->library.read_ring(probes->ring);
    struct allocator_shared shared = {.lost = probes->lost};
    probes->library.lookup(probes->shared, &(uint32_t){0}, &shared);
    uint64_t lost = shared.lost - probes->lost;
    probes->lost = shared.lost;
    return lost;
}

void heap_probes_close(struct heap_probes *probes)
{
    if (!probes)
        return;
    struct uprobe_closer closer = {0};
    uprobes_close(&closer, &probes->descriptors);
    uprobe_closer_finish(&closer);
    if (probes->ring)
        probes->library.close_ring(probes->ring);
    if (probes->object)
        probes->library.close(probes->object);
    free(probes->decoder);
    free(probes);
}

#else

struct heap_probes *heap_probes_open(uint64_t mean, const struct logger *logger, struct error *error)
{
    (void)mean, (void)logger;
    error_set(error, "those need BPF, which only the dynamically linked build for x86-64 has");
    return NULL;
}

bool heap_probes_attach(struct heap_probes *probes, uint32_t pid, struct error *error)
{
    (void)probes, (void)pid, (void)error;
    return false;
}

bool heap_probes_attach_program(struct heap_probes *probes, uint32_t pid, const char *path, struct error *error)
{
    (void)probes, (void)pid, (void)path, (void)error;
    return false;
}

uint64_t heap_probes_read(struct heap_probes *probes, uint64_t until, probed_message_visitor *visit, void *context)
{
    (void)probes, (void)until, (void)visit, (void)context;
    return 0;
}

void heap_probes_close(struct heap_probes *probes)
{
    (void)probes;
}

#endif
