#include "record/ptrace/short_call.h"

#include "base/system.h"
#include "base/text.h"
#include "record/ptrace/tracee_memory.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/major.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <sys/xattr.h>
#include <unistd.h>

// The kernel transfers at most this many bytes in one call.
enum { LARGEST_TRANSFER = 0x7ffff000, ABSENT = -1 };

// A transfer's list of buffers lies on the thread's stack, which may be small. A longer list takes several transfers.
enum { MOST_BUFFERS = 32 };

// What a call does, and which of its arguments is which.
struct call_shape {
    long number;
    enum { READS_DEVICE, READS_RANDOM, RECEIVES, WRITES, COPIES, SPLICES } kind;
    enum { ONE_BUFFER, BUFFERS, MESSAGE, MESSAGES } layout;
    int descriptor, buffer, size, flags, offset;
};

// Only a fatal signal shortens tee, process_vm_readv, process_vm_writev, or a read or write of a regular file.
static const struct call_shape shapes[] = {
    {SYS_read, READS_DEVICE, ONE_BUFFER, 0, 1, 2, ABSENT, ABSENT},
    {SYS_pread64, READS_DEVICE, ONE_BUFFER, 0, 1, 2, ABSENT, 3},
    {SYS_readv, READS_DEVICE, BUFFERS, 0, 1, 2, ABSENT, ABSENT},
    {SYS_preadv, READS_DEVICE, BUFFERS, 0, 1, 2, ABSENT, 3},
    {SYS_preadv2, READS_DEVICE, BUFFERS, 0, 1, 2, ABSENT, 3},
    {SYS_getrandom, READS_RANDOM, ONE_BUFFER, ABSENT, 0, 1, ABSENT, ABSENT},
    {SYS_recvfrom, RECEIVES, ONE_BUFFER, 0, 1, 2, 3, ABSENT},
    {SYS_recvmsg, RECEIVES, MESSAGE, 0, 1, ABSENT, 2, ABSENT},
    {SYS_recvmmsg, RECEIVES, MESSAGES, 0, 1, 2, 3, ABSENT},
    {SYS_write, WRITES, ONE_BUFFER, 0, 1, 2, ABSENT, ABSENT},
    {SYS_pwrite64, WRITES, ONE_BUFFER, 0, 1, 2, ABSENT, 3},
    {SYS_writev, WRITES, BUFFERS, 0, 1, 2, ABSENT, ABSENT},
    {SYS_pwritev, WRITES, BUFFERS, 0, 1, 2, ABSENT, 3},
    {SYS_pwritev2, WRITES, BUFFERS, 0, 1, 2, ABSENT, 3},
    {SYS_sendto, WRITES, ONE_BUFFER, 0, 1, 2, 3, ABSENT},
    {SYS_sendmsg, WRITES, MESSAGE, 0, 1, ABSENT, 2, ABSENT},
    {SYS_sendmmsg, WRITES, MESSAGES, 0, 1, 2, 3, ABSENT},
    {SYS_sendfile, COPIES, ONE_BUFFER, 0, ABSENT, 3, ABSENT, ABSENT},
    {SYS_copy_file_range, COPIES, ONE_BUFFER, 2, ABSENT, 4, ABSENT, ABSENT},
    {SYS_splice, SPLICES, ONE_BUFFER, 0, ABSENT, 4, 5, ABSENT},
    {SYS_vmsplice, SPLICES, BUFFERS, 0, 1, 2, 3, ABSENT},
};

// A struct iovec, whose address is the thread's.
struct remote_buffer {
    uint64_t address, size;
};

_Static_assert(!REGISTERS_ARE_KNOWN || sizeof(struct remote_buffer) == sizeof(struct iovec), "it is a struct iovec");

// One call that goes on with the original. `data` is put on the thread's stack, as far as it is used.
struct transfer {
    struct system_call call;
    struct transfer_data {
        struct msghdr message;
        struct remote_buffer buffers[MOST_BUFFERS];
    } data;
    size_t buffer_count;
};

static uint64_t argument(const struct short_call *call, int index)
{
    return index == ABSENT ? 0 : call->original.arguments[index];
}

static bool is_stream_socket(const char *path)
{
    char protocol[32] = "";
    getxattr(path, "system.sockprotoname", protocol, sizeof protocol - 1);
    return strstr(protocol, "TCP") || equal_strings(protocol, "UNIX-STREAM");
}

static bool blocks(const struct short_call *call)
{
    AUTO_FREE char *facts =
        read_text_file("/proc/%u/fdinfo/%d", call->tid, (int)argument(call, call->shape->descriptor));
    const char *flags = facts ? strstr(facts, "flags:") : NULL;
    bool is_blocking = flags && !(strtoul(flags + strlen("flags:"), NULL, 8) & O_NONBLOCK);
    return is_blocking && !(argument(call, call->shape->flags) & MSG_DONTWAIT);
}

// These devices fill any buffer, unless a signal comes.
static bool is_endless_device(const struct stat *status)
{
    enum { ZERO = 5, URANDOM = 9 };
    return S_ISCHR(status->st_mode) && major(status->st_rdev) == MEM_MAJOR && minor(status->st_rdev) >= ZERO &&
           minor(status->st_rdev) <= URANDOM;
}

