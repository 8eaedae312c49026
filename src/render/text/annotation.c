// All shares below a function's heading are of that function's total.
#include "render/text/annotation.h"

#include "analysis/short_name.h"
#include "render/text/annotation_rows.h"

enum { SHARE_WIDTH = 6 };

static void add_share(struct printer *printer, uint64_t weight, uint64_t whole)
{
    printer_add_figure(printer, style_of_share(weight, whole), annotation_share(weight, whole).text, SHARE_WIDTH);
}

// Of a row's text, only the name that ends an instruction may be shortened.
static void add_row_text(text_buffer *text, const struct annotation_row *row, size_t width)
{
    const char *name = row->kind == ROW_INSTRUCTIONS && ends_with(row->text, ">") ? strstr(row->text, " <") : NULL;
    if (!name || count_columns(row->text) <= width) {
        text_add(text, row->text);
        return;
    }
    name += strlen(" <");
    AUTO_FREE char *whole = format_string("%.*s", (int)strlen(name) - 1, name);
    AUTO_FREE text_buffer brief = {0};
    short_name(whole, &brief);
    text_format(text, "%.*s%s>", (int)(name - row->text), row->text, brief.count ? brief.items : whole);
}

static void write_row(struct printer *printer, const struct annotation_row *row, uint64_t whole)
{
    if (row->kind == ROW_HEADING) {
        fputc('\n', printer->stream);
        printer_add_figure(printer, STYLE_BOLD, "self", SHARE_WIDTH);
        printer_add_figure(printer, STYLE_BOLD, "total", SHARE_WIDTH);
        printer_end_line(printer, row->style, row->text);
        return;
    }
    add_share(printer, row->cost.self.weight, whole);
    add_share(printer, row->cost.total.weight, whole);
    // Text is cut at the right, because the start of an instruction or of a line of source says the most.
    size_t columns = printer->width - MIN(printer->used, printer->width);
    AUTO_FREE text_buffer text = {0};
    add_row_text(&text, row, printer->width == SIZE_MAX ? WIDEST_WHOLE_NAME : columns);
    text_cut(&text, size_of_columns(text_string(&text), &columns));
    printer_add(printer, row->style, text_string(&text));
    printer_end_line(printer, STYLE_PLAIN, "");
}

static void write_function(struct printer *printer, const struct annotation_page *page,
                           const struct annotation *annotation)
{
    const struct annotated_function *function = annotation->function;
    uint64_t all = page->quality->all.weight, whole = function->cost.total.weight, count = function->cost.total.count;
    AUTO_FREE text_buffer name = {0}, module = {0};
    text_add_printable(&name, profile_text(page->profile, function->key.name));
    text_add_printable(&module, module_name_of(page->profile, function));
    printer_end_line(printer, STYLE_BOLD, text_string(&name));
    printer_paragraph(printer, "%s%s%s self and %s total, in %s sample%s. The shares below are of that total.",
                      text_string(&module), module.count ? ": " : "",
                      as_percentage(function->cost.self.weight, all).text, as_percentage(whole, all).text,
                      with_commas(count).text, plural(count));
    CLEANUP(folds_free) struct folds folds = folds_of(annotation, page->profile);
    if (page->folded_frames)
        folds_fold_frames(&folds, &annotation->listing, page->folded_frames);
    CLEANUP(annotation_rows_free)
    struct annotation_rows rows = annotation_lay_out(&(struct annotation_layout){
        page->profile, annotation, &folds, page->sources, .shows_cold_code = page->shows_cold_code});
    for_each (row, &rows.list)
        write_row(printer, row, whole);
    write_caution(printer, page->profile, count);
}

void write_annotation_text(FILE *stream, const struct annotation_page *page)
{
    struct printer printer = printer_open(stream);
    write_summary(&printer, page->profile, page->quality);
    AUTO_FREE text_buffer skid = {0};
    for (const struct annotation *one = page->annotations; one < page->annotations + page->count; one++) {
        fputs(one > page->annotations ? "\n" : "", stream);
        write_function(&printer, page, one);
        if (!skid.count)
            annotation_explain_skid(&skid, one, page->profile);
    }
    if (skid.count) {
        fputc('\n', stream);
        printer_paragraph(&printer, "%s", skid.items);
    }
    printer_close(&printer);
}
