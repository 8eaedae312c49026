#include "record/event_names.h"

#include "base/library.h"
#include "base/system.h"
#include "base/text.h"
#include "formats/perf/event.h"

#include <ctype.h>
#include <math.h>
#include <stdio.h>

#define MODIFIERS "ukhIGHpPD"

static bool set_kind(struct perf_event_attr *attribute, uint32_t type, uint64_t config)
{
    attribute->type = type;
    attribute->config = config;
    return true;
}

static bool find_generic(const char *name, struct perf_event_attr *attribute)
{
    static const char *const aliases[][2] = {
        {"cpu-cycles", "cycles"},
        {"branch-instructions", "branches"},
        {"idle-cycles-frontend", "stalled-cycles-frontend"},
        {"idle-cycles-backend", "stalled-cycles-backend"},
        {"faults", "page-faults"},
        {"cs", "context-switches"},
        {"migrations", "cpu-migrations"},
    };
    for (size_t i = 0; i < COUNT_OF(aliases); i++)
        name = equal_strings(name, aliases[i][0]) ? aliases[i][1] : name;
    for (uint32_t type = PERF_TYPE_HARDWARE; type <= PERF_TYPE_SOFTWARE; type++)
        for (uint64_t config = 0; generic_event_name(type, config); config++)
            if (equal_strings(name, generic_event_name(type, config)))
                return set_kind(attribute, type, config);
    if (name[0] == 'r' && name[1] && !name[1 + strspn(name + 1, "0123456789abcdefABCDEFx")])
        return set_kind(attribute, PERF_TYPE_RAW, strtoull(name + 1, NULL, 16));
    return false;
}

bool cache_event_at(size_t number, struct cache_event *event)
{
    static const char *const caches[] = {"L1-dcache", "L1-icache", "LLC", "dTLB", "iTLB", "branch", "node"};
    static const char *const accesses[] = {"loads",       "stores",       "prefetches",
                                           "load-misses", "store-misses", "prefetch-misses"};
    size_t cache = number / COUNT_OF(accesses), access = number % COUNT_OF(accesses);
    if (cache >= COUNT_OF(caches))
        return false;
    snprintf(event->name, sizeof event->name, "%s-%s", caches[cache], accesses[access]);
    event->config = cache | access % 3 << 8 | access / 3 << 16;
    return true;
}

static bool find_cache(const char *name, struct perf_event_attr *attribute)
{
    struct cache_event event;
    for (size_t number = 0; cache_event_at(number, &event); number++)
        if (equal_strings(name, event.name))
            return set_kind(attribute, PERF_TYPE_HW_CACHE, event.config);
    return false;
}

// For cpu_atom/cycles/ and the like, which sysfs does not list.
static bool find_on_core(const char *name, struct perf_event_attr *attribute)
{
    return (find_generic(name, attribute) && attribute->type != PERF_TYPE_SOFTWARE) || find_cache(name, attribute);
}

// These are libpfm4's ABI: pfm_perf_encode_arg_t, PFM_PLM0 | PFM_PLM3, and PFM_OS_PERF_EVENT.
struct pfm_request {
    struct perf_event_attr *attribute;
    char **full_name;
    size_t size;
    int index, cpu, flags, padding;
};

enum { PFM_USER_AND_KERNEL = 9, PFM_FOR_PERF_EVENTS = 1 };

static bool find_with_libpfm(const char *name, struct perf_event_attr *attribute, bool *has_library)
{
    int (*initialise)(void), (*encode)(const char *name, int modes, int system, void *request);
    const struct library_function functions[] = {{"pfm_initialize", &initialise},
                                                 {"pfm_get_os_event_encoding", &encode}};
    struct perf_event_attr encoded = {.size = sizeof encoded};
    struct pfm_request request = {.attribute = &encoded, .size = sizeof request};
    *has_library = load_library("libpfm.so.4", functions, COUNT_OF(functions));
    if (!*has_library || initialise() != 0 || encode(name, PFM_USER_AND_KERNEL, PFM_FOR_PERF_EVENTS, &request) != 0)
        return false;
    attribute->config1 = encoded.config1;
    return set_kind(attribute, encoded.type, encoded.config);
}

