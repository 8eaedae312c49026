#include "record/perf_event/rings.h"

#include "base/system.h"

#include <errno.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

enum { SMALLEST_RING = 128 << 10, LARGEST_WATERMARK = 2 << 20 };

static void unmap_rings(struct rings *rings)
{
    for_each (ring, &rings->rings) {
        munmap(ring->control, rings->size + (size_t)getpagesize());
        close(ring->descriptor);
    }
    rings->rings.count = 0;
}

// The watermark is fixed when the ring's event is opened, so a ring has an event of its own that records nothing.
static bool map_ring(struct rings *rings, uint32_t cpu)
{
    struct perf_event_attr attribute = {
        .type = PERF_TYPE_SOFTWARE,
        .size = sizeof attribute,
        .config = PERF_COUNT_SW_DUMMY,
        .disabled = true,
        .exclude_kernel = true,
        .exclude_hv = true,
        .watermark = true,
        .wakeup_watermark = (uint32_t)MIN(rings->size / 4, LARGEST_WATERMARK),
        .use_clockid = true,
        .clockid = CLOCK_MONOTONIC,
    };
    // The calling thread may end, and an event of its own would then wake us for ever.
    int descriptor = open_perf_event(&attribute, getpid(), (int)cpu, 0);
    if (descriptor < 0)
        return false;
    void *memory = mmap(NULL, rings->size + (size_t)getpagesize(), PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
    if (memory == MAP_FAILED) {
        close(descriptor);
        return false;
    }
    vector_push(&rings->rings, (struct ring){.cpu = cpu, .descriptor = descriptor, .control = memory});
    epoll_ctl(rings->wakeups, EPOLL_CTL_ADD, descriptor, &(struct epoll_event){.events = EPOLLIN});
    return true;
}

static bool map_rings(struct rings *rings, const index_vector *cpus)
{
    for_each (cpu, cpus) {
        if (!map_ring(rings, *cpu)) {
            unmap_rings(rings);
            return false;
        }
    }
    return true;
}

bool rings_open(struct rings *rings, size_t wanted_size, struct error *error)
{
    AUTO_FREE index_vector cpus = {0};
    list_online_cpus(&cpus);
    rings->wakeups = epoll_create1(EPOLL_CLOEXEC);
    for (rings->size = wanted_size; rings->size >= SMALLEST_RING && !map_rings(rings, &cpus);)
        rings->size /= 2;
    return rings->rings.count ||
           fail(error, "no more memory may be locked for sample buffers. Raise `ulimit -l`, or: sudo sysctl "
                       "kernel.perf_event_mlock_kb=16384");
}

bool rings_connect(const struct rings *rings, struct event_descriptor event)
{
    for_each (ring, &rings->rings)
        if (ring->cpu == event.cpu)
            return ioctl(event.descriptor, PERF_EVENT_IOC_SET_OUTPUT, ring->descriptor) == 0;
    errno = ENODEV;
    return false;
}

void rings_close(struct rings *rings)
{
    unmap_rings(rings);
    vector_free(&rings->rings);
    if (rings->wakeups > 0)
        close(rings->wakeups);
    rings->wakeups = -1;
}

static const uint8_t *data_at(const struct rings *rings, const struct ring *ring, uint64_t position)
{
    return (const uint8_t *)ring->control + getpagesize() + (position & (rings->size - 1));
}

// Records and their fields are aligned, so a word never wraps around.
static uint64_t word_at(const struct rings *rings, const struct ring *ring, uint64_t position)
{
    uint64_t word;
    memcpy(&word, data_at(rings, ring, position), sizeof word);
    return word;
}

static struct perf_event_header header_at(const struct rings *rings, const struct ring *ring, uint64_t position)
{
    struct perf_event_header header;
    memcpy(&header, data_at(rings, ring, position), sizeof header);
    return header;
}

// A sample begins with its id, address, thread and time. Any other record ends with its thread, time, CPU and id.
static struct record_origin origin_at(const struct rings *rings, const struct ring *ring, uint64_t position)
{
    struct perf_event_header header = header_at(rings, ring, position);
    bool is_sample = header.type == PERF_RECORD_SAMPLE;
    uint64_t word = sizeof word, thread = is_sample ? position + 3 * word : position + header.size - 4 * word;
    struct record_origin origin = {
        .id = word_at(rings, ring, is_sample ? position + word : position + header.size - word),
        .time = word_at(rings, ring, thread + word),
    };
    memcpy(&origin.tid, data_at(rings, ring, thread) + sizeof(uint32_t), sizeof origin.tid);
    return origin;
}

static void visit_at(struct rings *rings, const struct ring *ring, uint64_t position, ring_visitor *visit,
                     void *context)
{
    struct perf_event_header header = header_at(rings, ring, position);
    const uint8_t *start = data_at(rings, ring, position);
    size_t before_wrap = rings->size - (position & (rings->size - 1));
    if (header.size > before_wrap) {
        start = memcpy(rings->spare, start, before_wrap);
        memcpy((uint8_t *)rings->spare + before_wrap, data_at(rings, ring, 0), header.size - before_wrap);
    }
    struct record record = {header.type, header.misc,
                            cursor_at((struct bytes){start, header.size}, sizeof header, false), position};
    visit(context, &record, origin_at(rings, ring, position));
}

void rings_read_side_band(struct rings *rings, uint64_t until, ring_visitor *visit, void *context)
{
    for_each (ring, &rings->rings) {
        uint64_t head = __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE);
        uint64_t position = ring->control->data_tail;
        for (; position < head && origin_at(rings, ring, position).time <= until;
             position += header_at(rings, ring, position).size)
            if (header_at(rings, ring, position).type != PERF_RECORD_SAMPLE)
                visit_at(rings, ring, position, visit, context);
        ring->round_end = position;
    }
}

bool rings_have_records(const struct rings *rings)
{
    for_each (ring, &rings->rings)
        if (__atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE) != ring->control->data_tail)
            return true;
    return false;
}

void rings_read_samples(struct rings *rings, ring_visitor *visit, void *context)
{
    for_each (ring, &rings->rings) {
        for (uint64_t tail = ring->control->data_tail; tail < ring->round_end;) {
            struct perf_event_header header = header_at(rings, ring, tail);
            if (header.type == PERF_RECORD_SAMPLE)
                visit_at(rings, ring, tail, visit, context);
            __atomic_store_n(&ring->control->data_tail, tail += header.size, __ATOMIC_RELEASE);
        }
    }
}
