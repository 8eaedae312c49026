#include "record/trace/unseen.h"

#include "base/sort.h"
#include "symbols/inlined_calls.h"

enum { MOST_NAMED = 5 };

// The inlined calls of one selector's functions.
struct inlining {
    uint64_t count;
    struct string_table callers;
};

struct inlining_search {
    const struct probe_plan *plan;
    const struct probed_file *file;
    bool of_matched; // which selectors are of interest
    struct inlining *found;
    struct function_name name;
};

static uint32_t choose_function(void *context, const char *function)
{
    struct inlining_search *search = context;
    const selector_vector *selectors = &search->plan->selectors;
    function_name_set(&search->name, function);
    for_each (selector, selectors)
        if (selector->has_matched == search->of_matched && selector_has_module(selector, search->file->path) &&
            selector_matches(selector, &search->name))
            return (uint32_t)(selector - selectors->items);
    return NONE;
}

static void count_call(void *context, uint32_t selector, const char *caller)
{
    struct inlining_search *search = context;
    function_name_set(&search->name, caller ? caller : "");
    search->found[selector].count++;
    intern_string(&search->found[selector].callers, search->name.bare.items);
}

// Returns one item for each selector, to free with inlinings_free(). Separate debug files are large and mostly the
// system's, so they are read only for a file that has traced functions.
static struct inlining *find_inlinings(struct probe_plan *plan, bool of_matched)
{
    struct inlining_search search = {plan, NULL, of_matched,
                                     .found = allocate(plan->selectors.count, sizeof *search.found)};
    for_each (file, &plan->files) {
        search.file = *file;
        if ((*file)->is_searched &&
            (of_matched ? (*file)->probes.count > 0
                        : (*file)->probes.count || !(*file)->gates.count || elf_section((*file)->elf, ".debug_info")))
            binary_visit_inlined_calls(&(*file)->binary,
                                       (struct inlined_call_visitor){choose_function, count_call, &search});
    }
    function_name_free(&search.name);
    return search.found;
}

static void inlinings_free(struct inlining *found, size_t count)
{
    for (size_t i = 0; i < count; i++)
        string_table_free(&found[i].callers);
    free(found);
}

static void add_names(text_buffer *text, const struct string_table *names)
{
    size_t count = string_count(names) - 1;
    for (uint32_t i = 0; i < MIN(count, MOST_NAMED); i++)
        text_format(text, "%s%s", i ? ", " : "", string_at(names, i + 1));
    if (count > MOST_NAMED)
        text_format(text, " and %zu more", count - MOST_NAMED);
}

static void add_inlining(text_buffer *text, const struct inlining *inlining)
{
    text_format(text, "inlined at %s call site%s, in ", with_commas(inlining->count).text, plural(inlining->count));
    add_names(text, &inlining->callers);
}

struct near_name {
    uint64_t distance;
    uint32_t name;
};

struct near_search {
    const struct selector *selector;
    const struct probed_file *file;
    struct function_name name;
    struct string_table names;
    VECTOR(struct near_name) found;
};

static void note_if_near(void *context, const char *symbol, uint64_t start, uint64_t end, bool is_indirect)
{
    (void)start, (void)end;
    struct near_search *search = context;
    function_name_set(&search->name, symbol);
    uint32_t distance = selector_distance(search->selector, &search->name);
    if (distance == NONE || is_indirect)
        return;
    AUTO_FREE char *name = format_string("%s%s%s", search->selector->module ? base_name(search->file->path) : "",
                                         search->selector->module ? ":" : "", search->name.bare.items);
    // The program's own names come before the C library's.
    if (!equal_strings(name, search->selector->text))
        vector_push(&search->found, (struct near_name){2 * (uint64_t)distance + (search->file->gates.count > 0),
                                                       intern_string(&search->names, name)});
}

static void add_near_names(text_buffer *text, struct probe_plan *plan, const struct selector *selector)
{
    struct near_search search = {.selector = selector};
    for_each (file, &plan->files)
        if ((search.file = *file)->is_searched)
            probed_file_visit_symbols(*file, note_if_near, &search);
    vector_sort_by_number(&search.found);
    CLEANUP(string_table_free) struct string_table nearest = {0};
    for_each (near, &search.found)
        if (string_count(&nearest) <= MOST_NAMED)
            intern_string(&nearest, string_at(&search.names, near->name));
    text_add(text, search.found.count ? ". Near names: "
                                      : ". `perflame report` shows the names; a stripped program needs its debug file");
    add_names(text, &nearest);
    function_name_free(&search.name);
    string_table_free(&search.names);
    vector_free(&search.found);
}

bool unseen_check_names(struct probe_plan *plan, struct error *error)
{
    if (*plan->refusal.message) {
        *error = plan->refusal;
        return false;
    }
    struct inlining *inlinings = NULL;
    AUTO_FREE text_buffer text = {0};
    for_each (selector, &plan->selectors) {
        if (selector->has_matched)
            continue;
        inlinings = inlinings ? inlinings : find_inlinings(plan, false);
        const struct inlining *inlining = &inlinings[selector - plan->selectors.items];
        text_add(&text, text.count ? ". Also, " : "");
        if (inlining->count) {
            text_format(&text, "'%s' has no code of its own to probe: it was ", selector->text);
            add_inlining(&text, inlining);
            text_add(&text, ". Trace a caller, or mark it noinline");
        } else {
            text_format(&text, "no function that can be traced matches '%s'", selector->text);
            add_near_names(&text, plan, selector);
        }
    }
    if (!inlinings)
        return true;
    inlinings_free(inlinings, plan->selectors.count);
    return fail_as(error, ERROR_NOT_FOUND, "%s", text.items);
}

void unseen_warn_of_inlining(struct probe_plan *plan)
{
    struct inlining *inlinings = find_inlinings(plan, true);
    for (size_t i = 0; i < plan->selectors.count; i++) {
        if (!inlinings[i].count)
            continue;
        AUTO_FREE text_buffer text = {0};
        add_inlining(&text, &inlinings[i]);
        plan->logger->warning("'%s' was also %s. The calls from there are unseen, and not counted",
                              plan->selectors.items[i].text, text.items);
    }
    inlinings_free(inlinings, plan->selectors.count);
}
