// The names of threads and the address spaces of processes, as they were at any time. Changes are applied in the order
// of time; between them, any number of threads may look things up.
#pragma once

#include "base/range_map.h"
#include "base/string_table.h"
#include "base/text.h"
#include "object/build_id.h"

#define KERNEL_PID UINT32_MAX
#define KERNEL_NAME "[kernel.kallsyms]"

enum mapped_kind {
    MAPPED_FILE,
    MAPPED_ANONYMOUS, // JIT code, if anything
    MAPPED_VDSO,
    MAPPED_SPECIAL, // [vsyscall] and the like
    MAPPED_JITDUMP,
    MAPPED_KERNEL,
    MAPPED_KERNEL_MODULE,
    MAPPED_KERNEL_SYMBOL, // a BPF program or a trampoline: the path is its name
};

// A file, shared by all the mappings that are known to be of it.
struct mapped_file {
    const char *path;
    enum mapped_kind kind;
    uint64_t inode, generation; // 0 when unknown
    struct build_id build_id;
    // An archive can hold several binaries, so each part that is mapped apart counts as a file. The vdso of 32-bit
    // processes is part 1.
    uint32_t part;
    uint64_t first_offset, end_offset; // of that part
    bool id_is_late;                   // The build id was read from the path when recording ended.
    uint32_t first_mapping;
    uint64_t first_mapped; // the time of that mapping
};

struct mapping {
    uint64_t start, end, offset;
    uint32_t file;
    uint32_t pid;    // the process that made it; its children inherit it
    bool is_program; // It is the first of an exec, and so cannot be unloaded.
};

// A mapping, a new name, an exec, a fork or an exit, in no file's format. `position` orders changes of one time.
struct task_change {
    uint64_t time, position;
    enum { CHANGE_MAP, CHANGE_NAME, CHANGE_EXEC, CHANGE_FORK, CHANGE_EXIT } kind;
    uint32_t pid, tid;
    uint32_t cpu;  // or NONE
    uint32_t text; // the path or the new name, in `strings`
    union {
        struct {
            uint64_t start, size, offset, inode, generation;
            struct build_id build_id;
            bool is_symbol;
        } map;
        struct {
            uint32_t pid, tid;
        } parent;
    };
};

typedef VECTOR(struct task_change) task_change_vector;

struct task {
    uint32_t id;   // a tid, and for a process's first thread its pid too
    history comms; // numbers in `comms`
    history space; // versions in `spaces`
};

// The time during which a thread had one name.
struct comm_interval {
    uint32_t name, pid, tid;
    uint32_t parent, parent_pid; // the thread that forked it, or NONE if the interval began with a new name
    uint64_t start, end;         // 0 when not seen
    bool exited;
};

struct file_entry {
    struct file_key {
        uint64_t inode;
        uint32_t path, build_id;
        uint64_t part;
    } key;
    uint32_t file;
};

// A zeroed set of tasks is empty.
struct tasks {
    struct string_table strings;
    VECTOR(struct mapped_file) files;
    VECTOR(struct mapping) mappings;
    struct range_maps spaces; // to mappings
    TABLE(struct task) tasks;
    VECTOR(struct comm_interval) comms; // a thread starts another with each name
    TABLE(struct file_entry) file_index;
    number_vector change_times;
    uint64_t last_time;
};

// Applies a change, which must be no earlier than the last.
void tasks_apply(struct tasks *tasks, const struct task_change *change);

// Whether the path of a mapping stands for memory that no file on a disk backs.
bool is_memory_path(const char *path);

// Returns the number of a file's mapping over which this change would put anonymous code, or NONE.
uint32_t tasks_file_mapping_under(const struct tasks *tasks, const struct task_change *change);

// Returns a number that is the same for all times between two changes, so that callers can cache the lookups below. A
// right `guess` saves the search.
static inline size_t tasks_epoch_at(const struct tasks *tasks, uint64_t time, size_t guess)
{
    const uint64_t *times = tasks->change_times.items;
    size_t count = tasks->change_times.count;
    bool is_right =
        guess <= count && (guess == 0 || times[guess - 1] <= time) && (guess == count || time < times[guess]);
    return is_right ? guess : count_up_to(times, count, sizeof *times, time);
}

// Returns the version in `spaces` of a process's address space, or EMPTY_RANGE_MAP.
uint32_t tasks_space_at(const struct tasks *tasks, uint32_t pid, uint64_t time);

// Returns the number in `comms` of a thread's comm interval, or NONE.
uint32_t tasks_comm_at(const struct tasks *tasks, uint32_t tid, uint64_t time);

// Returns the name that a thread has in a comm interval, which may be NONE. A stand-in for an unknown name lies in
// `spare`.
const char *tasks_comm_name(const struct tasks *tasks, uint32_t comm, uint32_t tid, struct short_text *spare);

void tasks_free(struct tasks *tasks);
