#include "record/heap/preload/sampling.h"

#include <dlfcn.h>
#include <stdlib.h>

// Once a bucket has overflowed, all frees that fall into it are reported, and the recorder picks out the samples.
enum { WAYS = 7, OVERFLOWED = 1 << WAYS };

_Thread_local struct thread_sampler thread_sampler;
_Atomic uint8_t sampled_ways[SAMPLED_BUCKETS];

// The way comes first, so that the pages of the later ways are seldom touched.
static _Atomic uintptr_t sampled_blocks[WAYS][SAMPLED_BUCKETS];

// A leak checker or a garbage collector would take a plain address for a reference.
static uintptr_t disguise(const void *block)
{
    return ~(uintptr_t)block;
}

bool sampling_renew(struct gap_stream *stream)
{
    if (sender_connect())
        return sender_renew_gap(stream) && !thread_sampler.is_muted;
    stream->left = sender_is_alone() ? INT64_MAX : 0;
    return false;
}

void *sampling_take(void *block, size_t size, struct gap_stream *stream)
{
    if (sampling_renew(stream)) {
        sampling_remember(block);
        sender_send((struct heap_event){MESSAGE_ALLOCATED, true, .address = (uintptr_t)block, .size = size});
    }
    return block;
}

bool sampling_sees_malloc(void)
{
    bool was_muted = thread_sampler.is_muted;
    thread_sampler.is_muted = true;
    free(malloc(1)); // An allocator's first block may take a mapping, which counts too.
    uint64_t count = thread_sampler.count;
    free(malloc(1));
    thread_sampler.is_muted = was_muted;
    return thread_sampler.count != count;
}

void sampling_remember(const void *block)
{
    size_t bucket = bucket_of(block);
    for (unsigned way = 0; way < WAYS; way++) {
        if (!(atomic_fetch_or(&sampled_ways[bucket], (uint8_t)(1 << way)) & 1 << way)) {
            sampled_blocks[way][bucket] = disguise(block);
            return;
        }
    }
    atomic_fetch_or(&sampled_ways[bucket], OVERFLOWED);
}

bool sampling_forget(const void *block)
{
    size_t bucket = bucket_of(block);
    unsigned ways = block ? sampled_ways[bucket] : 0;
    for (unsigned way = 0; way < WAYS; way++) {
        if (ways & 1U << way && sampled_blocks[way][bucket] == disguise(block)) {
            sampled_blocks[way][bucket] = 0;
            atomic_fetch_and(&sampled_ways[bucket], (uint8_t) ~(1 << way));
            return true;
        }
    }
    return ways & OVERFLOWED;
}

void sampling_release(const void *block)
{
    if (sampling_forget(block))
        sender_send((struct heap_event){MESSAGE_FREED, .address = (uintptr_t)block});
}

// With the parent's gaps, all its children would take their first sample at the same byte.
static void begin_child(void)
{
    for (size_t i = 0; i < HEAP_STREAMS; i++)
        thread_sampler.streams[i] = (struct gap_stream){0};
    sender_own_memory();
}

// This is what pthread_atfork() calls in glibc. It is weak so that a program with another C library still starts.
int register_atfork(void (*prepare)(void), void (*parent)(void), void (*child)(void),
                    void *library) __asm__("__register_atfork") __attribute__((weak, visibility("default")));

__attribute__((constructor)) static void start(void)
{
    if (!sender_connect())
        return;
    __typeof__(register_atfork) *add_handlers = register_atfork;
    if (!add_handlers)
        add_handlers = dlsym(RTLD_DEFAULT, "pthread_atfork");
    if (add_handlers)
        add_handlers(NULL, NULL, begin_child, NULL);
}
