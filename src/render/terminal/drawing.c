#include "render/terminal/drawing.h"

#include "render/text/annotation_rows.h"
#include "render/text/tree.h"

enum { SHARE_WIDTH = 6, WIDE_SCREEN = 70 };

struct renderer {
    struct screen *screen;
    const struct pane *pane;
    const struct pane_context *context;
    size_t width, weight_width, module_width; // 0 leaves a column out
    size_t used;
    size_t first_row; // of the pane's rows, on the screen
    text_buffer text;
    VECTOR(bool) is_last;
};

static void add_text(struct renderer *renderer, enum text_style style, const char *text)
{
    screen_add(renderer->screen, style, text);
    renderer->used += count_columns(text);
}

static void add_cell(struct renderer *renderer, enum text_style style, const char *text, size_t width, bool to_right)
{
    if (!width)
        return;
    text_cut(&renderer->text, 0);
    add_fitted(&renderer->text, text, to_right ? SIZE_MAX : width);
    int padding = (int)(width - MIN(width, count_columns(renderer->text.items)));
    AUTO_FREE char *cell =
        format_string("%*s%s%*s  ", to_right ? padding : 0, "", renderer->text.items, to_right ? 0 : padding, "");
    add_text(renderer, style, cell);
}

static void begin_row(struct renderer *renderer, size_t row, bool inverted)
{
    screen_begin_row(renderer->screen, row, inverted);
    renderer->used = 0;
}

static size_t room_left(const struct renderer *renderer)
{
    return renderer->width - MIN(renderer->used, renderer->width);
}

// Draws a text from `row` on, wrapped between words, and returns the row after it. It stops before `end`.
static size_t draw_paragraph(struct renderer *renderer, size_t row, size_t end, enum text_style style, const char *text)
{
    for (; *text && row < end; row++) {
        const char *line = text;
        text_cut(&renderer->text, 0);
        text_append(&renderer->text, line, take_wrapped_line(&text, renderer->width));
        begin_row(renderer, row, false);
        add_text(renderer, style, text_string(&renderer->text));
    }
    return row;
}

// Draws a text so that it ends above `end`, and returns its first row. It leaves the pane at least one row.
static size_t draw_paragraph_above(struct renderer *renderer, size_t end, enum text_style style, const char *text)
{
    size_t row = end;
    for (const char *rest = text; *rest && row > renderer->first_row + 1; row--)
        take_wrapped_line(&rest, renderer->width);
    draw_paragraph(renderer, row, end, style, text);
    return row;
}

static void add_module(struct renderer *renderer, const struct tree_node *node)
{
    const struct profile *profile = renderer->context->profile;
    uint32_t frame = renderer->pane->tree_view.tree->calls.frames.items[node->label];
    uint32_t module = frame == NONE ? NONE : profile->frames.items[frame].module;
    AUTO_FREE text_buffer name = {0};
    text_add_printable(&name, module == NONE ? "" : profile_text(profile, profile->modules.items[module].name));
    add_cell(renderer, STYLE_FAINT, name.items, renderer->module_width, false);
}

static void add_node(struct renderer *renderer, const struct pane_row *row, const struct tree_node *node)
{
    const struct tree_node *nodes = renderer->pane->tree_view.nodes.items;
    add_module(renderer, node);
    vector_reserve(&renderer->is_last, row->depth + 1);
    for (uint32_t number = row->item; number; number = nodes[number].parent) {
        const struct tree_node *parent = &nodes[nodes[number].parent];
        renderer->is_last.items[nodes[number].depth] = number == parent->first_child + parent->child_count - 1;
    }
    text_cut(&renderer->text, 0);
    add_guides(&renderer->text, renderer->is_last.items, row->depth, room_left(renderer) / 2);
    text_add(&renderer->text, row->is_open ? "- " : node->has_children ? "+ " : "  ");
    add_text(renderer, STYLE_FAINT, renderer->text.items);
    text_cut(&renderer->text, 0);
    add_fitted(&renderer->text, row->name, room_left(renderer));
    add_text(renderer, STYLE_PLAIN, renderer->text.items);
}

static void draw_row(struct renderer *renderer, size_t number)
{
    const struct pane *pane = renderer->pane;
    const struct pane_row *row = &pane->rows.items[number];
    const struct tree_node *node = pane_node_at(pane, number);
    uint64_t whole = renderer->context->whole, self = row->cost.self.weight, total = row->cost.total.weight;
    begin_row(renderer, renderer->first_row + number - pane->top, number == pane->selected);
    if (pane->kind == PANE_CODE) {
        add_cell(renderer, style_of_share(self, whole), annotation_share(self, whole).text, SHARE_WIDTH, true);
        add_cell(renderer, style_of_share(total, whole), annotation_share(total, whole).text, SHARE_WIDTH, true);
    } else if (pane->kind == PANE_CALL_SITES) {
        add_cell(renderer, style_of_share(self, whole), as_percentage(self, whole).text, SHARE_WIDTH, true);
        add_cell(renderer, STYLE_PLAIN, with_commas(row->cost.self.count).text, SHARE_WIDTH, true);
        add_cell(renderer, STYLE_PLAIN, as_weight(renderer->context->profile, self).text, renderer->weight_width, true);
        add_cell(renderer, STYLE_PLAIN, row->waited_in, renderer->module_width, false);
    } else if (pane->kind != PANE_HELP) {
        bool has_self = row->depth <= 1 || pane->tree_view.direction == TO_CALLEES;
        add_cell(renderer, style_of_share(self, whole), has_self ? as_percentage(self, whole).text : "", SHARE_WIDTH,
                 true);
        add_cell(renderer, STYLE_PLAIN, as_percentage(total, whole).text, SHARE_WIDTH, true);
        add_cell(renderer, STYLE_PLAIN, as_weight(renderer->context->profile, total).text, renderer->weight_width,
                 true);
    }
    if (node)
        add_node(renderer, row, node);
    else if (pane->kind == PANE_CALL_SITES)
        add_cell(renderer, STYLE_PLAIN, row->name, room_left(renderer), false);
    else
        add_text(renderer, row->style, row->name);
}

