#include "record/rings.h"

#include "perfdata/sample.h"

#include <errno.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

enum { SMALLEST_RING = 128 << 10 };

static struct ring *ring_of(struct rings *rings, uint32_t cpu)
{
    for_each (ring, &rings->rings)
        if (ring->cpu == cpu)
            return ring;
    return NULL;
}

static void unmap_rings(struct rings *rings)
{
    for_each (ring, &rings->rings) {
        if (ring->control)
            munmap(ring->control, rings->size + (size_t)getpagesize());
        ring->control = NULL;
    }
}

static bool map_rings(struct rings *rings)
{
    for_each (ring, &rings->rings) {
        void *memory =
            mmap(NULL, rings->size + (size_t)getpagesize(), PROT_READ | PROT_WRITE, MAP_SHARED, ring->descriptor, 0);
        if (memory == MAP_FAILED) {
            unmap_rings(rings);
            return false;
        }
        ring->control = memory;
    }
    return true;
}

bool rings_open(struct rings *rings, const descriptor_vector *descriptors, size_t wanted_size, struct error *error)
{
    rings->wakeups = epoll_create1(EPOLL_CLOEXEC);
    for_each (event, descriptors)
        if (!ring_of(rings, event->cpu))
            vector_push(&rings->rings, (struct ring){.cpu = event->cpu, .descriptor = event->descriptor});
    for (rings->size = wanted_size; !map_rings(rings); rings->size /= 2)
        if (rings->size <= SMALLEST_RING)
            return fail(error, "no more memory may be locked for sample buffers. Raise `ulimit -l`, or: sudo sysctl "
                               "kernel.perf_event_mlock_kb=16384");
    for_each (event, descriptors) {
        int owner = ring_of(rings, event->cpu)->descriptor;
        if (event->descriptor != owner && ioctl(event->descriptor, PERF_EVENT_IOC_SET_OUTPUT, owner) != 0)
            return fail(error, "cannot have the events share a buffer: %s", strerror(errno));
        // By edge, for the event of a thread that has ended is always readable.
        epoll_ctl(rings->wakeups, EPOLL_CTL_ADD, event->descriptor, &(struct epoll_event){.events = EPOLLIN | EPOLLET});
    }
    return true;
}

void rings_close(struct rings *rings)
{
    unmap_rings(rings);
    vector_free(&rings->rings);
    if (rings->wakeups > 0)
        close(rings->wakeups);
    rings->wakeups = -1;
}

// Returns the record's size.
static size_t record_at(struct rings *rings, const struct ring *ring, uint64_t position, struct record *record)
{
    const uint8_t *data = (const uint8_t *)ring->control + getpagesize();
    size_t offset = position & (rings->size - 1), before_wrap = rings->size - offset;
    const uint8_t *start = data + offset;
    struct perf_event_header header;
    memcpy(&header, start, sizeof header);
    if (header.size > before_wrap) {
        start = memcpy(rings->spare, start, before_wrap);
        memcpy((uint8_t *)rings->spare + before_wrap, data, header.size - before_wrap);
    }
    *record = (struct record){header.type, header.misc,
                              cursor_at((struct bytes){start, header.size}, sizeof header, false), position};
    return header.size;
}

static uint64_t time_of(const struct perf_header *header, const struct record *record)
{
    struct perf_sample sample;
    if (record->type == PERF_RECORD_SAMPLE)
        return perf_sample_read(header, record, SAMPLE_HEAD, &sample) ? sample.time : 0;
    perf_sample_read_trailer(header, record, &sample);
    return sample.time;
}

void rings_read(struct rings *rings, const struct perf_header *header, uint64_t until, struct ring_round round)
{
    struct epoll_event ready[64];
    while (epoll_wait(rings->wakeups, ready, COUNT_OF(ready), 0) == COUNT_OF(ready))
        continue;
    struct record record;
    for_each (ring, &rings->rings) {
        uint64_t head = __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE);
        for (ring->round_end = ring->control->data_tail; ring->round_end < head;) {
            size_t size = record_at(rings, ring, ring->round_end, &record);
            if (time_of(header, &record) > until)
                break;
            round.preview(round.context, &record);
            ring->round_end += size;
        }
    }
    round.between(round.context, NULL);
    for_each (ring, &rings->rings) {
        for (uint64_t tail = ring->control->data_tail; tail < ring->round_end;) {
            tail += record_at(rings, ring, tail, &record);
            round.consume(round.context, &record);
            __atomic_store_n(&ring->control->data_tail, tail, __ATOMIC_RELEASE);
        }
    }
}
