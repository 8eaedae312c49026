#include "builder/naming.h"

#include <inttypes.h>

void take_search_log(struct profile *profile, struct module *module, struct search_log *log, const char *used)
{
    module->state = log->damage.count && !used ? MODULE_DAMAGED
                    : used                     ? MODULE_FOUND
                    : log->refusals.count      ? MODULE_REFUSED
                                               : MODULE_MISSING;
    module->file = profile_string(profile, used);
    module->searched.count = 0;
    if (log->shortage)
        profile->shortage = profile_string(profile, log->shortage);
    // Split units are looked for by several threads at once.
    vector_sort(&log->damage, compare_strings);
    vector_sort(&log->refusals, compare_strings);
    for_each (miss, &log->misses)
        vector_push(&module->searched, profile_string(profile, *miss));
    if (log->refusals.count)
        profile_note(profile, NOTE_WARNING, "not using %s%s%s", log->refusals.items[0], used ? ". Using " : "",
                     used ? used : "");
    if (log->damage.count)
        profile_note(profile, NOTE_WARNING, "%s", log->damage.items[0]);
}

void add_unnamed_label(text_buffer *text, const char *module, uint64_t function_start)
{
    bool bracketed = *module == '[' && ends_with(module, "]");
    text_format(text, "[%.*s", (int)strlen(module) - 2 * bracketed, module + bracketed);
    if (function_start)
        text_format(text, "+0x%" PRIx64, function_start);
    text_add(text, "]");
}
