#include "record/heap/preload/sender.h"

#include "record/heap/preload/seccomp.h"

#include <errno.h>
#include <linux/futex.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

// A recorder that shows no sign of life for this many waits is dead or stopped.
enum { WAIT_NANOSECONDS = 100000000, MOST_IDLE_WAITS = 20, SECOND = 1000000000 };

// The linker puts these at the two ends of this library.
// NOLINTNEXTLINE(bugprone-reserved-identifier)
__attribute__((visibility("hidden"))) extern const char __ehdr_start[], _end[];

const char *Py_GetVersion(void) __attribute__((weak));
#pragma weak pthread_getcpuclockid

static struct heap_channel *_Atomic channel;
static atomic_bool is_alone;
static uintptr_t first_stack_top;

static const uint8_t no_frames[HEAP_CALLERS];
const uint8_t *sender_frame_words = no_frames;

// The process whose memory this is. The kernel zeroes it in a copy of the memory, and so it differs from the caller's
// pid only in the child of a vfork.
static uint32_t *memory_owner;

// Returns the tid that the C library has noted for the thread, and has named its clock after. It is 0 in a program
// that an old glibc runs without threads.
static uint32_t noted_tid(void)
{
    enum { CLOCK_KIND_BITS = 3 };
    clockid_t clock;
    bool has_clock = pthread_getcpuclockid && pthread_getcpuclockid(pthread_self(), &clock) == 0;
    return has_clock ? ~(uint32_t)clock >> CLOCK_KIND_BITS : 0;
}

// The one thread of a new process has its pid.
void sender_own_memory(void)
{
    if (memory_owner)
        *memory_owner = seccomp_allows(NEED_SENDER_CALLS) ? (uint32_t)getpid() : noted_tid();
}

static void map_memory_owner(void)
{
    long page = syscall(SYS_mmap, NULL, SMALLEST_PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0L);
    if (page != -1 && syscall(SYS_madvise, page, SMALLEST_PAGE, MADV_WIPEONFORK) == 0)
        memory_owner = (uint32_t *)page; // NOLINT(performance-no-int-to-ptr)
    sender_own_memory();
}

static struct heap_channel *attach(void)
{
    const char *digits = getenv(HEAP_VARIABLE);
    // Newer headers of glibc turn strtol() into a function that musl lacks, and a program would then not start.
    unsigned id = 0;
    for (const char *digit = digits; digit && *digit; digit++)
        id = id * 10 + (unsigned)(*digit - '0');
    struct heap_channel *memory = digits ? shmat((int)id, NULL, 0) : NULL;
    if (!memory || (intptr_t)memory == -1)
        return NULL;
    if (memory->magic == HEAP_MAGIC)
        return memory;
    shmdt(memory);
    return NULL;
}

bool sender_connect(void)
{
    static atomic_flag was_tried = ATOMIC_FLAG_INIT;
    // Before the C library has its environment, a sanitizer may be setting up the functions that we call.
    if (channel || !environ || atomic_flag_test_and_set(&was_tried))
        return channel;
    int error_number = errno;
    first_stack_top = getauxval(AT_RANDOM); // The kernel puts these bytes above the first frame.
    channel = attach();
    is_alone = !channel;
    if (channel) {
        sender_frame_words = channel->frame_words;
        map_memory_owner();
        sender_send((struct heap_event){.kind = MESSAGE_STARTED});
    }
    errno = error_number;
    return channel;
}

bool sender_is_alone(void)
{
    return is_alone;
}

struct address_range sender_range(size_t number)
{
    uintptr_t page = (uintptr_t)getpagesize(), end = number ? (uintptr_t)(channel + 1) : (uintptr_t)_end;
    return (struct address_range){number ? (uintptr_t)channel : (uintptr_t)__ehdr_start,
                                  (end + page - 1) / page * page};
}

static uint64_t count_gap_entry(void)
{
    return channel->gap_entries++;
}

