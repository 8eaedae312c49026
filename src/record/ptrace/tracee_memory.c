#include "record/ptrace/tracee_memory.h"

#include "base/file.h"
#include "base/system.h"

#include <sys/ptrace.h>
#include <unistd.h>

bool tracee_read(uint32_t tid, uint64_t address, void *into, size_t size)
{
    AUTO_CLOSE int memory = open_process_memory(tid);
    return pread(memory, into, size, (off_t)address) == (ssize_t)size;
}

bool tracee_write(uint32_t tid, uint64_t address, const void *bytes, size_t size)
{
    for (size_t done = 0; done < size; done += sizeof(long)) {
        long word = size - done < sizeof word ? ptrace(PTRACE_PEEKDATA, tid, address + done, 0) : 0;
        memcpy(&word, (const char *)bytes + done, MIN(size - done, sizeof word));
        if (ptrace(PTRACE_POKEDATA, tid, address + done, word) != 0)
            return false;
    }
    return true;
}

uint64_t tracee_auxiliary_value(uint32_t tid, uint64_t type)
{
    AUTO_FREE char *path = format_string("/proc/%u/auxv", tid);
    struct file file;
    uint64_t value = 0;
    if (file_open(&file, NULL, path)) {
        for (struct cursor entries = cursor_over(file.bytes, false); cursor_left(&entries) && !entries.failed;) {
            uint64_t key = read_u64(&entries), number = read_u64(&entries);
            value = key == type ? number : value;
        }
        file_close(&file);
    }
    return value;
}
