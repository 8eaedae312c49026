#include "render/terminal/drawing.h"

#include "render/text/tree.h"

enum { ROWS_ABOVE = 3, ROWS_BELOW = 1, SHARE_WIDTH = 6, WIDE_SCREEN = 70 };

struct painter {
    struct screen *screen;
    const struct pane *pane;
    const struct surroundings *surroundings;
    size_t width, weight_width, module_width; // 0 leaves a column out
    size_t used;
    text_buffer text;
    VECTOR(bool) is_last;
};

static void add_text(struct painter *painter, enum ink ink, const char *text)
{
    screen_add(painter->screen, ink, text);
    painter->used += count_columns(text);
}

static void add_cell(struct painter *painter, enum ink ink, const char *text, size_t width, bool to_right)
{
    if (!width)
        return;
    text_cut(&painter->text, 0);
    add_fitted(&painter->text, text, to_right ? SIZE_MAX : width);
    int padding = (int)(width - MIN(width, count_columns(painter->text.items)));
    char *cell =
        format_string("%*s%s%*s  ", to_right ? padding : 0, "", painter->text.items, to_right ? 0 : padding, "");
    add_text(painter, ink, cell);
    free(cell);
}

static void begin_row(struct painter *painter, size_t row, bool inverted)
{
    screen_begin_row(painter->screen, row, inverted);
    painter->used = 0;
}

static size_t room_left(const struct painter *painter)
{
    return painter->width - MIN(painter->used, painter->width);
}

static void add_module(struct painter *painter, const struct branch *branch)
{
    const struct profile *profile = painter->surroundings->profile;
    uint32_t frame = painter->pane->outline.tree->calls.frames.items[branch->label];
    uint32_t module = frame == NONE ? NONE : profile->frames.items[frame].module;
    text_buffer name = {0};
    text_add_printable(&name, module == NONE ? "" : profile_text(profile, profile->modules.items[module].name));
    add_cell(painter, INK_FAINT, name.items, painter->module_width, false);
    vector_free(&name);
}

static void add_branch(struct painter *painter, const struct pane_row *row, const struct branch *branch)
{
    const struct branch *branches = painter->pane->outline.branches.items;
    add_module(painter, branch);
    vector_reserve(&painter->is_last, row->depth + 1);
    for (uint32_t number = row->item; number; number = branches[number].parent) {
        const struct branch *parent = &branches[branches[number].parent];
        painter->is_last.items[branches[number].depth] = number == parent->first_child + parent->child_count - 1;
    }
    text_cut(&painter->text, 0);
    add_guides(&painter->text, painter->is_last.items, row->depth, room_left(painter) / 2);
    text_add(&painter->text, row->is_open ? "- " : branch->has_children ? "+ " : "  ");
    add_text(painter, INK_FAINT, painter->text.items);
    text_cut(&painter->text, 0);
    add_fitted(&painter->text, row->name, room_left(painter));
    add_text(painter, INK_PLAIN, painter->text.items);
}

static void draw_row(struct painter *painter, size_t number)
{
    const struct pane *pane = painter->pane;
    const struct pane_row *row = &pane->rows.items[number];
    const struct branch *branch = branch_of(pane, number);
    uint64_t whole = painter->surroundings->whole, self = row->tally.self.weight, total = row->tally.total.weight;
    begin_row(painter, ROWS_ABOVE + number - pane->top, number == pane->selected);
    if (pane->kind != PANE_HELP) {
        bool has_self = row->depth <= 1 || pane->outline.direction == TO_CALLEES;
        add_cell(painter, ink_of_share(self, whole), has_self ? as_percentage(self, whole).text : "", SHARE_WIDTH,
                 true);
        add_cell(painter, INK_PLAIN, as_percentage(total, whole).text, SHARE_WIDTH, true);
        add_cell(painter, INK_PLAIN, as_weight(painter->surroundings->profile, total).text, painter->weight_width,
                 true);
    }
    if (branch)
        add_branch(painter, row, branch);
    else
        add_text(painter, INK_PLAIN, row->name);
}

static void draw_heading(struct painter *painter)
{
    static const char *const titles[][2] = {
        [PANE_FUNCTIONS] = {"Functions", "function, and its callers"},
        [PANE_TREE] = {"Call tree", "function, and its callees"},
        [PANE_CALLERS] = {"Callers of ", "function, and its callers"},
        [PANE_CALLEES] = {"Callees of ", "function, and its callees"},
        [PANE_LINES] = {"Hot lines of ", "line"},
        [PANE_THREADS] = {"Choose a thread", "thread"},
        [PANE_HELP] = {"Keys", ""},
    };
    const struct surroundings *surroundings = painter->surroundings;
    enum pane_kind kind = painter->pane->kind;
    begin_row(painter, 0, true);
    add_text(painter, INK_PLAIN, titles[kind][0]);
    text_cut(&painter->text, 0);
    add_fitted(&painter->text, painter->pane->subject, MAX(room_left(painter) * 2 / 3, 1));
    if (*surroundings->thread && kind != PANE_THREADS && kind != PANE_HELP)
        text_format(&painter->text, " in %s", surroundings->thread);
    add_text(painter, INK_PLAIN, painter->text.items);
    begin_row(painter, 1, false);
    add_text(painter, INK_FAINT, surroundings->summary);
    if (kind == PANE_HELP)
        return;
    begin_row(painter, 2, false);
    add_cell(painter, INK_BOLD, "self", SHARE_WIDTH, true);
    add_cell(painter, INK_BOLD, "total", SHARE_WIDTH, true);
    add_cell(painter, INK_BOLD, surroundings->profile->unit.kind == UNIT_NANOSECONDS ? "time" : "weight",
             painter->weight_width, true);
    add_cell(painter, INK_BOLD, "module", painter->module_width, false);
    add_text(painter, INK_BOLD, titles[kind][1]);
}

size_t draw_pane(struct screen *screen, struct pane *pane, const struct surroundings *surroundings)
{
    enum { WIDEST_MODULE = 20 };
    struct painter painter = {.screen = screen, .pane = pane, .surroundings = surroundings};
    size_t height;
    screen_clear(screen, &painter.width, &height);
    if (painter.width >= WIDE_SCREEN) {
        painter.weight_width = MAX(SHARE_WIDTH, weight_width(surroundings->profile, surroundings->whole));
        painter.module_width =
            pane->outline.tree && surroundings->profile->modules.count ? MIN(painter.width / 6, WIDEST_MODULE) : 0;
    }
    size_t fitting = MAX(height, ROWS_ABOVE + ROWS_BELOW + 1) - ROWS_ABOVE - ROWS_BELOW;
    pane->top = MIN(pane->top, MIN(pane->selected, pane->rows.count - MIN(fitting, pane->rows.count)));
    pane->top = pane->selected >= pane->top + fitting ? pane->selected - fitting + 1 : pane->top;
    draw_heading(&painter);
    for (size_t row = pane->top; row < MIN(pane->top + fitting, pane->rows.count); row++)
        draw_row(&painter, row);
    begin_row(&painter, height - 1, false);
    add_text(&painter, INK_BOLD, surroundings->status);
    vector_free(&painter.text);
    vector_free(&painter.is_last);
    return fitting;
}
