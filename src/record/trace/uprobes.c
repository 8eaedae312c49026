#include "record/trace/uprobes.h"

#include "base/system.h"
#include "record/kernel_events.h"

#include <errno.h>
#include <linux/bpf.h>
#include <sys/syscall.h>
#include <unistd.h>

// BPF_LINK_CREATE's part of union bpf_attr, as of Linux 6.6.
struct link_request {
    uint32_t program, target, type, flags;
    union {
        uint64_t event_cookie;
        struct {
            uint64_t path, offsets, reference_counters, cookies;
            uint32_t count, flags, pid, padding;
        } multiple;
    };
};

enum { CLOSER_STACK_SIZE = 256 << 10 };

uint64_t uprobe_offset_of(const struct elf *elf, uint64_t address)
{
    for (const struct elf_segment *segment = elf->segments; segment < elf->segments + elf->segment_count; segment++)
        if (segment->type == PT_LOAD && segment->flags & PF_X && address - segment->address < segment->file_size)
            return segment->offset + (address - segment->address);
    return 0;
}

int uprobe_event_type(void)
{
    return (int)read_number_file("/sys/bus/event_source/devices/uprobe/type", -1);
}

// Returns 0 or an errno.
static int create_link(const struct link_request *request, uprobe_descriptors *descriptors)
{
    int link = (int)syscall(SYS_bpf, BPF_LINK_CREATE, request, sizeof *request);
    if (link < 0)
        return errno;
    vector_push(descriptors, link);
    return 0;
}

int uprobes_open(struct uprobe_batch batch, int program, uprobe_descriptors *descriptors)
{
    AUTO_FREE char *path = format_string("/proc/self/fd/%d", batch.file);
    struct perf_event_attr attribute = {
        .type = (uint32_t)uprobe_event_type(), .size = sizeof attribute, .uprobe_path = (uintptr_t)path};
    int failure = 0;
    for (size_t i = 0; i < batch.count && !failure; i++) {
        attribute.probe_offset = batch.probes[i].offset;
        // The link keeps the event open.
        AUTO_CLOSE int event = open_perf_event(&attribute, (int)living_thread(batch.pid), -1, 0);
        struct link_request request;
        memset(&request, 0, sizeof request);
        request.program = (uint32_t)program;
        request.target = (uint32_t)event;
        request.type = BPF_PERF_EVENT;
        request.event_cookie = batch.probes[i].cookie;
        failure = event < 0 ? errno : create_link(&request, descriptors);
    }
    return failure;
}

int uprobes_link(struct uprobe_batch batch, int program, uprobe_descriptors *descriptors)
{
    AUTO_FREE char *path = format_string("/proc/self/fd/%d", batch.file);
    AUTO_FREE number_vector offsets = {0}, cookies = {0};
    for (size_t i = 0; i < batch.count; i++) {
        vector_push(&offsets, batch.probes[i].offset);
        vector_push(&cookies, batch.probes[i].cookie);
    }
    struct link_request request = {(uint32_t)program, 0, UPROBE_LINK_TYPE, 0,
                                   .multiple = {(uintptr_t)path, (uintptr_t)offsets.items, 0, (uintptr_t)cookies.items,
                                                (uint32_t)batch.count, .pid = batch.pid}};
    return create_link(&request, descriptors);
}

// Both requests fail, as the path is a folder. The kernels whose links saw only one thread do not check the pid first.
bool uprobes_can_link(int program)
{
    AUTO_CLOSE int folder = open_directory(NULL, "/");
    AUTO_FREE uprobe_descriptors none = {0};
    struct uprobe_batch batch = {(uint32_t)getpid(), folder, &(struct uprobe){0}, .count = 1};
    if (uprobes_link(batch, program, &none) != EBADF)
        return false;
    batch.pid = NONE;
    return uprobes_link(batch, program, &none) == EINVAL;
}

static void *run_close(void *descriptor)
{
    close((int)(intptr_t)descriptor);
    return NULL;
}

void uprobes_close(struct uprobe_closer *closer, uprobe_descriptors *descriptors)
{
    vector_keep_if(thread, &closer->threads, pthread_tryjoin_np(*thread, NULL) != 0);
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, CLOSER_STACK_SIZE);
    for_each (descriptor, descriptors) {
        pthread_t thread;
        // NOLINTNEXTLINE(performance-no-int-to-ptr)
        if (pthread_create(&thread, &small, run_close, (void *)(intptr_t)*descriptor) == 0)
            vector_push(&closer->threads, thread);
        else
            close(*descriptor);
    }
    pthread_attr_destroy(&small);
    vector_free(descriptors);
}

void uprobe_closer_finish(struct uprobe_closer *closer)
{
    for_each (thread, &closer->threads)
        pthread_join(*thread, NULL);
    vector_free(&closer->threads);
}
