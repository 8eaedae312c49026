// Prints an input's schedule and marks, tab-separated, as the writers get them.
#include "base/text.h"
#include "formats/import.h"

#include <inttypes.h>
#include <stdio.h>

static int tid_of(const struct profile *profile, uint32_t thread)
{
    return thread == NONE ? -1 : (int)profile->threads.items[thread].tid;
}

static void end_line(const struct profile *profile, uint32_t string)
{
    text_buffer text = {0};
    text_add_printable(&text, profile_text(profile, string));
    puts(text_string(&text));
    vector_free(&text);
}

int main(int count, char **arguments)
{
    static const char *const kinds[] = {"running", "waiting", "blocked", "interrupt", "softirq"};
    struct profile profile;
    profile_init(&profile);
    struct error error = {"usage: print_timeline INPUT"};
    bool loaded = count == 2 &&
                  import_profile(&profile, arguments[1], &(struct load_options){.timeline = true, .jobs = 1}, &error);
    for_each (activity, &profile.timeline.schedule) {
        printf("%s\t%" PRIu64 "\t%" PRIu64 "\t%d\t%d\t%d\t", kinds[activity->kind], activity->start, activity->end,
               tid_of(&profile, activity->thread), (int)activity->cpu, tid_of(&profile, activity->waker));
        end_line(&profile, activity->name);
    }
    for_each (mark, &profile.timeline.marks) {
        printf("%s\t%" PRIu64 "\t%" PRIu64 "\t%d\t%d\t-1\t", profile_text(&profile, mark->name), mark->time, mark->time,
               tid_of(&profile, mark->thread), (int)mark->cpu);
        end_line(&profile, mark->fields);
    }
    if (!loaded)
        fprintf(stderr, "%s\n", error.message);
    profile_free(&profile);
    return !loaded;
}