// `format` is like "config:0-7,32-35".
static bool set_field(struct perf_event_attr *attribute, char *format, uint64_t value)
{
    const char *field = strsep(&format, ":");
    __u64 *config = equal_strings(field, "config")    ? &attribute->config
                    : equal_strings(field, "config1") ? &attribute->config1
                    : equal_strings(field, "config2") ? &attribute->config2
                                                      : NULL;
    if (config && !format)
        *config |= value;
    for (; config && format && isdigit((unsigned char)*format); format += *format == ',') {
        unsigned long bit = strtoul(format, &format, 10),
                      last = *format == '-' ? strtoul(format + 1, &format, 10) : bit;
        for (; bit <= last && bit < 64; bit++, value >>= 1)
            *config = (*config & ~(UINT64_C(1) << bit)) | (value & 1) << bit;
    }
    return config != NULL;
}

static void read_scale(struct event_list *list, struct named_event *event, const char *alias)
{
    AUTO_FREE char *scale = read_text_file(PMU_FOLDER "/%s/events/%s.scale", event->pmu->name, alias);
    AUTO_FREE char *unit = read_text_file(PMU_FOLDER "/%s/events/%s.unit", event->pmu->name, alias);
    double factor = scale ? strtod(scale, NULL) : 0;
    event->scale = isfinite(factor) && factor > 0 ? factor : 0;
    event->unit = unit && strcspn(unit, "\n") ? arena_copy(&list->arena, unit, strcspn(unit, "\n")) : NULL;
}

// The terms may use the fields and the named events of the event's PMU. Returns a term that is unknown, or NULL.
static const char *apply_terms(struct event_list *list, struct named_event *event, char *terms, bool nested)
{
    const struct pmu *pmu = event->pmu;
    for (char *term; (term = strsep(&terms, ",\n"));) {
        const char *key = strsep(&term, "=");
        uint64_t value = term ? strtoull(term, NULL, 0) : 1;
        AUTO_FREE char *format = pmu ? read_text_file(PMU_FOLDER "/%s/format/%s", pmu->name, key) : NULL;
        AUTO_FREE char *alias =
            !pmu || nested || format ? NULL : read_text_file(PMU_FOLDER "/%s/events/%s", pmu->name, key);
        bool known = true;
        if (equal_strings(key, "period") || equal_strings(key, "freq")) {
            event->attribute.freq = *key == 'f';
            event->attribute.sample_period = value;
        } else if (equal_strings(key, "name") && term) {
            event->name = term;
        } else if (alias) {
            known = !apply_terms(list, event, arena_copy_string(&list->arena, alias), true);
            read_scale(list, event, key);
        } else if (*key) {
            known = set_field(&event->attribute, format ? format : arena_copy_string(&list->arena, key), value) ||
                    (pmu && pmu->is_core && !term && find_on_core(key, &event->attribute));
        }
        if (!known)
            return key;
    }
    return NULL;
}

static void apply_modifiers(struct named_event *event, const char *letters)
{
    struct perf_event_attr *attribute = &event->attribute;
    if ((event->has_modes = strpbrk(letters, "ukh") != NULL)) {
        attribute->exclude_user = !strchr(letters, 'u');
        attribute->exclude_kernel = !strchr(letters, 'k');
        attribute->exclude_hv = !strchr(letters, 'h');
    }
    attribute->exclude_host = strchr(letters, 'G') && !strchr(letters, 'H');
    attribute->exclude_guest = strchr(letters, 'H') && !strchr(letters, 'G');
    attribute->exclude_idle = strchr(letters, 'I') != NULL;
    attribute->pinned = strchr(letters, 'D') != NULL;
    event->most_precise = strchr(letters, 'P') != NULL;
    unsigned precision = event->most_precise ? 3 : 0;
    for (; *letters; letters++)
        precision += *letters == 'p';
    attribute->precise_ip = MIN(precision, 3) & 3;
}

static bool add_tracepoints(struct event_list *list, struct named_event event, const char *pattern, struct error *error)
{
    AUTO_FREE string_vector names = {0};
    bool found = tracefs_match(&list->tracefs, pattern, &names, error);
    for_each (name, &names) {
        event.tracepoint = event.name = arena_copy_string(&list->arena, *name);
        set_kind(&event.attribute, PERF_TYPE_TRACEPOINT, tracefs_id(&list->tracefs, *name));
        vector_push(&list->events, event);
        free((char *)*name);
    }
    return found;
}

// An encoding from libpfm is for the one PMU that has its type, even if that is PERF_TYPE_RAW.
static void find_core_pmus(struct event_list *list, struct named_event *event, bool is_from_libpfm)
{
    uint32_t type = event->attribute.type;
    if (event->pmu ? !event->pmu->is_core : type == PERF_TYPE_SOFTWARE || type == PERF_TYPE_TRACEPOINT)
        return;
    struct pmu_list pmus = pmu_list_hybrid(&list->arena);
    for_each (pmu, &pmus)
        if (is_from_libpfm && pmu->type == type)
            event->pmu = pmu;
    if (event->pmu || type == PERF_TYPE_HARDWARE || type == PERF_TYPE_HW_CACHE || type == PERF_TYPE_RAW)
        event->core_pmus = pmus;
}

