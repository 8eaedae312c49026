#include "profile/timeline_sort.h"

static int compare_threads(const struct profile *profile, uint32_t first, uint32_t second)
{
    if (first == second || first == NONE || second == NONE)
        return COMPARE(first, second);
    const struct thread *a = &profile->threads.items[first], *b = &profile->threads.items[second];
    return a->tid != b->tid ? COMPARE(a->tid, b->tid)
                            : strcmp(profile_text(profile, a->name), profile_text(profile, b->name));
}

// From the leaves down, by name.
static int compare_stacks(const struct profile *profile, uint32_t first, uint32_t second)
{
    while (first != second && first != EMPTY_STACK && second != EMPTY_STACK) {
        int order = strcmp(profile_text(profile, profile_top_frame(profile, first)->name),
                           profile_text(profile, profile_top_frame(profile, second)->name));
        if (order)
            return order;
        first = stack_at(&profile->stacks, first).caller;
        second = stack_at(&profile->stacks, second).caller;
    }
    return COMPARE(first != EMPTY_STACK, second != EMPTY_STACK);
}

static int compare_samples(const void *first, const void *second, void *profile)
{
    const struct timed_sample *a = first, *b = second;
    if (a->time != b->time)
        return COMPARE(a->time, b->time);
    int order = compare_threads(profile, a->thread, b->thread);
    order = order ? order : a->event != b->event ? COMPARE(a->event, b->event) : COMPARE(a->cpu, b->cpu);
    order = order ? order : COMPARE(a->weight, b->weight);
    return order ? order : compare_stacks(profile, a->stack, b->stack);
}

static int compare_spans(const void *first, const void *second, void *profile)
{
    const struct span *a = first, *b = second;
    int order = a->start != b->start ? COMPARE(a->start, b->start) : compare_threads(profile, a->thread, b->thread);
    return order ? order : COMPARE(b->end, a->end);
}

static int compare_marks(const void *first, const void *second, void *profile)
{
    const struct mark *a = first, *b = second;
    (void)profile;
    return a->time != b->time ? COMPARE(a->time, b->time) : COMPARE(a->cpu, b->cpu);
}

static int compare_activities(const void *first, const void *second, void *profile)
{
    const struct activity *a = first, *b = second;
    int order = a->start != b->start ? COMPARE(a->start, b->start) : compare_threads(profile, a->thread, b->thread);
    return order ? order : a->end != b->end ? COMPARE(a->end, b->end) : COMPARE(a->cpu, b->cpu);
}

static int compare_lifetimes(const void *first, const void *second, void *profile)
{
    const struct lifetime *a = first, *b = second;
    return a->start != b->start ? COMPARE(a->start, b->start) : compare_threads(profile, a->thread, b->thread);
}

struct sorting {
    size_t size;
    int (*compare)(const void *first, const void *second, void *profile);
    struct profile *profile;
};

static inline __attribute__((always_inline)) char *end_of_run(struct sorting by, char *item, const char *end)
{
    while (item < end && (item += by.size) < end && by.compare(item - by.size, item, by.profile) <= 0)
        continue;
    return item;
}

// Stable, and quick on what is nearly in order, as recordings are: it merges the ascending runs that it finds.
static inline __attribute__((always_inline)) void merge_runs(struct sorting by, void *items, size_t count)
{
    size_t size = count * by.size;
    if (count < 2 || end_of_run(by, items, (char *)items + size) == (char *)items + size)
        return;
    char *spare = reallocate(NULL, count, by.size), *from = items, *to = spare;
    for (size_t pairs = 2; pairs > 1;) {
        char *left = from, *out = to;
        for (pairs = 0; left < from + size; pairs++) {
            char *middle = end_of_run(by, left, from + size), *right = middle;
            char *end = end_of_run(by, middle, from + size);
            for (; left < middle || right < end; out += by.size) {
                bool takes_right = left == middle || (right < end && by.compare(right, left, by.profile) < 0);
                memcpy(out, takes_right ? right : left, by.size);
                *(takes_right ? &right : &left) += by.size;
            }
            left = end;
        }
        char *merged = to;
        to = from;
        from = merged;
    }
    if (from != items)
        memcpy(items, from, size);
    free(spare);
}

#define sort_list(list, compare)                                                                                       \
    merge_runs((struct sorting){sizeof *(list)->items, compare, profile}, (list)->items, (list)->count)

void timeline_sort(struct profile *profile)
{
    struct timeline *timeline = &profile->timeline;
    sort_list(&timeline->samples, compare_samples);
    sort_list(&timeline->spans, compare_spans);
    sort_list(&timeline->marks, compare_marks);
    sort_list(&timeline->schedule, compare_activities);
    sort_list(&timeline->lifetimes, compare_lifetimes);
}
