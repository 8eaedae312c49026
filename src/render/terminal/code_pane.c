#include "render/terminal/code_pane.h"

#include "analysis/subset.h"

struct code_view {
    annotated_functions functions;
    struct annotation annotation;
    struct folds folds;
    struct sources sources;
    struct annotation_layout layout;
    struct annotation_rows rows;
};

static const struct annotated_function *find_host(const annotated_functions *functions, const struct profile *profile,
                                                  uint32_t name)
{
    AUTO_FREE uint32_t *rows = allocate_nones(profile->frames.count);
    for_each (function, functions)
        for_each (frame, &function->frames)
            if (profile->frames.items[*frame].name == name)
                rows[*frame] = (uint32_t)(function - functions->items);
    AUTO_FREE struct cost *costs = cost_by_row(profile, rows, functions->count);
    size_t best = 0;
    for (size_t i = 1; i < functions->count; i++)
        if (costs[i].total.weight > costs[best].total.weight || !costs[best].total.count)
            best = i;
    return costs[best].total.count ? &functions->items[best] : NULL;
}

static void add_note(struct pane *pane, const char *text)
{
    AUTO_FREE text_buffer printable = {0};
    text_add_printable(&printable, text);
    if (printable.count)
        vector_push(&pane->notes, arena_copy_string(&pane->arena, printable.items));
}

static void add_notes(struct pane *pane, const struct profile *profile)
{
    struct code_view *code = pane->code;
    AUTO_FREE text_buffer gap = {0}, skid = {0};
    annotation_explain_gap(&gap, &code->annotation, profile, false);
    annotation_explain_skid(&skid, &code->annotation, profile);
    add_note(pane, text_string(&gap));
    add_note(pane, text_string(&skid));
    for_each (file, &code->sources.list)
        if (file->changed)
            add_note(pane, arena_format(&pane->arena, "%s changed after the recording, so its text may be other lines'",
                                        base_name(file->path)));
}

static const struct annotation_row *selected_row(const struct pane *pane)
{
    uint32_t item = pane->selected < pane->rows.count ? pane->rows.items[pane->selected].item : NONE;
    return item == NONE ? NULL : &pane->code->rows.list.items[item];
}

// The selection stays with its instruction, and at its height on the screen.
static void lay_out(struct pane *pane)
{
    struct code_view *code = pane->code;
    uint32_t instruction = selected_row(pane) ? selected_row(pane)->instruction : NONE;
    size_t height = pane->selected - MIN(pane->top, pane->selected);
    annotation_rows_free(&code->rows);
    code->rows = annotation_lay_out(&code->layout);
    pane->rows.count = 0;
    for_each (row, &code->rows.list) {
        if (row->kind == ROW_HEADING && pane->rows.count)
            vector_push(&pane->rows, (struct pane_row){"", .item = NONE});
        if (instruction != NONE && row->instruction <= instruction)
            pane->selected = pane->rows.count;
        vector_push(&pane->rows, (struct pane_row){row->text, row->cost, (uint32_t)(row - code->rows.list.items),
                                                   .style = row->style});
    }
    pane->selected = MIN(pane->selected, MAX(pane->rows.count, 1) - 1);
    pane->top = pane->selected - MIN(height, pane->selected);
}

bool code_pane_open(struct pane *pane, struct profile *profile, struct profile *subset, uint32_t function_name,
                    const struct disassembly_service *service, const char *source_root, struct error *error)
{
    struct code_view *code = allocate(1, sizeof *code);
    *pane = (struct pane){.kind = PANE_CODE, .code = code};
    const struct annotated_function *function = code->annotation.function =
        annotated_functions_find(&code->functions, subset, NULL, error)
            ? find_host(&code->functions, subset, function_name)
            : NULL;
    if (!function)
        return fail(error, "This row is not a function");
    bool is_listed = !function->addresses.count || function->key.module == NONE ||
                     service->list(service->context, &code->annotation.listing, profile, function->key.module,
                                   &function->addresses, error);
    profile_subset_follow(subset, profile);
    if (!is_listed)
        return false;
    annotation_weigh(&code->annotation, subset);
    code->folds = folds_of(&code->annotation, subset);
    AUTO_FREE source_places places = {0};
    annotation_list_places(&places, &code->annotation, subset);
    sources_read_at(&code->sources, subset, &places, &(string_vector){0}, source_root);
    code->layout =
        (struct annotation_layout){subset, &code->annotation, &code->folds, &code->sources, .marks_open_calls = true};
    AUTO_FREE text_buffer name = {0};
    text_add_printable(&name, profile_text(subset, function->key.name));
    pane->subject = arena_copy_string(&pane->arena, text_string(&name));
    add_notes(pane, subset);
    lay_out(pane);
    return true;
}

bool code_pane_fold(struct pane *pane, enum fold_action action)
{
    const struct annotation_row *row = selected_row(pane);
    if (row && row->kind == ROW_ELISION && action != FOLD) {
        code_pane_toggle_cold_code(pane);
        return true;
    }
    struct fold *call = row && row->call != NONE ? &pane->code->folds.calls.items[row->call] : NULL;
    if (!call || action == (call->is_folded ? FOLD : UNFOLD))
        return false;
    call->is_folded = !call->is_folded;
    lay_out(pane);
    return true;
}

void code_pane_fold_all(struct pane *pane)
{
    bool has_open_call = false;
    for_each (call, &pane->code->folds.calls)
        has_open_call |= !call->is_folded;
    for_each (call, &pane->code->folds.calls)
        call->is_folded = has_open_call;
    lay_out(pane);
}

void code_pane_toggle_cold_code(struct pane *pane)
{
    pane->code->layout.shows_cold_code = !pane->code->layout.shows_cold_code;
    lay_out(pane);
}

void code_pane_select_hottest(struct pane *pane)
{
    const struct code_view *code = pane->code;
    uint64_t most = 0;
    for_each (row, &pane->rows) {
        bool is_in_tree = row->item != NONE && code->annotation.listing.instructions.count &&
                          code->rows.list.items[row->item].instruction == NONE;
        if (!is_in_tree && row->cost.total.weight > most) {
            most = row->cost.total.weight;
            pane->selected = (size_t)(row - pane->rows.items);
        }
    }
}

struct amount code_pane_whole(const struct pane *pane)
{
    return pane->code->annotation.function->cost.total;
}

void code_pane_free(struct pane *pane)
{
    struct code_view *code = pane->code;
    if (code) {
        annotated_functions_free(&code->functions);
        annotation_free(&code->annotation);
        folds_free(&code->folds);
        sources_free(&code->sources);
        annotation_rows_free(&code->rows);
        free(code);
    }
    pane_free(pane);
}
