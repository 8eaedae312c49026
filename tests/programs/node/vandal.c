// A node addon that is one function, which never returns. For a second it overwrites the objects that its callers'
// frames lead to, and then it ends the process. It goes through /proc/self/mem, so that no address is unsafe.
#include <dlfcn.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

enum { MOST_OBJECTS = 1500, FIELDS = 12, STACK_WORDS = 400, DAMAGED_AT_ONCE = 150 };

typedef void *handle;
int napi_create_function(handle environment, const char *name, size_t length, handle (*function)(void), void *data,
                         handle *result);

static uint64_t objects[MOST_OBJECTS];
static size_t count;
static int memory;

// This code needs the libraries and its own stack.
static void note(uint64_t word)
{
    Dl_info library;
    uint64_t field;
    for (size_t i = 0; i < count; i++)
        if (objects[i] == word)
            return;
    if (count < MOST_OBJECTS && word % 8 == 1 && labs((long)(word - (uint64_t)&field)) > 1 << 23 &&
        pread(memory, &field, sizeof field, (off_t)word - 1) > 0 &&
        !dladdr((void *)word, &library)) // NOLINT(performance-no-int-to-ptr)
        objects[count++] = word;
}

static uint64_t garbage(uint64_t object)
{
    uint64_t noise = (uint64_t)random() << 33 ^ (uint64_t)random();
    uint64_t choices[] = {0, UINT64_MAX, noise, noise << 32, noise >> 40 << 32, object, objects[noise % count]};
    return choices[(size_t)random() % (sizeof choices / sizeof *choices)];
}

static handle vandalize(void)
{
    const uint64_t *stack = __builtin_frame_address(0);
    memory = open("/proc/self/mem", O_RDWR);
    for (size_t i = 0; i < STACK_WORDS; i++)
        note(stack[i]);
    for (size_t i = 0; i < count; i++) {
        uint64_t fields[FIELDS] = {0};
        if (pread(memory, fields, sizeof fields, (off_t)objects[i] - 1) > 0)
            for (size_t k = 1; k < FIELDS; k++)
                note(fields[k]);
    }
    // Each round is undone, since a heap that is all garbage would fail the first check of each sample.
    for (clock_t end = clock() + CLOCKS_PER_SEC; clock() < end;) {
        off_t places[DAMAGED_AT_ONCE];
        uint64_t saved[DAMAGED_AT_ONCE];
        for (size_t i = 0; i < DAMAGED_AT_ONCE; i++) {
            uint64_t object = objects[(size_t)random() % (1 + (size_t)random() % count)], value = garbage(object);
            places[i] = (off_t)object - 1 + random() % FIELDS * 8;
            if (pread(memory, &saved[i], 8, places[i]) != 8 || pwrite(memory, &value, 8, places[i]) != 8)
                places[i] = 0;
        }
        for (clock_t undo = clock() + CLOCKS_PER_SEC / 300; clock() < undo;)
            continue;
        for (size_t i = DAMAGED_AT_ONCE; i-- > 0;)
            if (places[i] && pwrite(memory, &saved[i], 8, places[i]) != 8)
                _exit(1);
    }
    _exit(0);
}

handle napi_register_module_v1(handle environment, handle exports)
{
    napi_create_function(environment, NULL, 0, vandalize, NULL, &exports);
    return exports;
}