// recvmmsg counts its timeout down in place.
static bool waits_for_more_messages(const struct short_call *call)
{
    struct timespec left = {.tv_sec = 1};
    if (argument(call, 4))
        tracee_read(call->tid, argument(call, 4), &left, sizeof left);
    return !(argument(call, call->shape->flags) & (MSG_WAITFORONE | MSG_OOB)) && (left.tv_sec || left.tv_nsec);
}

static bool waits_for_all_bytes(const struct short_call *call, const char *path)
{
    return (argument(call, call->shape->flags) & (MSG_WAITALL | MSG_PEEK)) == MSG_WAITALL && is_stream_socket(path);
}

static char *descriptor_link(const struct short_call *call)
{
    return format_string("/proc/%u/fd/%d", call->tid, (int)argument(call, call->shape->descriptor));
}

// Most short reads are the right answer: a pipe has no more, or a file has ended. These calls come up short only for a
// signal or an error, and an error shows again when they go on. A splice goes on only with what is there already.
static bool would_have_gone_on(const struct short_call *call)
{
    const struct call_shape *shape = call->shape;
    if (shape->kind == READS_RANDOM)
        return true;
    AUTO_FREE char *path = descriptor_link(call);
    struct stat status;
    bool would = stat(path, &status) == 0;
    if (would && shape->kind == READS_DEVICE)
        would = is_endless_device(&status);
    else if (would && shape->kind == SPLICES)
        would = is_endless_device(&status) || S_ISFIFO(status.st_mode);
    else if (would && shape->kind == RECEIVES)
        would = (shape->layout == MESSAGES ? waits_for_more_messages(call) : waits_for_all_bytes(call, path)) &&
                blocks(call);
    else if (would && shape->kind == WRITES)
        would = !S_ISREG(status.st_mode) && !S_ISBLK(status.st_mode) && blocks(call);
    else if (would)
        would = !S_ISFIFO(status.st_mode) && blocks(call);
    return would;
}

// Copies the thread's list of buffers, less the first `done` bytes. Returns whether any bytes remain.
static bool plan_buffers(const struct short_call *call, uint64_t address, uint64_t count, uint64_t done,
                         struct transfer *next)
{
    struct remote_buffer buffers[IOV_MAX];
    if (count > IOV_MAX || !tracee_read(call->tid, address, buffers, count * sizeof *buffers))
        return false;
    uint64_t room = LARGEST_TRANSFER - MIN(done, LARGEST_TRANSFER);
    for (size_t i = 0; i < count && next->buffer_count < MOST_BUFFERS; i++) {
        uint64_t skipped = MIN(done, buffers[i].size), size = MIN(buffers[i].size - skipped, room);
        if (size)
            next->data.buffers[next->buffer_count++] = (struct remote_buffer){buffers[i].address + skipped, size};
        done -= skipped;
        room -= size;
    }
    return next->buffer_count > 0;
}

// The control data has gone with the first bytes. Descriptors that arrive end a call of their own accord.
static bool plan_message(const struct short_call *call, uint64_t address, uint64_t done, struct transfer *next)
{
    struct msghdr message;
    bool writes = call->shape->kind == WRITES;
    if (!tracee_read(call->tid, address, &message, sizeof message) || (!writes && message.msg_controllen) ||
        !plan_buffers(call, (uintptr_t)message.msg_iov, message.msg_iovlen, done, next))
        return false;
    next->call = (struct system_call){writes ? SYS_sendmsg : SYS_recvmsg,
                                      {argument(call, call->shape->descriptor), 0, argument(call, call->shape->flags)}};
    next->data.message.msg_iovlen = next->buffer_count;
    return true;
}

// On a stream, the last message that the call has counted may be incomplete. It is finished before the others.
static bool plan_messages(struct short_call *call, struct transfer *next)
{
    const struct call_shape *shape = call->shape;
    uint64_t rest = argument(call, shape->buffer) + call->done * sizeof(struct mmsghdr);
    uint64_t last = rest - sizeof(struct mmsghdr), length = last + offsetof(struct mmsghdr, msg_len);
    uint64_t count = MIN((uint32_t)argument(call, shape->size), IOV_MAX);
    char *path = descriptor_link(call);
    bool is_whole = shape->kind == WRITES ? !is_stream_socket(path) : !waits_for_all_bytes(call, path);
    free(path);
    if (!is_whole && tracee_read(call->tid, length, &call->length, sizeof call->length) &&
        plan_message(call, last, call->length, next)) {
        call->length_address = length;
        return true;
    }
    next->call.arguments[shape->buffer] = rest;
    next->call.arguments[shape->size] = count - call->done;
    return call->done < count && (shape->kind == WRITES || waits_for_more_messages(call));
}

