#include "fleet/label_set.h"

#include "analysis/tally.h"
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
    uint32_t *rows = allocate_nones(profile->frames.count);
    for (size_t i = 0; i < profile->frames.count; i++) {
        uint32_t module = profile->frames.items[i].module;
        if (module != NONE && is_program(profile, &profile->modules.items[module]))
            rows[i] = module;
    }
    struct tally *tallies = tally_rows(profile, rows, profile->modules.count);
    uint64_t all = 0;
    for (size_t i = 0; i < profile->modules.count; i++)
        all += tallies[i].total.count;
    uint32_t build_id = 0;
    for (size_t i = 0; i < profile->modules.count; i++)
        if (tallies[i].total.count > all / 2)
            build_id = profile->modules.items[i].key.build_id;
    free(tallies);
    free(rows);
    return profile_text(profile, build_id);
}

static void set_label(label_vector *labels, struct label label)
{
    size_t kept = 0;
    for_each (known, labels)
        if (!equal_strings(known->key, label.key))
            labels->items[kept++] = *known;
    labels->count = kept;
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
    label_vector labels = {0};
    struct arena arena = {0};
    set_label(&labels, (struct label){"host", profile->host ? profile_text(profile, profile->host) : own_host, false});
    set_label(&labels, (struct label){"build_id", main_build_id(profile), true});
    for_each (text, given)
        set_label(&labels,
                  (struct label){arena_copy(&arena, *text, strcspn(*text, "=")), strchr(*text, '=') + 1, false});
    vector_sort(&labels, compare_labels);
    put_length(row, labels.count);
    for_each (label, &labels)
        put_text(row, label->key);
    put_length(row, labels.count);
    uint64_t series = 0;
    for_each (label, &labels) {
        put_text(row, label->value);
        if (!label->is_derived)
            series = XXH3_64bits_withSeed(label->value, strlen(label->value),
                                          XXH3_64bits_withSeed(label->key, strlen(label->key), series));
    }
    arena_free(&arena);
    vector_free(&labels);
    return series;
}
