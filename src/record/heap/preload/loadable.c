// The system calls are made directly, because the C library's functions would be points of cancellation.
#include "record/heap/preload/loadable.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

// As in the kernel.
enum { FIRST_LINE_SIZE = 256, MOST_INTERPRETERS = 5 };

// NOLINTNEXTLINE(bugprone-reserved-identifier)
__attribute__((visibility("hidden"))) extern const Elf64_Ehdr __ehdr_start;

union file_start {
    Elf64_Ehdr elf;
    char text[FIRST_LINE_SIZE + 1];
};

// Opening a pipe or a device would have effects.
static bool is_executable(int folder, const char *path)
{
    struct stat status;
    return syscall(SYS_newfstatat, folder, path, &status, 0) == 0 && S_ISREG(status.st_mode) &&
           syscall(SYS_faccessat, folder, path, X_OK) == 0;
}

// What cannot be read is left zeroed.
static union file_start read_start(int folder, const char *path)
{
    union file_start start = {.text = ""};
    long file = !*path                        ? folder
                : is_executable(folder, path) ? syscall(SYS_openat, folder, path, O_RDONLY | O_CLOEXEC | O_NONBLOCK)
                                              : -1;
    if (file >= 0)
        syscall(SYS_pread64, file, start.text, FIRST_LINE_SIZE, 0L);
    if (file >= 0 && *path)
        syscall(SYS_close, file);
    return start;
}

static bool is_foreign(int folder, const char *path)
{
    union file_start start = read_start(folder, path);
    for (int depth = 0; depth < MOST_INTERPRETERS && strncmp(start.text, "#!", 2) == 0; depth++) {
        char *interpreter = start.text + 2 + strspn(start.text + 2, " \t");
        interpreter[strcspn(interpreter, " \t\n")] = 0;
        start = read_start(AT_FDCWD, interpreter);
    }
    return strncmp(start.text, ELFMAG, SELFMAG) == 0 &&
           (start.elf.e_ident[EI_CLASS] != ELFCLASS64 || start.elf.e_machine != __ehdr_start.e_machine);
}

static bool is_foreign_in_path(const char *name)
{
    const char *folders = getenv("PATH") ?: "/bin:/usr/bin";
    for (size_t length, name_size = strlen(name) + 1;; folders += length + 1) {
        length = strcspn(folders, ":");
        if (length + name_size < PATH_MAX) {
            char path[length + 1 + name_size];
            memcpy(path, folders, length);
            path[length] = '/';
            memcpy(path + length + (length > 0), name, name_size);
            if (is_executable(AT_FDCWD, path))
                return is_foreign(AT_FDCWD, path);
        }
        if (!folders[length])
            return false;
    }
}

// faccessat() judges by the real user, and without the capabilities that an exec takes away.
bool can_load(struct program program, const char *library)
{
    int error_number = errno;
    bool can =
        !program.path || (syscall(SYS_faccessat, AT_FDCWD, library, R_OK) == 0 &&
                          !(program.searches && !strchr(program.path, '/') ? is_foreign_in_path(program.path)
                                                                           : is_foreign(program.folder, program.path)));
    errno = error_number;
    return can;
}