bool sender_renew_gap(struct gap_stream *stream)
{
    return gap_stream_renew(stream, &channel->gaps, count_gap_entry);
}

uint64_t sender_now(void)
{
    struct timespec now = {.tv_nsec = 1};
    if (seccomp_allows(NEED_CLOCK))
        clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * SECOND + (uint64_t)now.tv_nsec;
}

static void ring_doorbell(void)
{
    bool was_ringing = atomic_exchange(&channel->doorbell, 1);
    if (!seccomp_allows(NEED_SENDER_CALLS))
        channel->is_doorbell_mute = true;
    else if (!was_ringing)
        syscall(SYS_futex, &channel->doorbell, FUTEX_WAKE, 1);
}

// Waits for the recorder to change a word, and returns false if it has stalled. The waits are counted, and not timed as
// a whole, because the recorder may have been stopped and resumed together with this process.
static bool await_change(_Atomic uint32_t *word, uint32_t value)
{
    ring_doorbell();
    for (unsigned idle_waits = 0; *word == value && !channel->is_stalled;) {
        uint32_t heartbeat = channel->heartbeat;
        uint64_t end = sender_now() + WAIT_NANOSECONDS;
        for (uint64_t now; *word == value && (now = sender_now()) < end;)
            if (seccomp_allows(NEED_SENDER_CALLS))
                syscall(SYS_futex, word, FUTEX_WAIT, value, &(struct timespec){0, (long)(end - now)});
        idle_waits = channel->heartbeat == heartbeat ? idle_waits + 1 : 0;
        if (idle_waits == MOST_IDLE_WAITS)
            channel->is_stalled = true;
    }
    return *word != value;
}

// Returns HEAP_SLOTS if there is none to be had. The lowest slots come first, so that few pages are ever touched.
static unsigned claim_slot(uint32_t state)
{
    uint32_t heartbeat;
    do {
        heartbeat = channel->heartbeat;
        for (unsigned slot = 0; slot < HEAP_SLOTS; slot++)
            if (!channel->states[slot] && atomic_compare_exchange_strong(&channel->states[slot], &(uint32_t){0}, state))
                return slot;
    } while (await_change(&channel->heartbeat, heartbeat));
    return HEAP_SLOTS;
}

// Asks the kernel, with a call that moves no waiter and that most sandboxes allow.
static bool is_readable(uintptr_t address)
{
    return seccomp_allows(NEED_SENDER_CALLS) &&
           (syscall(SYS_futex, address, FUTEX_CMP_REQUEUE_PRIVATE, 0, 0, address, 0) >= 0 || errno == EAGAIN);
}

// Returns how many words lie between the stack pointer and the top of the thread's own stack. It is 0 if they do not
// fit in a slot, or if this is another stack, such as a coroutine's, whose end is unknown.
static size_t measure_stack(uintptr_t pointer)
{
    // The C library keeps a thread's control block above its stack, except for the first thread.
    uintptr_t control_block = (uintptr_t)pthread_self();
    uintptr_t top = control_block - pointer < first_stack_top - pointer ? control_block : first_stack_top;
    if (top - pointer > HEAP_STACK_WORDS * sizeof(uint64_t))
        return 0;
    // What lies between a coroutine's stack and the thread's may have been unmapped since the last sample.
    for (uintptr_t page = top / SMALLEST_PAGE - 1; page > pointer / SMALLEST_PAGE; page--)
        if (!is_readable(page * SMALLEST_PAGE))
            return 0;
    return (top - pointer) / sizeof(uint64_t);
}

