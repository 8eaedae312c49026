#include "render/terminal/pane.h"

#include "analysis/subset.h"
#include "analysis/totals.h"

static void insert_children(struct pane *pane, uint32_t number, size_t place)
{
    tree_view_expand(&pane->tree_view, number);
    const struct tree_node *nodes = pane->tree_view.nodes.items, *node = &nodes[number];
    vector_reserve(&pane->rows, node->child_count);
    struct pane_row *rows = pane->rows.items + place;
    memmove(rows + node->child_count, rows, (pane->rows.count - place) * sizeof *rows);
    pane->rows.count += node->child_count;
    for (uint32_t child = node->first_child; child < node->first_child + node->child_count; child++)
        *rows++ = (struct pane_row){nodes[child].name, nodes[child].cost, child, nodes[child].depth, .is_open = false};
}

struct pane pane_of_tree(const struct summed_tree *tree, enum pane_kind kind, uint32_t label, bool by_self)
{
    const struct call_tree *calls = &tree->calls;
    bool has_subject = kind == PANE_CALLERS || kind == PANE_CALLEES;
    struct pane pane = {.kind = kind, .subject = has_subject ? string_at(&calls->labels, label) : ""};
    AUTO_FREE bool *wanted = allocate(string_count(&calls->labels), sizeof *wanted);
    for (uint32_t i = 0; i < calls->frames.count; i++)
        wanted[i] = has_subject ? i == label : calls->frames.items[i] != NONE;
    tree_view_build(&pane.tree_view, tree, kind == PANE_TREE || kind == PANE_CALLEES ? TO_CALLEES : TO_CALLERS,
                    kind == PANE_TREE ? NULL : wanted, by_self && kind == PANE_FUNCTIONS);
    pane.tree_view.by_self = false;
    insert_children(&pane, 0, 0);
    if (has_subject)
        pane_open_row(&pane);
    return pane;
}

static int compare_rows(const void *first, const void *second)
{
    const struct pane_row *a = first, *b = second;
    int order = COMPARE(b->cost.total.weight, a->cost.total.weight);
    return order ? order : strcmp(a->name, b->name);
}

struct line_position {
    uint32_t file, line;
};

static const char *source_text(const struct sources *sources, const char *path, uint32_t number)
{
    const char *text = sources_line(sources, path, number);
    return text && !sources_file(sources, path)->changed ? text + strspn(text, " ") : "";
}

struct pane pane_of_lines(const struct profile *profile, const struct sources *sources, uint32_t function_name,
                          const char *label)
{
    struct pane pane = {.kind = PANE_LINES, .subject = label};
    AUTO_FREE_TABLE TABLE(struct line_position) places = {0};
    AUTO_FREE uint32_t *rows = allocate_nones(profile->frames.count);
    for (size_t i = 0; i < profile->frames.count; i++) {
        const struct frame *frame = &profile->frames.items[i];
        struct line_position place = {frame->line ? frame->file : 0, frame->line};
        if (frame->name == function_name)
            rows[i] = table_intern(&places, &place);
    }
    AUTO_FREE struct cost *costs = cost_by_row(profile, rows, places.count);
    AUTO_FREE text_buffer text = {0};
    for (size_t i = 0; i < places.count; i++) {
        const char *path = profile_text(profile, places.items[i].file);
        uint32_t line = places.items[i].line;
        text_cut(&text, 0);
        text_add_printable(&text, *path ? arena_format(&pane.arena, "%s:%-5u %s", base_name(path), line,
                                                       source_text(sources, path, line))
                                        : "[no line is known: that takes debug info]");
        if (costs[i].total.count)
            vector_push(&pane.rows,
                        (struct pane_row){.name = arena_copy_string(&pane.arena, text.items), .cost = costs[i]});
    }
    vector_sort(&pane.rows, compare_rows);
    return pane;
}

struct pane pane_of_call_sites(const struct profile *profile)
{
    struct pane pane = {.kind = PANE_CALL_SITES, .subject = ""};
    CLEANUP(profile_subset_free) struct profile waits = profile_without_samples(profile);
    for_each (sample, &profile->samples)
        if (profile->events.items[sample->key.event].kind != EVENT_ON_CPU)
            profile_add_sample(&waits, *sample);
    CLEANUP(totals_free) struct totals totals;
    totals_build(&totals, &waits, BY_CALL_SITE);
    for_each (site, &totals.rows)
        vector_push(&pane.rows,
                    (struct pane_row){arena_copy_string(&pane.arena, site->name), site->cost,
                                      site->caller ? (uint32_t)(site->caller - profile->frames.items) : NONE,
                                      .waited_in = arena_copy_string(&pane.arena, site->within)});
    return pane;
}

