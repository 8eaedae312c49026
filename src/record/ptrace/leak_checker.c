#include "record/ptrace/leak_checker.h"

#include "base/file.h"
#include "base/lines.h"
#include "base/system.h"
#include "base/text.h"

#include <unistd.h>

// LeakSanitizer alone reserves this much, and AddressSanitizer more.
enum { LEAK_SANITIZER_TERABYTES = 4 };

_Static_assert(sizeof(struct leak_checker_key) == 2 * sizeof(uint32_t), "a hash key has no padding");

static bool switches_off(struct bytes environment, const char *variable)
{
    struct cursor rest = cursor_over(environment, false);
    for (struct cursor entry; next_piece(&rest, '\0', &entry);)
        if (line_starts_with(entry, variable))
            return memmem(entry.next, cursor_left(&entry), "detect_leaks=0", strlen("detect_leaks=0")) != NULL;
    return false;
}

// The runtime may be linked statically and stripped, but it has its memory at fixed addresses: AddressSanitizer's
// shadow, or LeakSanitizer's heap. LeakSanitizer alone does not read ASAN_OPTIONS.
static bool checks_leaks(uint32_t tid, uint32_t terabytes)
{
    AUTO_FREE char *maps = read_text_file("/proc/%u/maps", tid), *path = format_string("/proc/%u/environ", tid);
    bool has_shadow = maps && (starts_with(maps, "7fff7000-") || strstr(maps, "\n7fff7000-"));
    bool has_heap = maps && terabytes == LEAK_SANITIZER_TERABYTES &&
                    (strstr(maps, "\n500000000000-") || strstr(maps, "\n600000000000-"));
    CLEANUP(file_close) struct file environment = {0};
    if (!(has_shadow || has_heap) || !file_open(&environment, NULL, path))
        return has_shadow || has_heap;
    return !switches_off(environment.bytes, "LSAN_OPTIONS=") &&
           !(has_shadow && switches_off(environment.bytes, "ASAN_OPTIONS="));
}

// The size of the address space is cheap to read, and changes when the runtime starts or the process calls exec.
bool leak_checker_is_present(leak_checker_cache *cache, uint32_t pid, uint32_t tid)
{
    AUTO_FREE char *pages = read_text_file("/proc/%u/statm", tid);
    uint32_t terabytes = pages ? (uint32_t)((uint64_t)strtoul(pages, NULL, 10) * (uint64_t)getpagesize() >> 40) : 0;
    if (terabytes < LEAK_SANITIZER_TERABYTES)
        return false;
    struct leak_checker_verdict *verdict = table_entry(cache, &((struct leak_checker_key){pid, terabytes}));
    if (!verdict->is_known)
        verdict->checks_leaks = checks_leaks(tid, terabytes);
    verdict->is_known = true;
    return verdict->checks_leaks;
}
