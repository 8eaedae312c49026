#include "render/text/tree.h"

#include "render/text/page.h"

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

double least_for_people(const struct outline *outline)
{
    const struct branch *top = outline->branches.items;
    double sum = 0;
    for (uint32_t i = 0; i < top->child_count; i++)
        sum += (double)top[top->first_child + i].tally.total.weight;
    return MIN(sum / (double)MAX(top->tally.total.weight, 1), 1) / 2;
}

struct row {
    uint32_t branch;
    bool is_last; // of its siblings
};

typedef VECTOR(struct row) row_vector;

// In the order in which they are printed. Returns whether any were left out for their weight.
static bool list_rows(row_vector *rows, struct outline *outline, double least_weight, size_t limit)
{
    row_vector pending = {0};
    bool is_pruned = false;
    vector_push(&pending, (struct row){0});
    while (pending.count && (!limit || rows->count < limit)) {
        struct row row = pending.items[--pending.count];
        if (row.branch)
            vector_push(rows, row);
        outline_unfold(outline, row.branch);
        const struct branch *branch = &outline->branches.items[row.branch];
        bool is_last = true;
        for (uint32_t child = branch->first_child + branch->child_count; child-- > branch->first_child;) {
            if ((double)outline->branches.items[child].tally.total.weight < least_weight && child != 1) {
                is_pruned = true;
                continue;
            }
            vector_push(&pending, (struct row){child, is_last});
            is_last = false;
        }
    }
    vector_free(&pending);
    return is_pruned;
}

static void write_for_programs(FILE *stream, const struct profile *profile, const struct quality *quality,
                               const struct outline *outline, const row_vector *rows, bool is_json)
{
    if (is_json)
        begin_json_table(stream, profile, quality, outline->direction == TO_CALLERS ? "callers" : "callees");
    else
        fputs(TSV_HEADER "\tdepth\n", stream);
    for_each (row, rows) {
        const struct branch *branch = &outline->branches.items[row->branch];
        if (is_json)
            begin_json_row(stream, profile, branch->name, branch->tally, row == rows->items);
        else
            begin_tsv_row(stream, profile, branch->name, branch->tally);
        fprintf(stream, is_json ? ", \"depth\": %u}" : "\t%u\n", branch->depth - 1);
    }
    fputs(is_json ? "\n]}\n" : "", stream);
}

static void write_rows(struct page *page, const struct outline *outline, const row_vector *rows, uint64_t whole)
{
    enum { SHARE_WIDTH = 6 };
    VECTOR(bool) is_last = {0};
    text_buffer guides = {0};
    page_add_figure(page, INK_BOLD, "total", SHARE_WIDTH);
    page_add_figure(page, INK_BOLD, "self", SHARE_WIDTH);
    page_end_line(page, INK_BOLD,
                  outline->direction == TO_CALLERS ? "function, and its callers" : "function, and its callees");
    for_each (row, rows) {
        const struct branch *branch = &outline->branches.items[row->branch];
        uint64_t total = branch->tally.total.weight, self = branch->tally.self.weight;
        is_last.count = branch->depth;
        vector_push(&is_last, row->is_last);
        page_add_figure(page, INK_PLAIN, as_percentage(total, whole).text, SHARE_WIDTH);
        // A caller's own weight is not on the path to its callee.
        bool has_self = outline->direction == TO_CALLEES || branch->depth == 1;
        page_add_figure(page, ink_of_share(self, whole), has_self ? as_percentage(self, whole).text : "", SHARE_WIDTH);
        text_cut(&guides, 0);
        add_guides(&guides, is_last.items, branch->depth, (page->width - MIN(page->used, page->width)) / 5 * 3);
        page_add(page, INK_FAINT, guides.items);
        page_end_line(page, INK_PLAIN, branch->name);
    }
    vector_free(&guides);
    vector_free(&is_last);
}

void write_tree(FILE *stream, const struct profile *profile, const struct quality *quality, struct outline *outline,
                struct report_options options, double least_percentage)
{
    row_vector rows = {0};
    bool is_pruned = list_rows(&rows, outline, (double)quality->all.weight * least_percentage / 100, options.limit);
    if (options.format == FORMAT_TABLE) {
        struct page page = page_open(stream);
        write_summary(&page, profile, quality);
        write_rows(&page, outline, &rows, quality->all.weight);
        if (is_pruned) {
            page_end_line(&page, INK_PLAIN, "");
            page_paragraph(&page, "Branches under %.2g%% are left out. --min-percent 0 shows all.", least_percentage);
        }
        page_close(&page);
    } else {
        write_for_programs(stream, profile, quality, outline, &rows, options.format == FORMAT_JSON);
    }
    vector_free(&rows);
}
