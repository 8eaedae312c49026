#include "import/naming.h"

#include <inttypes.h>

void take_trail(struct profile *profile, struct module *module, struct trail *trail, const char *used)
{
    module->state = trail->damage.count && !used ? MODULE_DAMAGED
                    : used                       ? MODULE_FOUND
                    : trail->refusals.count      ? MODULE_REFUSED
                                                 : MODULE_MISSING;
    module->file = profile_string(profile, used);
    module->searched.count = 0;
    if (trail->shortage)
        profile->shortage = profile_string(profile, trail->shortage);
    // Split units are looked for by several threads at once.
    vector_sort(&trail->damage, compare_strings);
    vector_sort(&trail->refusals, compare_strings);
    for_each (miss, &trail->misses)
        vector_push(&module->searched, profile_string(profile, *miss));
    if (trail->refusals.count)
        profile_note(profile, NOTE_WARNING, "not using %s%s%s", trail->refusals.items[0], used ? ". Using " : "",
                     used ? used : "");
    if (trail->damage.count)
        profile_note(profile, NOTE_WARNING, "%s", trail->damage.items[0]);
}

void add_unnamed_label(text_buffer *text, const char *module, uint64_t function_start)
{
    bool bracketed = *module == '[' && ends_with(module, "]");
    text_format(text, "[%.*s", (int)strlen(module) - 2 * bracketed, module + bracketed);
    if (function_start)
        text_format(text, "+0x%" PRIx64, function_start);
    text_add(text, "]");
}