// NAME[:MODIFIERS] or NAME/TERMS/[MODIFIERS], where NAME may be a PMU.
static bool add_event(struct event_list *list, const char *written, struct error *error)
{
    struct named_event event = {.name = written, .attribute.size = sizeof event.attribute};
    char *rest = arena_copy_string(&list->arena, written), *name = strsep(&rest, "/"), *terms = strsep(&rest, "/");
    char *colon = strrchr(name, ':');
    if (!terms && colon && !colon[1 + strspn(colon + 1, MODIFIERS)]) {
        *colon = 0;
        rest = colon + 1;
    }
    rest = rest ? rest + (*rest == ':') : "";
    if (rest[strspn(rest, MODIFIERS)])
        return fail(error, "%s: '%s' is not made of the modifiers " MODIFIERS, written, rest);
    apply_modifiers(&event, rest);

    event.pmu = terms ? pmu_find(&list->arena, name) : NULL;
    event.attribute.type = event.pmu ? event.pmu->type : 0;
    const char *unknown = apply_terms(list, &event, terms, false);
    bool has_libpfm = true;
    bool is_known = event.pmu || find_generic(name, &event.attribute) || find_cache(name, &event.attribute);
    if (is_known || ((!strchr(name, ':') || strstr(name, "::") || isupper((unsigned char)*name)) &&
                     find_with_libpfm(name, &event.attribute, &has_libpfm))) {
        find_core_pmus(list, &event, !is_known);
        vector_push(&list->events, event);
    } else if (!strchr(name, ':')) {
        return fail(error, "%s: this machine has no such event. `perflame list` shows those it has%s", written,
                    has_libpfm ? "" : ". For the processor's own names, install libpfm4");
    } else if (!add_tracepoints(list, event, name, error)) {
        return false;
    }
    return !unknown || fail(error, "%s: '%s' is not one of its terms", written, unknown);
}

// Returns the length of a list's first item. Commas between slashes or braces do not end it.
static size_t measure_item(const char *names)
{
    bool in_terms = false, in_group = false;
    size_t length = 0;
    for (char next; (next = names[length]) && (next != ',' || in_terms || in_group); length++) {
        in_terms ^= next == '/';
        in_group = next == '{' || (in_group && next != '}');
    }
    return length;
}

// Spells a group's member with the group's modifiers after its own.
static const char *with_modifiers(struct arena *arena, const char *member, const char *modifiers)
{
    const char *colon = strrchr(member, ':');
    bool needs_colon = *modifiers && !strchr(member, '/') && !(colon && !colon[1 + strspn(colon + 1, MODIFIERS)]);
    return arena_format(arena, "%s%s%s", member, needs_colon ? ":" : "", modifiers);
}

// {EVENT,…}[:MODIFIERS]
static bool add_group(struct event_list *list, const char *written, struct error *error)
{
    size_t length = strcspn(written + 1, "{}");
    const char *end = written + 1 + length;
    if (*written != '{' || *end != '}' || !length || (end[1] && end[1] != ':'))
        return fail(error, "%s: write a group as {EVENT,EVENT} or {EVENT,EVENT}:MODIFIERS", written);
    const char *modifiers = end[1] ? end + 2 : "";
    size_t leader = list->events.count;
    for (const char *next = arena_copy(&list->arena, written + 1, length);; next++) {
        const char *member = arena_copy(&list->arena, next, measure_item(next));
        if (!add_event(list, with_modifiers(&list->arena, member, modifiers), error))
            return false;
        if (!*(next += strlen(member)))
            break;
    }
    for (size_t i = leader + 1; i < list->events.count; i++)
        list->events.items[i].joins_group = true;
    return true;
}

bool event_list_add(struct event_list *list, const char *names, struct error *error)
{
    for (const char *next = names;; next++) {
        const char *item = arena_copy(&list->arena, next, measure_item(next));
        if (!(strpbrk(item, "{}") ? add_group(list, item, error) : add_event(list, item, error)))
            return false;
        if (!*(next += strlen(item)))
            return true;
    }
}

void event_list_free(struct event_list *list)
{
    vector_free(&list->events);
    tracefs_close(&list->tracefs);
    arena_free(&list->arena);
}
