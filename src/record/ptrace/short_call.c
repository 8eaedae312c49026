#include "record/ptrace/short_call.h"

#include "base/system.h"
#include "base/text.h"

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

// The kernel's own results, which ask for a restart, and the most bytes that it transfers in one call.
enum { ERESTARTSYS = 512, ERESTARTNOHAND = 514, LARGEST_TRANSFER = 0x7ffff000, ABSENT = -1 };

// Where a call has its arguments. A list of buffers is finished one buffer at a time, by `plain_number`.
struct call_shape {
    long number, plain_number;
    enum { READS_DEVICE, READS_RANDOM, RECEIVES, WRITES, COPIES } kind;
    enum { ONE_BUFFER, VECTOR_OF_BUFFERS, MESSAGE } layout;
    int descriptor, buffer, size, flags;
};

static const struct call_shape shapes[] = {
    {SYS_read, SYS_read, READS_DEVICE, ONE_BUFFER, 0, 1, 2, ABSENT},
    {SYS_pread64, SYS_pread64, READS_DEVICE, ONE_BUFFER, 0, 1, 2, ABSENT},
    {SYS_readv, SYS_read, READS_DEVICE, VECTOR_OF_BUFFERS, 0, 1, 2, ABSENT},
    {SYS_preadv, SYS_read, READS_DEVICE, VECTOR_OF_BUFFERS, 0, 1, 2, ABSENT},
    {SYS_preadv2, SYS_read, READS_DEVICE, VECTOR_OF_BUFFERS, 0, 1, 2, ABSENT},
    {SYS_getrandom, SYS_getrandom, READS_RANDOM, ONE_BUFFER, ABSENT, 0, 1, ABSENT},
    {SYS_recvfrom, SYS_recvfrom, RECEIVES, ONE_BUFFER, 0, 1, 2, 3},
    {SYS_recvmsg, SYS_recvfrom, RECEIVES, MESSAGE, 0, 1, ABSENT, 2},
    {SYS_write, SYS_write, WRITES, ONE_BUFFER, 0, 1, 2, ABSENT},
    {SYS_writev, SYS_write, WRITES, VECTOR_OF_BUFFERS, 0, 1, 2, ABSENT},
    {SYS_pwritev2, SYS_write, WRITES, VECTOR_OF_BUFFERS, 0, 1, 2, ABSENT},
    {SYS_sendto, SYS_sendto, WRITES, ONE_BUFFER, 0, 1, 2, 3},
    {SYS_sendmsg, SYS_sendto, WRITES, MESSAGE, 0, 1, ABSENT, 2},
    {SYS_sendfile, SYS_sendfile, COPIES, ONE_BUFFER, 0, ABSENT, 3, ABSENT},
    {SYS_copy_file_range, SYS_copy_file_range, COPIES, ONE_BUFFER, 2, ABSENT, 4, ABSENT},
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
    char *facts = read_text_file("/proc/%u/fdinfo/%d", call->tid, (int)argument(call, call->shape->descriptor));
    const char *flags = facts ? strstr(facts, "flags:") : NULL;
    bool is_blocking = flags && !(strtoul(flags + strlen("flags:"), NULL, 8) & O_NONBLOCK);
    free(facts);
    return is_blocking && !(argument(call, call->shape->flags) & MSG_DONTWAIT);
}

// Most short reads are the right answer: a pipe has no more, or a file has ended. These calls come up short only for a
// signal or an error, and an error shows again when they go on.
static bool would_have_gone_on(const struct short_call *call)
{
    const struct call_shape *shape = call->shape;
    if (shape->kind == READS_RANDOM)
        return true;
    char *path = format_string("/proc/%u/fd/%d", call->tid, (int)argument(call, shape->descriptor));
    struct stat status;
    bool would = stat(path, &status) == 0;
    if (would && shape->kind == READS_DEVICE) {
        enum { ZERO = 5, URANDOM = 9 };
        would = S_ISCHR(status.st_mode) && major(status.st_rdev) == MEM_MAJOR && minor(status.st_rdev) >= ZERO &&
                minor(status.st_rdev) <= URANDOM;
    } else if (would && shape->kind == RECEIVES) {
        would = (argument(call, shape->flags) & (MSG_WAITALL | MSG_PEEK)) == MSG_WAITALL && is_stream_socket(path) &&
                blocks(call);
    } else if (would) {
        would = (shape->kind == WRITES ? !S_ISREG(status.st_mode) : !S_ISFIFO(status.st_mode)) && blocks(call);
    }
    free(path);
    return would;
}