struct pane pane_of_threads(const struct profile *profile)
{
    struct pane pane = {.kind = PANE_THREADS, .subject = ""};
    struct amount *amounts = allocate(profile->threads.count, sizeof *amounts), all = {0};
    for_each (sample, &profile->samples) {
        amount_add(&amounts[sample->key.thread], sample->amount);
        amount_add(&all, sample->amount);
    }
    AUTO_FREE text_buffer text = {0};
    for (uint32_t i = 0; i < profile->threads.count; i++) {
        text_cut(&text, 0);
        add_group_label(&text, profile, &profile->threads.items[i], GROUP_THREAD);
        if (amounts[i].count && !is_nameless(&profile->threads.items[i]))
            vector_push(
                &pane.rows,
                (struct pane_row){arena_copy_string(&pane.arena, text.items), {amounts[i], amounts[i]}, .item = i});
    }
    vector_sort(&pane.rows, compare_rows);
    vector_reserve(&pane.rows, 1);
    memmove(pane.rows.items + 1, pane.rows.items, pane.rows.count++ * sizeof *pane.rows.items);
    pane.rows.items[0] = (struct pane_row){"all threads", {all, all}, .item = NONE};
    free(amounts);
    return pane;
}

struct pane pane_of_help(const char *const *lines, size_t count)
{
    struct pane pane = {.kind = PANE_HELP, .subject = ""};
    for (size_t i = 0; i < count; i++)
        vector_push(&pane.rows, (struct pane_row){.name = lines[i]});
    return pane;
}

void pane_free(struct pane *pane)
{
    tree_view_free(&pane->tree_view);
    vector_free(&pane->rows);
    vector_free(&pane->notes);
    arena_free(&pane->arena);
}

const struct tree_node *pane_node_at(const struct pane *pane, size_t row)
{
    return row < pane->rows.count && pane->rows.items[row].depth
               ? &pane->tree_view.nodes.items[pane->rows.items[row].item]
               : NULL;
}

void pane_open_row(struct pane *pane)
{
    const struct tree_node *node = pane_node_at(pane, pane->selected);
    if (!node || !node->has_children || pane->rows.items[pane->selected].is_open)
        return;
    pane->rows.items[pane->selected].is_open = true;
    insert_children(pane, pane->rows.items[pane->selected].item, pane->selected + 1);
}

void pane_open_hot_path(struct pane *pane)
{
    for (const struct tree_node *node; (node = pane_node_at(pane, pane->selected)) && node->has_children;
         pane->selected++)
        pane_open_row(pane);
}

bool pane_close_row(struct pane *pane)
{
    if (!pane_node_at(pane, pane->selected))
        return false;
    struct pane_row *row = &pane->rows.items[pane->selected], *after = row + 1,
                    *end = pane->rows.items + pane->rows.count;
    if (!row->is_open) {
        while (row->depth > 1 && pane->rows.items[pane->selected].depth >= row->depth)
            pane->selected--;
        return row->depth > 1;
    }
    while (after < end && after->depth > row->depth)
        after++;
    memmove(row + 1, after, (size_t)(end - after) * sizeof *row);
    pane->rows.count -= (size_t)(after - row - 1);
    row->is_open = false;
    return true;
}

// By stack, whether any of its callees has the text, however far up; to free().
static bool *mark_stacks_above_matches(const struct summed_tree *tree, const char *text)
{
    const struct call_tree *calls = &tree->calls;
    AUTO_FREE bool *matches = allocate(string_count(&calls->labels), sizeof *matches);
    bool *above_match = allocate(calls->stacks.nodes.count, sizeof *above_match);
    for (uint32_t label = 0; label < string_count(&calls->labels); label++)
        matches[label] = strcasestr(string_at(&calls->labels, label), text);
    for (uint32_t stack = (uint32_t)calls->stacks.nodes.count - 1; stack != EMPTY_STACK; stack--) {
        struct stack_node node = stack_at(&calls->stacks, stack);
        above_match[node.caller] |= above_match[stack] || (matches[node.frame] && tree->costs[stack].total.count);
    }
    return above_match;
}

static void open_if_above_match(struct pane *pane, const bool *above_match)
{
    const struct tree_node *node = above_match ? pane_node_at(pane, pane->selected) : NULL;
    for (size_t i = 0; node && i < node->stack_count; i++) {
        if (above_match[pane->tree_view.stacks.items[node->first_stack + i].stack]) {
            pane_open_row(pane);
            return;
        }
    }
}

bool pane_search(struct pane *pane, const char *text, bool backwards, bool from_selected)
{
    bool opens = !backwards && (pane->kind == PANE_TREE || pane->kind == PANE_CALLEES);
    AUTO_FREE bool *above_match = opens ? mark_stacks_above_matches(pane->tree_view.tree, text) : NULL;
    bool found = from_selected && pane->rows.count && strcasestr(pane->rows.items[pane->selected].name, text);
    // Whatever is opened has a match, so without one this ends where it began.
    for (size_t steps = 0; !found && steps < pane->rows.count; steps++) {
        open_if_above_match(pane, above_match);
        pane->selected = (pane->selected + (backwards ? pane->rows.count - 1 : 1)) % pane->rows.count;
        found = strcasestr(pane->rows.items[pane->selected].name, text);
    }
    return found;
}
