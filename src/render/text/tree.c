#include "render/text/tree.h"

#include "render/text/printer.h"

enum { WIDEST_GUIDES = 206 };

void add_guides(text_buffer *text, const bool *is_last, size_t depth, size_t width)
{
    enum { NUMBER_WIDTH = 6, LEVEL_WIDTH = 2 };
    size_t levels = depth - 1, most = MAX((MIN(width, WIDEST_GUIDES) - MIN(width, NUMBER_WIDTH)) / LEVEL_WIDTH, 1);
    size_t skipped = levels ? (levels - 1) / most * most : 0;
    text_add(text, "");
    if (skipped)
        text_format(text, "+%zu ", skipped);
    for (size_t level = skipped + 2; level <= depth; level++)
        text_add(text, level < depth ? is_last[level] ? "  " : "│ " : is_last[level] ? "└ " : "├ ");
}

double tree_default_least_percentage(const struct tree_view *tree_view)
{
    const struct tree_node *top = tree_view->nodes.items;
    double sum = 0;
    for (uint32_t i = 0; i < top->child_count; i++)
        sum += (double)top[top->first_child + i].cost.total.weight;
    return MIN(sum / (double)MAX(top->cost.total.weight, 1), 1) / 2;
}

struct row {
    uint32_t node;
    bool is_last; // of its siblings
};

typedef VECTOR(struct row) row_vector;

// In the order in which they are printed. Returns whether any were left out for their weight.
static bool list_rows(row_vector *rows, struct tree_view *tree_view, double least_weight, size_t limit)
{
    AUTO_FREE row_vector pending = {0};
    bool is_pruned = false;
    vector_push(&pending, (struct row){0});
    while (pending.count && (!limit || rows->count < limit)) {
        struct row row = pending.items[--pending.count];
        if (row.node)
            vector_push(rows, row);
        tree_view_expand(tree_view, row.node);
        const struct tree_node *node = &tree_view->nodes.items[row.node];
        bool is_last = true;
        for (uint32_t child = node->first_child + node->child_count; child-- > node->first_child;) {
            if ((double)tree_view->nodes.items[child].cost.total.weight < least_weight && child != 1) {
                is_pruned = true;
                continue;
            }
            vector_push(&pending, (struct row){child, is_last});
            is_last = false;
        }
    }
    return is_pruned;
}

static void write_tsv(FILE *stream, const struct profile *profile, const struct tree_view *tree_view,
                      const row_vector *rows)
{
    fputs(TSV_HEADER "\tdepth\n", stream);
    for_each (row, rows) {
        const struct tree_node *node = &tree_view->nodes.items[row->node];
        begin_tsv_row(stream, profile, node->name, node->cost);
        fprintf(stream, "\t%u\n", node->depth - 1);
    }
}

static void write_json(FILE *stream, const struct profile *profile, const struct quality *quality,
                       const struct tree_view *tree_view, const row_vector *rows)
{
    struct json *json = JSON_FOR_REPORTS(stream);
    begin_json_table(json, profile, quality, tree_view->direction == TO_CALLERS ? "callers" : "callees");
    for_each (row, rows) {
        const struct tree_node *node = &tree_view->nodes.items[row->node];
        begin_json_row(json, profile, node->name, node->cost);
        json_number(json_key(json, "depth"), node->depth - 1);
        json_close(json, '}');
    }
    end_json_table(json);
}

static void write_rows(struct printer *printer, const struct tree_view *tree_view, const row_vector *rows,
                       uint64_t whole)
{
    enum { SHARE_WIDTH = 6 };
    AUTO_FREE VECTOR(bool) is_last = {0};
    AUTO_FREE text_buffer guides = {0};
    printer_add_figure(printer, STYLE_BOLD, "total", SHARE_WIDTH);
    printer_add_figure(printer, STYLE_BOLD, "self", SHARE_WIDTH);
    printer_end_line(printer, STYLE_BOLD,
                     tree_view->direction == TO_CALLERS ? "function, and its callers" : "function, and its callees");
    for_each (row, rows) {
        const struct tree_node *node = &tree_view->nodes.items[row->node];
        uint64_t total = node->cost.total.weight, self = node->cost.self.weight;
        is_last.count = node->depth;
        vector_push(&is_last, row->is_last);
        printer_add_figure(printer, STYLE_PLAIN, as_percentage(total, whole).text, SHARE_WIDTH);
        // A caller's own weight is not on the path to its callee.
        bool has_self = tree_view->direction == TO_CALLEES || node->depth == 1;
        printer_add_figure(printer, style_of_share(self, whole), has_self ? as_percentage(self, whole).text : "",
                           SHARE_WIDTH);
        text_cut(&guides, 0);
        add_guides(&guides, is_last.items, node->depth, (printer->width - MIN(printer->used, printer->width)) / 5 * 3);
        printer_add(printer, STYLE_FAINT, guides.items);
        printer_end_line(printer, STYLE_PLAIN, node->name);
    }
}

void write_tree(FILE *stream, const struct profile *profile, const struct quality *quality, struct tree_view *tree_view,
                struct report_options options, double least_percentage)
{
    AUTO_FREE row_vector rows = {0};
    bool is_pruned = list_rows(&rows, tree_view, (double)quality->all.weight * least_percentage / 100, options.limit);
    if (options.format == FORMAT_TABLE) {
        CLEANUP(printer_close) struct printer printer = printer_open(stream);
        write_summary(&printer, profile, quality);
        write_rows(&printer, tree_view, &rows, quality->all.weight);
        if (is_pruned) {
            printer_end_line(&printer, STYLE_PLAIN, "");
            printer_paragraph(&printer, "Branches under %.2g%% are left out. --min-percent 0 shows all.",
                              least_percentage);
        }
        write_caution(&printer, profile, quality->all.count);
    } else if (options.format == FORMAT_JSON) {
        write_json(stream, profile, quality, tree_view, &rows);
    } else {
        write_tsv(stream, profile, tree_view, &rows);
    }
}
