#include "analysis/annotation.h"

#include "analysis/filter.h"
#include "base/sort.h"
#include "base/text.h"

struct owner {
    struct code_place {
        uint64_t address, module;
    } place;
    uint32_t name;
};

struct ranked_function {
    struct annotated_function function;
    const char *name, *module;
};

// Returns each frame's function, as an array to free(). An inlined frame belongs to the function at its address.
static uint32_t *assign_frames(const struct profile *profile, annotated_functions *functions)
{
    AUTO_FREE_TABLE TABLE(struct owner) owners = {0};
    for_each (frame, &profile->frames) {
        if (!frame->address || frame->inlined)
            continue;
        struct owner *owner = table_entry(&owners, (&(struct code_place){frame->address, frame->module}));
        if (strcmp(profile_text(profile, frame->name), profile_text(profile, owner->name)) > 0)
            owner->name = frame->name; // Folded functions have several names, and the choice must not vary.
    }
    AUTO_FREE_TABLE TABLE(struct annotated_function) found = {0};
    uint32_t *rows = allocate_nones(profile->frames.count);
    for (uint32_t i = 0; i < profile->frames.count; i++) {
        const struct frame *frame = &profile->frames.items[i];
        if (frame->kind == FRAME_MARKER)
            continue;
        uint32_t owner = table_find(&owners, (&(struct code_place){frame->address, frame->module}));
        struct function_key key = {owner == NONE ? frame->name : owners.items[owner].name, frame->module};
        rows[i] = table_intern(&found, &key);
        vector_push(&found.items[rows[i]].frames, i);
    }
    for_each (function, &found)
        vector_push(functions, *function);
    return rows;
}

static int compare_functions(const void *first, const void *second)
{
    const struct ranked_function *a = first, *b = second;
    int order = COMPARE(b->function.cost.self.weight, a->function.cost.self.weight);
    order = order ? order : COMPARE(b->function.cost.total.weight, a->function.cost.total.weight);
    order = order ? order : strcmp(a->name, b->name);
    return order ? order : strcmp(a->module, b->module);
}

static void list_addresses(struct annotated_function *function, const struct profile *profile)
{
    for_each (frame, &function->frames)
        vector_push(&function->addresses, profile->frames.items[*frame].address);
    vector_sort_by_number(&function->addresses);
    uint64_t previous = 0;
    vector_keep_if(address, &function->addresses, *address != previous && (previous = *address));
}

bool annotated_functions_find(annotated_functions *functions, const struct profile *profile, const char *pattern,
                              struct error *error)
{
    AUTO_FREE bool *matches = allocate(profile->frames.count, sizeof *matches);
    if (pattern && !mark_matching_frames(profile, pattern, matches, error))
        return false;
    AUTO_FREE uint32_t *rows = assign_frames(profile, functions);
    AUTO_FREE struct cost *costs = cost_by_row(profile, rows, functions->count);
    AUTO_FREE VECTOR(struct ranked_function) ranking = {0};
    for_each (function, functions) {
        function->cost = costs[function - functions->items];
        bool is_wanted = !pattern;
        for_each (frame, &function->frames)
            is_wanted |= matches[*frame];
        uint32_t module = function->key.module == NONE ? 0 : profile->modules.items[function->key.module].key.path;
        if (is_wanted && function->cost.total.count)
            vector_push(&ranking, (struct ranked_function){*function, profile_text(profile, function->key.name),
                                                           profile_text(profile, module)});
        else
            vector_free(&function->frames);
    }
    vector_sort(&ranking, compare_functions);
    functions->count = 0;
    for_each (ranked, &ranking) {
        list_addresses(&ranked->function, profile);
        vector_push(functions, ranked->function);
    }
    return functions->count ||
           fail(error, "no function with samples matches '%s'. `perflame report --limit 0` lists them",
                pattern ? pattern : "");
}

void annotated_functions_free(annotated_functions *functions)
{
    for_each (function, functions) {
        vector_free(&function->frames);
        vector_free(&function->addresses);
    }
    vector_free(functions);
}

static int compare_lines(const void *first, const void *second, void *profile)
{
    const struct line_key *a = first, *b = second;
    int order = strcmp(profile_text(profile, a->file), profile_text(profile, b->file));
    order = order ? order : COMPARE(a->line, b->line);
    return order ? order : strcmp(profile_text(profile, a->function), profile_text(profile, b->function));
}