static bool read_memory(const struct short_call *call, uint64_t address, void *into, size_t size)
{
    int memory = open_process_memory(call->tid);
    bool is_read = pread(memory, into, size, (off_t)address) == (ssize_t)size;
    close(memory);
    return is_read;
}

// Finds what remains of the first buffer that is not done. Its size is 0 if there is none.
static struct iovec find_rest(const struct short_call *call)
{
    const struct call_shape *shape = call->shape;
    uint64_t address = argument(call, shape->buffer), count = argument(call, shape->size);
    struct iovec buffers[IOV_MAX];
    struct msghdr message = {0};
    if (shape->layout == MESSAGE) {
        // Descriptors that arrive end a call of their own accord.
        bool is_plain =
            read_memory(call, address, &message, sizeof message) && (shape->kind == WRITES || !message.msg_controllen);
        address = (uintptr_t)message.msg_iov;
        count = is_plain ? message.msg_iovlen : 0;
    }
    if (shape->layout == ONE_BUFFER) {
        buffers[0] = (struct iovec){(void *)(uintptr_t)address, count}; // NOLINT(performance-no-int-to-ptr)
        count = 1;
    } else if (count > IOV_MAX || !read_memory(call, address, buffers, count * sizeof *buffers)) {
        count = 0;
    }
    uint64_t skipped = call->done;
    for (size_t i = 0; i < count; skipped -= buffers[i++].iov_len)
        if (skipped < buffers[i].iov_len)
            return (struct iovec){
                (void *)((uintptr_t)buffers[i].iov_base + skipped), // NOLINT(performance-no-int-to-ptr)
                MIN(buffers[i].iov_len - skipped, LARGEST_TRANSFER - MIN(call->done, LARGEST_TRANSFER))};
    return (struct iovec){0};
}

static void transfer(const struct short_call *call, struct iovec rest)
{
    const struct call_shape *shape = call->shape;
    struct system_call next = call->original;
    if (shape->layout != ONE_BUFFER) {
        next = (struct system_call){
            shape->plain_number,
            {argument(call, shape->descriptor), (uintptr_t)rest.iov_base, rest.iov_len, argument(call, shape->flags)}};
    } else {
        if (shape->buffer != ABSENT)
            next.arguments[shape->buffer] = (uintptr_t)rest.iov_base;
        next.arguments[shape->size] = rest.iov_len;
    }
    thread_registers registers = call->registers;
    registers_repeat_call(&registers, &next);
    registers_write(call->tid, &registers);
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
    struct iovec rest = find_rest(call);
    if (!rest.iov_len || !would_have_gone_on(call))
        return false;
    transfer(call, rest);
    return true;
}

bool short_call_advance(struct short_call *call)
{
    thread_registers registers;
    struct system_call last;
    int64_t result;
    if (!registers_read(call->tid, &registers) || !registers_get_call(&registers, &last, &result))
        return false;
    call->done += (uint64_t)MAX(result, 0);
    struct iovec rest = find_rest(call);
    if (!rest.iov_len || call->is_abandoned || (result <= 0 && result != -ERESTARTSYS && result != -EINTR))
        return false;
    transfer(call, rest);
    return true;
}

void short_call_return(struct short_call *call)
{
    registers_set_result(&call->registers, (int64_t)call->done);
    registers_write(call->tid, &call->registers);
}
