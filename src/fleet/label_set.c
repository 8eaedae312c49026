#include "fleet/label_set.h"

#include "analysis/cost.h"
#include "base/hash.h"
#include "base/text.h"
#include "fleet/rows.h"

#include <unistd.h>

struct label {
    const char *key, *value;
    bool is_derived;
};

typedef VECTOR(struct label) label_vector;

static bool is_program(const struct profile *profile, const struct module *module)
{
    const char *name = profile_text(profile, module->name);
    return module->kind == FRAME_USER && module->key.build_id && *name != '[' && !ends_with(name, ".so") &&
           !strstr(name, ".so.");
}

// That of the program that ran for longer than all the others together, or "".
static const char *main_build_id(const struct profile *profile)
{
    AUTO_FREE struct cost *costs = cost_by_module(profile);
    const struct module *modules = profile->modules.items;
    uint64_t all = 0;
    for (size_t i = 0; i < profile->modules.count; i++)
        all += is_program(profile, &modules[i]) ? costs[i].total.count : 0;
    for (size_t i = 0; i < profile->modules.count; i++)
        if (is_program(profile, &modules[i]) && costs[i].total.count > all / 2)
            return profile_text(profile, modules[i].key.build_id);
    return "";
}

static void set_label(label_vector *labels, struct label label)
{
    vector_keep_if(known, labels, !equal_strings(known->key, label.key));
    if (*label.value)
        vector_push(labels, label);
}

static int compare_labels(const void *a, const void *b)
{
    return strcmp(((const struct label *)a)->key, ((const struct label *)b)->key);
}

uint64_t put_labels(byte_buffer *row, const struct profile *profile, const string_vector *given)
{
    char own_host[256] = "";
    gethostname(own_host, sizeof own_host - 1);
    AUTO_FREE label_vector labels = {0};
    CLEANUP(arena_free) struct arena arena = {0};
    set_label(&labels, (struct label){"host", profile->host ? profile_text(profile, profile->host) : own_host, false});
    set_label(&labels, (struct label){"build_id", main_build_id(profile), true});
    for_each (text, given)
        set_label(&labels,
                  (struct label){arena_copy(&arena, *text, strcspn(*text, "=")), strchr(*text, '=') + 1, false});
    vector_sort(&labels, compare_labels);
    put_leb128(row, labels.count);
    for_each (label, &labels)
        put_text(row, label->key);
    put_leb128(row, labels.count);
    uint64_t series = 0;
    for_each (label, &labels) {
        put_text(row, label->value);
        if (!label->is_derived)
            series = XXH3_64bits_withSeed(label->value, strlen(label->value),
                                          XXH3_64bits_withSeed(label->key, strlen(label->key), series));
    }
    return series;
}