static void draw_heading(struct renderer *renderer, size_t height)
{
    static const char *const titles[][2] = {
        [PANE_FUNCTIONS] = {"Functions", "function, and its callers"},
        [PANE_TREE] = {"Call tree", "function, and its callees"},
        [PANE_CALLERS] = {"Callers of ", "function, and its callers"},
        [PANE_CALLEES] = {"Callees of ", "function, and its callees"},
        [PANE_CALL_SITES] = {"Where threads waited", "call site"},
        [PANE_LINES] = {"Hot lines of ", "line"},
        [PANE_CODE] = {"Code of ", "(of this function)"},
        [PANE_THREADS] = {"Choose a thread", "thread"},
        [PANE_HELP] = {"Keys", ""},
    };
    const struct pane_context *context = renderer->context;
    enum pane_kind kind = renderer->pane->kind;
    begin_row(renderer, 0, true);
    add_text(renderer, STYLE_PLAIN, titles[kind][0]);
    text_cut(&renderer->text, 0);
    add_fitted(&renderer->text, renderer->pane->subject, MAX(room_left(renderer) * 2 / 3, 1));
    if (*context->thread && kind != PANE_THREADS && kind != PANE_HELP)
        text_format(&renderer->text, " in %s", context->thread);
    add_text(renderer, STYLE_PLAIN, renderer->text.items);
    size_t row = draw_paragraph(renderer, 1, MAX(height / 4, 2), STYLE_FAINT, context->summary);
    renderer->first_row = row + 1;
    if (kind == PANE_HELP)
        return;
    bool has_waits = kind == PANE_CALL_SITES;
    begin_row(renderer, row, false);
    add_cell(renderer, STYLE_BOLD, has_waits ? "share" : "self", SHARE_WIDTH, true);
    add_cell(renderer, STYLE_BOLD, has_waits ? "count" : "total", SHARE_WIDTH, true);
    add_cell(renderer, STYLE_BOLD, context->profile->unit.kind == UNIT_NANOSECONDS ? "time" : "weight",
             renderer->weight_width, true);
    add_cell(renderer, STYLE_BOLD, has_waits ? "waited in" : "module", renderer->module_width, false);
    add_text(renderer, STYLE_BOLD, titles[kind][1]);
}

size_t draw_pane(struct screen *screen, struct pane *pane, const struct pane_context *context)
{
    enum { WIDEST_MODULE = 20 };
    struct renderer renderer = {.screen = screen, .pane = pane, .context = context};
    size_t height;
    screen_clear(screen, &renderer.width, &height);
    if (renderer.width >= WIDE_SCREEN && pane->kind != PANE_CODE) {
        renderer.weight_width = MAX(SHARE_WIDTH, weight_width(context->profile, context->whole));
        renderer.module_width =
            pane->tree_view.tree && context->profile->modules.count ? MIN(renderer.width / 6, WIDEST_MODULE) : 0;
    }
    if (pane->kind == PANE_CALL_SITES)
        renderer.module_width = renderer.width / 4;
    draw_heading(&renderer, height);
    size_t end = draw_paragraph_above(&renderer, height, STYLE_BOLD, context->status);
    if (end == height) // Even the smallest screen has a status line.
        draw_paragraph(&renderer, --end, height, STYLE_BOLD, context->status);
    end = draw_paragraph_above(&renderer, end, STYLE_PLAIN, context->caution);
    for (size_t i = pane->notes.count; i-- > 0;)
        end = draw_paragraph_above(&renderer, end, STYLE_FAINT, pane->notes.items[i]);
    size_t fitting = MAX(end, renderer.first_row + 1) - renderer.first_row;
    pane->top = MIN(pane->top, MIN(pane->selected, pane->rows.count - MIN(fitting, pane->rows.count)));
    pane->top = pane->selected >= pane->top + fitting ? pane->selected - fitting + 1 : pane->top;
    for (size_t row = pane->top; row < MIN(pane->top + fitting, pane->rows.count) && renderer.first_row < end; row++)
        draw_row(&renderer, row);
    vector_free(&renderer.text);
    vector_free(&renderer.is_last);
    return fitting;
}