// Returns false if the call has transferred all that it was asked to.
static bool plan_transfer(struct short_call *call, struct transfer *next)
{
    const struct call_shape *shape = call->shape;
    uint64_t address = argument(call, shape->buffer), size = argument(call, shape->size);
    *next = (struct transfer){.call = call->original};
    uint64_t *arguments = next->call.arguments;
    call->length_address = 0;
    if (shape->layout == MESSAGES)
        return plan_messages(call, next);
    if (shape->layout == MESSAGE)
        return plan_message(call, address, call->done, next);
    if (shape->kind == SPLICES)
        arguments[shape->flags] |= SPLICE_F_NONBLOCK;
    if (shape->offset != ABSENT && arguments[shape->offset] != UINT64_MAX)
        arguments[shape->offset] += call->done;
    if (shape->layout == BUFFERS) {
        plan_buffers(call, address, size, call->done, next);
        return (arguments[shape->size] = next->buffer_count) > 0;
    }
    if (shape->buffer != ABSENT)
        arguments[shape->buffer] += call->done;
    arguments[shape->size] = MIN(size, LARGEST_TRANSFER) - call->done;
    return call->done < MIN(size, LARGEST_TRANSFER);
}

// The trampoline goes into the padding at the end of the vDSO, of which the process then has a private copy.
static uint64_t install_trampoline(uint32_t tid)
{
    uint64_t start = tracee_auxiliary_value(tid, AT_SYSINFO_EHDR), present[TRAMPOLINE_WORDS];
    Elf64_Ehdr header;
    if (!start || !tracee_read(tid, start, &header, sizeof header))
        return 0;
    uint64_t page = (uint64_t)getpagesize(),
             used = start + header.e_shoff + (uint64_t)header.e_shnum * header.e_shentsize;
    uint64_t address = (used + page - 1) / page * page - sizeof present;
    if (!header.e_shnum || address < used || !tracee_read(tid, address, present, sizeof present))
        return 0;
    bool is_there = memcmp(present, trampoline_code, sizeof present) == 0;
    return is_there || tracee_write(tid, address, trampoline_code, sizeof present) ? address : 0;
}

// Until the registers are written, the thread would return the count so far. Fails if its stack has no room.
static bool start_transfer(const struct short_call *call, struct transfer *next)
{
    size_t size =
        next->buffer_count ? offsetof(struct transfer_data, buffers) + next->buffer_count * sizeof(struct iovec) : 0;
    uint64_t data = registers_free_stack(&call->registers) - size, frame = data - sizeof(struct trampoline_frame);
    uint64_t buffers = data + offsetof(struct transfer_data, buffers);
    next->data.message.msg_iov = (void *)(uintptr_t)buffers; // NOLINT(performance-no-int-to-ptr)
    if (next->buffer_count)
        next->call.arguments[call->shape->buffer] = call->shape->layout == BUFFERS ? buffers : data;
    struct trampoline_frame saved = registers_trampoline_frame(&call->registers);
    saved.result = call->done;
    saved.sum_address = call->length_address ? call->length_address : frame + offsetof(struct trampoline_frame, result);
    saved.addend = call->length_address ? call->length : call->done;
    if (!tracee_write(call->tid, data, &next->data, size) || !tracee_write(call->tid, frame, &saved, sizeof saved))
        return false;
    thread_registers registers = call->registers;
    registers_repeat_call(&registers, &next->call, call->trampoline, frame);
    registers_write(call->tid, &registers);
    return true;
}

bool short_call_begin(struct short_call *call, uint32_t tid, bool has_real_signal)
{
    *call = (struct short_call){.tid = tid};
    int64_t result;
    if (!registers_read(tid, &call->registers) || !registers_get_call(&call->registers, &call->original, &result))
        return false;
    // Calls such as epoll_wait fail rather than restart. A close or a connect has taken effect and must not be
    // repeated.
    if (result == -EINTR && call->original.number != SYS_close && call->original.number != SYS_connect) {
        registers_set_result(&call->registers, -ERESTARTNOHAND);
        registers_write(tid, &call->registers);
    }
    for (size_t i = 0; i < COUNT_OF(shapes); i++)
        call->shape = shapes[i].number == call->original.number ? &shapes[i] : call->shape;
    if (result <= 0 || !call->shape || has_real_signal)
        return false;
    call->done = (uint64_t)result;
    struct transfer next;
    if (!plan_transfer(call, &next) || !would_have_gone_on(call))
        return false;
    call->trampoline = install_trampoline(tid);
    return start_transfer(call, &next);
}

bool short_call_advance(struct short_call *call)
{
    thread_registers registers;
    struct system_call last;
    int64_t result;
    if (!registers_read(call->tid, &registers) || !registers_get_call(&registers, &last, &result))
        return false;
    if (result > 0 && call->length_address)
        tracee_write(call->tid, call->length_address, &(uint32_t){call->length + (uint32_t)result},
                     sizeof call->length);
    else if (result > 0)
        call->done += (uint64_t)result;
    // The thread leaves the trampoline before its frame is rewritten, in case we die in between.
    short_call_return(call);
    struct transfer next;
    return (result > 0 || result == -ERESTARTSYS || result == -EINTR) && plan_transfer(call, &next) &&
           start_transfer(call, &next);
}

void short_call_return(struct short_call *call)
{
    registers_set_result(&call->registers, (int64_t)call->done);
    registers_write(call->tid, &call->registers);
}