// The frame that these registers describe must last until the stack has been read, so this is part of its caller.
static inline __attribute__((always_inline)) const uint64_t *save_registers(uint64_t (*registers)[HEAP_REGISTERS])
{
    const uint64_t *stack;
#if defined __x86_64__
    __asm__ volatile("mov %%rbx, 3*8(%2); mov %%rbp, 6*8(%2); mov %%rsp, 7*8(%2)\n"
                     "mov %%r12, 12*8(%2); mov %%r13, 13*8(%2); mov %%r14, 14*8(%2); mov %%r15, 15*8(%2)\n"
                     "lea 0(%%rip), %0; mov %0, 16*8(%2); mov %%rsp, %0"
                     : "=&a"(stack), "+m"(*registers)
                     : "d"(registers));
#elif defined __aarch64__
    __asm__ volatile("stp x19, x20, [%2, 19*8]; stp x21, x22, [%2, 21*8]; stp x23, x24, [%2, 23*8]\n"
                     "stp x25, x26, [%2, 25*8]; stp x27, x28, [%2, 27*8]; stp x29, x30, [%2, 29*8]\n"
                     "adr %0, .; str %0, [%2, 32*8]; mov %0, sp; str %0, [%2, 31*8]"
                     : "=&r"(stack), "+m"(*registers)
                     : "r"(registers));
#endif
    return stack;
}

static void copy_stack(struct heap_slot *slot, const uint64_t *stack)
{
    size_t count = measure_stack((uintptr_t)stack);
    // A sanitizer would intercept memcpy(), and object to a read across frames.
    for (size_t i = 0; i < count; i++)
        slot->stack[i] = stack[i];
    slot->message.stack_words = count;
    slot->message.thread_pointer = (uintptr_t)pthread_self();
    slot->message.library_start = (uintptr_t)__ehdr_start;
    slot->message.library_end = (uintptr_t)_end;
}

// An interpreter's frames lie on the heap. The recorder names the processes that have one, but only after a sample.
static bool must_hold_still(uint32_t pid)
{
    return Py_GetVersion || channel->holds_all || channel->held_pids[pid % HEAP_PIDS] == pid;
}

static void publish(unsigned slot, uint32_t owner, bool must_hold)
{
    _Atomic uint32_t *state = &channel->states[slot];
    *state = owner + (must_hold ? SLOT_HELD : SLOT_READY);
    if (must_hold && !await_change(state, owner + SLOT_HELD))
        atomic_compare_exchange_strong(state, &(uint32_t){owner + SLOT_HELD}, owner + SLOT_READY);
    else if (slot == HEAP_SLOTS / 2)
        ring_doorbell();
}

struct thread_ids {
    uint32_t pid, tid;
};

// Until it calls exec, the child of a vfork works on its parent's heap, and so it has the ids of the thread that waits
// for it. Gives zeros if the ids cannot be known.
static struct thread_ids identify_thread(void)
{
    if (memory_owner && *memory_owner)
        return (struct thread_ids){*memory_owner, noted_tid() ?: *memory_owner};
    if (seccomp_allows(NEED_SENDER_CALLS))
        return (struct thread_ids){(uint32_t)getpid(), (uint32_t)syscall(SYS_gettid)};
    return (struct thread_ids){0};
}

void sender_send(struct heap_event event)
{
    if (!sender_connect())
        return;
    int error_number = errno;
    struct thread_ids ids = identify_thread();
    uint32_t owner = ids.tid * SLOT_PHASES;
    unsigned number = owner && seccomp_allows(NEED_CLOCK) ? claim_slot(owner + SLOT_WRITING) : HEAP_SLOTS;
    if (number == HEAP_SLOTS) {
        channel->lost++;
    } else {
        struct heap_slot *slot = &channel->slots[number];
        event.time = event.time ? event.time : sender_now();
        slot->message.event = event;
        slot->message.pid = ids.pid;
        slot->message.tid = ids.tid;
        if (event.is_sample)
            copy_stack(slot, save_registers(&slot->message.registers));
        bool must_hold = event.is_sample ? !slot->message.stack_words || must_hold_still(slot->message.pid)
                                         : event.kind == MESSAGE_BYPASSED; // The recorder names the program.
        publish(number, owner, must_hold);
    }
    errno = error_number;
}
