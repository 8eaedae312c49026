#include "record/heap/channel.h"

#include "base/clock.h"
#include "base/subprocess.h"
#include "base/system.h"
#include "record/heap/gaps.h"

#include <errno.h>
#include <limits.h>
#include <linux/futex.h>
#include <sys/shm.h>
#include <sys/syscall.h>
#include <unistd.h>

bool channel_open(struct channel *channel, uint64_t mean, struct error *error)
{
    channel->id = shmget(IPC_PRIVATE, sizeof *channel->shared, 0600 | SHM_NORESERVE);
    void *memory = channel->id < 0 ? NULL : shmat(channel->id, NULL, 0);
    int failure = errno;
    shmctl(channel->id, IPC_RMID, NULL); // Linux lets others attach it all the same.
    if (!memory || (intptr_t)memory == -1)
        return fail(error, "--heap needs %zu MB of System V shared memory: %s. `ipcs -l` shows the limits",
                    sizeof *channel->shared / 1000000 + 1, strerror(failure));
    channel->shared = memory;
    channel->shared->magic = HEAP_MAGIC;
    heap_gaps_draw(&channel->shared->gaps, mean, clock_now(CLOCK_REALTIME));
    return true;
}

static void wake_all(_Atomic uint32_t *word)
{
    syscall(SYS_futex, word, FUTEX_WAKE, INT_MAX);
}

// A futex cannot be polled, so this thread turns the doorbell into the signal that ends the recorder's waits.
static void *listen_to_doorbell(void *context)
{
    struct channel *channel = context;
    while (!channel->is_closing) {
        struct timespec patience =
            channel->shared->is_doorbell_mute ? (struct timespec){.tv_nsec = 200000} : (struct timespec){.tv_sec = 1};
        if (atomic_exchange(&channel->shared->doorbell, 0))
            kill(getpid(), SIGCHLD);
        else
            syscall(SYS_futex, &channel->shared->doorbell, FUTEX_WAIT, 0, &patience);
    }
    return NULL;
}

void channel_listen(struct channel *channel, bool holds_all)
{
    channel->shared->holds_all = holds_all;
    sigset_t mask = block_all_signals();
    channel->has_listener = pthread_create(&channel->listener, NULL, listen_to_doorbell, channel) == 0;
    pthread_sigmask(SIG_SETMASK, &mask, NULL);
}

// Takes back the slots of threads that have ended while they wrote.
static void sweep(struct channel *channel)
{
    for (size_t slot = 0; slot < HEAP_SLOTS; slot++) {
        uint32_t state = channel->shared->states[slot], tid = state / SLOT_PHASES;
        if (state % SLOT_PHASES == SLOT_WRITING && state == channel->writing[slot] &&
            strchr("ZX", thread_state(tid, tid)))
            atomic_compare_exchange_strong(&channel->shared->states[slot], &state, 0);
        channel->writing[slot] = state;
    }
}

static void beat(struct channel *channel)
{
    channel->shared->heartbeat++;
    channel->shared->is_stalled = false;
}

static int compare_times(const void *first, const void *second)
{
    const struct received_message *a = first, *b = second;
    return a->message.event.time != b->message.event.time ? COMPARE(a->message.event.time, b->message.event.time)
                                                          : COMPARE(a->slot, b->slot);
}

void channel_receive(struct channel *channel, uint64_t until, received_vector *messages)
{
    messages->count = 0;
    bool is_usable = false;
    for (uint32_t slot = 0; slot < HEAP_SLOTS; slot++) {
        uint32_t state = channel->shared->states[slot];
        is_usable |= state % SLOT_PHASES != SLOT_WRITING;
        if (state % SLOT_PHASES < SLOT_READY)
            continue;
        struct received_message received = {channel->shared->slots[slot].message, slot, state};
        uint64_t *time = &received.message.event.time;
        if (*time > until && *time > clock_now(CLOCK_MONOTONIC)) // Its process has a time namespace.
            *time = until;
        if (*time <= until)
            vector_push(messages, received);
    }
    vector_sort(messages, compare_times);
    if (is_usable)
        beat(channel);
    if (until >= channel->next_sweep) {
        channel->next_sweep = until + NANOSECONDS_PER_SECOND / 2;
        sweep(channel);
    }
}

void channel_release(struct channel *channel, const struct received_message *received)
{
    channel->shared->states[received->slot] = 0;
    if (is_thread_held(received))
        wake_all(&channel->shared->states[received->slot]);
    beat(channel);
}

void channel_end_round(struct channel *channel)
{
    wake_all(&channel->shared->heartbeat);
    if (channel->shared->is_doorbell_mute)
        wake_all(&channel->shared->doorbell);
}

void channel_hold_process(struct channel *channel, uint32_t pid)
{
    channel->shared->held_pids[pid % HEAP_PIDS] = pid;
}

void channel_describe_caller(struct channel *channel, uint64_t return_address, uint8_t words)
{
    // A store would take the line out of the cache of every thread that allocates.
    uint8_t *entry = &channel->shared->frame_words[return_address % HEAP_CALLERS];
    if (words && *entry != words)
        *entry = words;
}

void channel_close(struct channel *channel)
{
    if (!channel->shared)
        return;
    channel->shared->is_stalled = true;
    channel->is_closing = true;
    channel->shared->doorbell = 1;
    wake_all(&channel->shared->doorbell);
    if (channel->has_listener)
        pthread_join(channel->listener, NULL);
    shmdt(channel->shared);
    channel->shared = NULL;
}
