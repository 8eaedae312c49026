#include "record/ptrace/set_id.h"

#include "base/file.h"
#include "base/system.h"
#include "record/ptrace/registers.h"
#include "record/ptrace/tracee_memory.h"

#include <elf.h>
#include <sys/syscall.h>
#include <sys/xattr.h>
#include <unistd.h>

bool set_id_was_withheld(uint32_t pid)
{
    AUTO_FREE char *path = format_string("/proc/%u/exe", pid);
    struct stat status;
    return stat(path, &status) == 0 &&
           ((status.st_mode & S_ISUID && status.st_uid != tracee_auxiliary_value(pid, AT_EUID)) ||
            (status.st_mode & S_ISGID && status.st_gid != tracee_auxiliary_value(pid, AT_EGID)) ||
            getxattr(path, "security.capability", NULL, 0) > 0);
}

// A second exec that failed could not be undone. The name may be a script's, or a descriptor's that is closed by now.
static bool names_own_program(uint32_t pid, const char *name)
{
    AUTO_FREE char *named = format_string("/proc/%u/%s/%s", pid, *name == '/' ? "root" : "cwd", name);
    AUTO_FREE char *running = format_string("/proc/%u/exe", pid);
    struct stat first, second;
    return stat(named, &first) == 0 && stat(running, &second) == 0 && is_same_file(&first, &second);
}

// A new program's stack holds the count of its arguments, then those, a null pointer, and its environment.
void set_id_repeat_exec(uint32_t pid)
{
    thread_registers registers;
    if (!registers_read(pid, &registers))
        return;
    char name[4096] = "";
    uint64_t name_address = tracee_auxiliary_value(pid, AT_EXECFN), stack = registers_stack_pointer(&registers),
             count = 0;
    AUTO_CLOSE int memory = open_process_memory(pid);
    bool is_read = pread(memory, &count, sizeof count, (off_t)stack) == sizeof count &&
                   pread(memory, name, sizeof name - 1, (off_t)name_address) > 0;
    uint64_t arguments = stack + sizeof count;
    struct system_call call = {SYS_execve, {name_address, arguments, arguments + (count + 1) * sizeof count}};
    if (is_read && names_own_program(pid, name) && registers_inject_call(pid, &registers, &call))
        registers_write(pid, &registers);
}
