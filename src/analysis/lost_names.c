#include "analysis/lost_names.h"

#include "analysis/cost.h"
#include "base/text.h"

static bool lacks_names(const struct module *module)
{
    return module->state != MODULE_FOUND || (module->file && !module->has_symbols);
}

// Returns an array to free(), by module of `profile`: the module of `other` that has the same name, preferring one that
// has its names; or NONE.
static uint32_t *find_namesakes(const struct profile *profile, const struct profile *other)
{
    CLEANUP(string_table_free) struct string_table names = {0};
    AUTO_FREE uint32_t *by_name = allocate_nones(1 + profile->modules.count + other->modules.count);
    for (uint32_t i = 0; i < other->modules.count; i++) {
        uint32_t *found = &by_name[intern_string(&names, profile_text(other, other->modules.items[i].name))];
        if (*found == NONE || lacks_names(&other->modules.items[*found]))
            *found = i;
    }
    uint32_t *namesakes = allocate(profile->modules.count, sizeof *namesakes);
    for (size_t i = 0; i < profile->modules.count; i++)
        namesakes[i] = by_name[intern_string(&names, profile_text(profile, profile->modules.items[i].name))];
    return namesakes;
}

struct lost_names lost_names_find(const struct profile *profile, const struct profile *other, double least_share)
{
    struct lost_names lost = {0};
    for_each (sample, &profile->samples)
        lost.all_samples += sample->amount.count;
    AUTO_FREE uint32_t *rows = allocate_nones(profile->frames.count);
    for_each (frame, &profile->frames)
        if (frame->unnamed && frame->module != NONE && lacks_names(&profile->modules.items[frame->module]))
            rows[frame - profile->frames.items] = frame->module;
    AUTO_FREE struct cost *costs = cost_by_row(profile, rows, profile->modules.count);
    AUTO_FREE uint32_t *namesakes = find_namesakes(profile, other);
    for_each (module, &profile->modules) {
        const struct cost *cost = &costs[module - profile->modules.items];
        uint32_t number = namesakes[module - profile->modules.items];
        const struct module *namesake = number == NONE ? NULL : &other->modules.items[number];
        // A stripped C library is at the root of every stack, so a file that was found counts by its own samples.
        uint64_t samples = module->state == MODULE_FOUND ? cost->self.count : cost->total.count;
        bool is_named_in_other = namesake && !lacks_names(namesake);
        bool matters = is_named_in_other ? (double)samples >= least_share * (double)lost.all_samples
                                         : module->state != MODULE_FOUND && samples > lost.all_samples / 2;
        bool is_in_both = namesake && !is_named_in_other;
        // A loss on one side is the graver one.
        bool is_worse = !lost.module || (is_in_both == lost.is_lost_in_both ? samples > lost.samples : !is_in_both);
        if (samples && matters && is_worse)
            lost = (struct lost_names){module, samples, lost.all_samples, is_in_both};
    }
    return lost;
}