static void weigh_lines(struct annotation *annotation, const struct profile *profile)
{
    AUTO_FREE_TABLE TABLE(struct line_key) keys = {0};
    AUTO_FREE uint32_t *rows = allocate_nones(profile->frames.count);
    for_each (number, &annotation->function->frames) {
        const struct frame *frame = &profile->frames.items[*number];
        rows[*number] = table_intern(&keys, (&(struct line_key){frame->name, frame->file, frame->line}));
    }
    AUTO_FREE struct cost *costs = cost_by_row(profile, rows, keys.count);
    for (size_t i = 0; i < keys.count; i++)
        if (costs[i].total.count)
            vector_push(&annotation->lines, (struct annotated_line){keys.items[i], costs[i]});
    if (annotation->lines.count)
        qsort_r(annotation->lines.items, annotation->lines.count, sizeof *annotation->lines.items, compare_lines,
                (void *)profile);
}

static void weigh_inlined_calls(struct annotation *annotation, const struct profile *profile)
{
    const struct listing *listing = &annotation->listing;
    AUTO_FREE index_vector frames = {0};
    for (size_t i = 0; i < listing->instructions.count; i++) {
        struct cost cost = annotation->costs.each[i];
        stack_frames(&listing->chains, cost.total.count ? listing->instructions.items[i].chain : EMPTY_STACK, &frames);
        uint32_t call = NONE;
        for (size_t depth = frames.count; depth > 1; depth--) {
            const struct frame *caller = &profile->frames.items[frames.items[depth - 1]];
            struct inlined_key key = {call, profile->frames.items[frames.items[depth - 2]].name, caller->file,
                                      caller->line};
            call = table_intern(&annotation->inlined, &key);
            vector_push(&annotation->inlined.items[call].instructions, (uint32_t)i);
        }
        if (call != NONE)
            amount_add(&annotation->inlined.items[call].cost.self, cost.self);
    }
    for_each (call, &annotation->inlined)
        call->cost.total = instruction_costs_of_set(&annotation->costs, &call->instructions).total;
}

void annotation_weigh(struct annotation *annotation, const struct profile *profile)
{
    const struct listing *listing = &annotation->listing;
    weigh_lines(annotation, profile);
    if (!listing->instructions.count)
        return;
    AUTO_FREE uint32_t *rows = allocate_nones(profile->frames.count);
    for_each (frame, &annotation->function->frames)
        rows[*frame] = listing_find(listing, profile->frames.items[*frame].address - listing->slide);
    annotation->costs = instruction_costs_of(profile, rows, listing->instructions.count);
    annotation->loops = find_loops(listing, &annotation->costs);
    weigh_inlined_calls(annotation, profile);
}

void annotation_free(struct annotation *annotation)
{
    listing_free(&annotation->listing);
    instruction_costs_free(&annotation->costs);
    vector_free(&annotation->lines);
    for_each (call, &annotation->inlined)
        vector_free(&call->instructions);
    table_free(&annotation->inlined);
    loops_free(&annotation->loops);
}

// A profile has only an event's name. Tracepoints and the kernel's software events are exact.
static bool is_hardware_event(const char *name)
{
    static const char *const parts[] = {"cycles", "instructions", "branches",    "misses", "-references",
                                        "-loads", "-stores",      "-prefetches", "/",      "."};
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        if (strstr(name, parts[i]))
            return true;
    size_t digits = *name == 'r' ? strspn(name + 1, "0123456789abcdefABCDEF") : 0;
    return digits && (!name[1 + digits] || name[1 + digits] == ':');
}

const char *imprecise_event(const struct profile *profile)
{
    for_each (event, &profile->events) {
        const char *name = profile_text(profile, event->key.name), *modifiers = strpbrk(name, ":/");
        modifiers = modifiers && strrchr(modifiers, '/') ? strrchr(modifiers, '/') : modifiers;
        // One p promises only a constant skid.
        bool is_precise = !strstr(name, "clock") && modifiers && (strstr(modifiers, "pp") || strchr(modifiers, 'P'));
        bool is_counted = event->kind == EVENT_ON_CPU || is_hardware_event(name);
        if (event->shown && is_counted && !is_precise && !profile->trace.is_exact)
            return name;
    }
    return NULL;
}
