#include "profile/call_windows.h"

bool call_windows_add(call_windows *windows, uint32_t tid, uint64_t start, uint64_t end)
{
    struct thread_windows *thread = table_entry(windows, &tid);
    struct call_window *last = thread->windows.count ? vector_last(&thread->windows) : NULL;
    bool is_new = !last || end > last->end;
    if (last && start < last->end)
        last->end = MAX(last->end, end);
    else
        vector_push(&thread->windows, (struct call_window){end, start});
    return is_new;
}

const struct call_window *call_window_after(const call_windows *windows, uint32_t tid, uint64_t time)
{
    uint32_t number = table_find(windows, &tid);
    if (number == NONE)
        return NULL;
    const struct call_window *all = windows->items[number].windows.items;
    size_t count = windows->items[number].windows.count, index = count_up_to(all, count, sizeof *all, time);
    return index < count ? &all[index] : NULL;
}

uint64_t call_windows_time(const call_windows *windows)
{
    uint64_t time = 0;
    for_each (thread, windows)
        for_each (window, &thread->windows)
            time += window->end - window->start;
    return time;
}

void call_windows_free(call_windows *windows)
{
    for_each (thread, windows)
        vector_free(&thread->windows);
    table_free(windows);
}
