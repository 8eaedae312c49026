#include "compat/graph.h"

#include "compat/attributes.h"
#include "compat/palette.h"
#include "render/escape.h"

#include <math.h>
#include <strings.h>

// From web/, embedded by the build.
extern const char compat_graph_js[];

enum { TEXT_INSET = 3, FEWEST_CHARACTERS = 3, BATCH_SIZE = 1 << 16 };

struct drawing {
    const struct graph_options *options;
    struct graph_frames frames;
    struct attributes attributes;
    struct palette palette;
    double height;
    bool is_utf8;
    text_buffer markup, name, scratch;
    struct row {
        char rect[64], label[32]; // the markup of its heights
    } * rows;
};

// The script copies the text of options into the picture, so its users write &amp; there. That keeps its meaning, and
// any other markup becomes text.
static void add_option_text(text_buffer *markup, const char *text)
{
    static const char *const entities[] = {"&amp;", "&lt;", "&gt;", "&quot;", "&apos;"};
    while (*text) {
        size_t size = 0;
        if (starts_with(text, "&#") && text[2 + strspn(text + 2, "x0123456789abcdefABCDEF")] == ';')
            size = strcspn(text, ";") + 1;
        for (size_t i = 0; i < COUNT_OF(entities); i++)
            size = starts_with(text, entities[i]) ? strlen(entities[i]) : size;
        if (size)
            text_append(markup, text, size);
        else
            add_xml(markup, (char[]){*text, 0});
        text += MAX(size, 1);
    }
}

static void add_attribute(text_buffer *markup, const char *key, const char *value)
{
    if (!value)
        return;
    text_format(markup, " %s=\"", key);
    add_option_text(markup, value);
    text_add(markup, "\"");
}

static void add_prologue(struct drawing *drawing)
{
    const struct graph_options *options = drawing->options;
    text_buffer *markup = &drawing->markup;
    text_add(markup, "<?xml version=\"1.0\"");
    add_attribute(markup, "encoding", options->encoding);
    text_format(markup,
                " standalone=\"no\"?>\n<svg version=\"1.1\" width=\"%ld\" height=\"%.15g\" viewBox=\"0 0 %ld %.15g\" "
                "xmlns=\"http://www.w3.org/2000/svg\" xmlns:xlink=\"http://www.w3.org/1999/xlink\" "
                "data-character-width=\"%g\"%s",
                options->width, drawing->height, options->width, drawing->height,
                options->font_size * options->font_width, options->inverted ? " data-inverted=\"\"" : "");
    add_attribute(markup, "data-name-type", options->name_type);
    text_add(markup, ">\n<!-- NOTES: ");
    // A comment cannot hold two hyphens in a row.
    for (const char *next = options->notes; next && *next; next++)
        text_format(markup, "%c%s", *next, starts_with(next, "--") ? " " : "");
    text_add(markup, " -->\n");
}

static void add_caption(text_buffer *markup, const char *id, double x, double y, const char *text)
{
    text_format(markup, "<text id=\"%s\" x=\"%.2f\" y=\"%.15g\" %s>", id, x, y,
                equal_strings(id, "unzoom") ? "class=\"hide\"" : "");
    add_option_text(markup, text);
    text_add(markup, "</text>\n");
}

static void add_surroundings(struct drawing *drawing)
{
    const struct graph_options *options = drawing->options;
    text_buffer *markup = &drawing->markup;
    const char *background[2];
    find_background(options, background);
    double size = options->font_size, width = (double)options->width, bottom = drawing->height - size - 5;
    text_format(markup,
                "<linearGradient id=\"background\" x2=\"0\" y2=\"1\"><stop stop-color=\"%s\" offset=\"5%%\"/>"
                "<stop stop-color=\"%s\" offset=\"95%%\"/></linearGradient>\n<style>\ntext { font-family:",
                background[0], background[1]);
    add_option_text(markup, options->font);
    text_format(markup,
                "; font-size:%gpx; }\n#title { font-size:%gpx; }\n#title, #subtitle { text-anchor:middle; }\n"
                "#frames, #unzoom, #search, #ignorecase { cursor:pointer; }\n"
                "#search:not(.show, :hover), #ignorecase:not(.show, :hover), .parent { opacity:0.5; }\n"
                "#frames :hover > rect { stroke:black; stroke-width:0.5; }\n.hide { display:none; }\n</style>\n"
                "<rect x=\"0.0\" y=\"0\" width=\"%.1f\" height=\"%.1f\" fill=\"url(#background)\" />\n",
                size, size + 5, width, drawing->height);
    const char *usual_title = options->chart ? "Flame Chart" : options->inverted ? "Icicle Graph" : "Flame Graph";
    add_caption(markup, "title", floor(width / 2), 2 * size,
                options->title && *options->title ? options->title : usual_title);
    if (options->subtitle)
        add_caption(markup, "subtitle", floor(width / 2), 4 * size, options->subtitle);
    add_caption(markup, "details", GRAPH_MARGIN, bottom, " ");
    add_caption(markup, "unzoom", GRAPH_MARGIN, 2 * size, "Reset Zoom");
    add_caption(markup, "search", width - GRAPH_MARGIN - 100, 2 * size, "Search");
    add_caption(markup, "ignorecase", width - GRAPH_MARGIN - 16, 2 * size, "ic");
    add_caption(markup, "matched", width - GRAPH_MARGIN - 100, bottom, " ");
}

static void lay_out_rows(struct drawing *drawing)
{
    const struct graph_options *options = drawing->options;
    double step = (double)options->frame_height, above = 3 * options->font_size, below = 2 * options->font_size + 10;
    drawing->height =
        (drawing->frames.depth + 1) * step + above + below + (options->subtitle ? 2 * options->font_size : 0);
    drawing->rows = allocate(drawing->frames.depth + 1, sizeof *drawing->rows);
    for (uint32_t depth = 0; depth <= drawing->frames.depth; depth++) {
        struct row *row = &drawing->rows[depth];
        double top = options->inverted ? above + depth * step : drawing->height - below - (depth + 1) * step + 1;
        snprintf(row->rect, sizeof row->rect, "\" y=\"%.15g\" width=\"", top);
        snprintf(row->label, sizeof row->label, "\" y=\"%.15g\" >", top + (step - 1) / 2 + 3);
    }
}

// Sets `drawing->name` to the name without its mark, and with nothing that XML forbids.
static void set_name(struct drawing *drawing, struct cursor name)
{
    const uint8_t *mark = name.end - MIN(cursor_left(&name), strlen("_[k]"));
    if (name.end - mark == 4 && mark[0] == '_' && mark[1] == '[' && mark[2] && strchr("kwij", mark[2]) &&
        mark[3] == ']')
        name.end = mark;
    bool is_plain = true;
    for (const uint8_t *next = name.next; next < name.end; next++)
        is_plain &= *next == '\t' || (*next >= ' ' && (*next < 0x7f || !drawing->is_utf8));
    text_cut(&drawing->name, 0);
    text_cut(&drawing->scratch, 0);
    add_span(is_plain ? &drawing->name : &drawing->scratch, name);
    text_add_printable(&drawing->name, drawing->scratch.items);
}

static void add_tooltip(struct drawing *drawing, const struct graph_frame *frame)
{
    const struct graph_options *options = drawing->options;
    text_buffer *markup = &drawing->markup, *digits = &drawing->scratch;
    add_xml(markup, frame->depth ? drawing->name.items : "all");
    text_add(markup, " (");
    text_cut(digits, 0);
    double count = add_fixed(digits, (frame->end - frame->start) * options->factor, 0);
    for (size_t i = 0; i < digits->count; i++) {
        if (i && is_digit((uint8_t)digits->items[i - 1]) && (digits->count - i) % 3 == 0)
            text_add(markup, ",");
        text_append(markup, &digits->items[i], 1);
    }
    text_add(markup, " ");
    add_option_text(markup, options->count_name);
    text_add(markup, frame->depth ? ", " : ", 100");
    double whole = drawing->frames.total * options->factor;
    if (frame->depth)
        add_fixed(markup, 100 * count / whole, 2);
    if (frame->depth && frame->has_change) {
        double change = options->negate ? 0 - frame->change : frame->change;
        text_add(markup, change > 0 ? "%; +" : "%; ");
        add_fixed(markup, 100 * change / whole, 2);
    }
    text_add(markup, "%)");
}

static void add_label(struct drawing *drawing, double width)
{
    double room = floor(width / (drawing->options->font_size * drawing->options->font_width));
    text_buffer *name = &drawing->name;
    if (!(room >= FEWEST_CHARACTERS))
        return;
    if ((double)(drawing->is_utf8 ? count_characters(name->items) : name->count) > room) {
        size_t kept = (size_t)room - strlen("..");
        text_cut(name, drawing->is_utf8 ? size_of_characters(name->items, kept) : kept);
        text_add(name, "..");
    }
    add_xml(&drawing->markup, name->items);
}

// The extras are markup, which is what they are for.
static void open_group(text_buffer *markup, const char *const *values)
{
    text_add(markup, values[ATTRIBUTE_HREF] ? "<a" : "<g");
    if (values[ATTRIBUTE_HREF]) {
        add_attribute(markup, "xlink:href", values[ATTRIBUTE_HREF]);
        add_attribute(markup, "target", values[ATTRIBUTE_TARGET] ? values[ATTRIBUTE_TARGET] : "_top");
        if (values[ATTRIBUTE_LINK_EXTRA])
            text_format(markup, " %s", values[ATTRIBUTE_LINK_EXTRA]);
    }
    add_attribute(markup, "id", values[ATTRIBUTE_ID]);
    add_attribute(markup, "class", values[ATTRIBUTE_CLASS]);
    text_add(markup, " ");
    text_add(markup, values[ATTRIBUTE_GROUP_EXTRA] ? values[ATTRIBUTE_GROUP_EXTRA] : "");
    text_add(markup, ">\n<title>");
}

static void add_frame(struct drawing *drawing, struct graph_frame frame)
{
    text_buffer *markup = &drawing->markup;
    struct attribute_values attributes = attributes_of(&drawing->attributes, frame.name);
    frame.end = frame.depth ? frame.end : drawing->frames.total;
    double scale = ((double)drawing->options->width - 2 * GRAPH_MARGIN) / drawing->frames.total;
    double left = GRAPH_MARGIN + frame.start * scale, right = GRAPH_MARGIN + frame.end * scale;
    set_name(drawing, frame.name);
    open_group(markup, attributes.values);
    if (attributes.values[ATTRIBUTE_TITLE])
        add_option_text(markup, attributes.values[ATTRIBUTE_TITLE]);
    else
        add_tooltip(drawing, &frame);
    // The edges are rounded, not the width, so that neighbours meet.
    double width = add_fixed(&drawing->scratch, right, 1);
    text_add(markup, "</title><rect x=\"");
    width -= add_fixed(markup, left, 1);
    text_add(markup, drawing->rows[frame.depth].rect);
    add_fixed(markup, width, 1);
    text_add(markup, "\" height=\"");
    add_fixed(markup, (double)drawing->options->frame_height - 1, 1);
    text_add(markup, "\" fill=\"");
    add_frame_colour(markup, &drawing->palette, &frame, drawing->frames.greatest_change);
    text_add(markup, "\" rx=\"2\" ry=\"2\" />\n<text  x=\"");
    add_fixed(markup, left + TEXT_INSET, 2);
    text_add(markup, drawing->rows[frame.depth].label);
    add_label(drawing, right - left);
    text_add(markup, attributes.values[ATTRIBUTE_HREF] ? "</text>\n</a>\n" : "</text>\n</g>\n");
}

static void flush_markup(FILE *stream, text_buffer *markup)
{
    fwrite_unlocked(markup->items, 1, markup->count, stream);
    text_cut(markup, 0);
}

static void write_picture(FILE *stream, struct drawing *drawing, struct remarks *remarks)
{
    lay_out_rows(drawing);
    add_prologue(drawing);
    add_surroundings(drawing);
    text_add(&drawing->markup, "<g id=\"frames\">\n");
    palette_open(&drawing->palette, drawing->options);
    for_each (frame, &drawing->frames.list) {
        if (!frame->replaced)
            add_frame(drawing, *frame);
        if (drawing->markup.count >= BATCH_SIZE)
            flush_markup(stream, &drawing->markup);
    }
    palette_close(&drawing->palette, remarks);
    text_format(&drawing->markup, "</g>\n<script><![CDATA[\n%s]]></script>\n</svg>\n", compat_graph_js);
    flush_markup(stream, &drawing->markup);
    free(drawing->rows);
}

// Pipelines send the output straight to a file, which would otherwise be empty.
static void write_failure(FILE *stream, struct drawing *drawing)
{
    drawing->height = 5 * drawing->options->font_size;
    add_prologue(drawing);
    add_caption(&drawing->markup, "title", GRAPH_MARGIN, 2 * drawing->options->font_size,
                "ERROR: No valid input: it has no stacks with counts.");
    text_add(&drawing->markup, "</svg>\n");
    flush_markup(stream, &drawing->markup);
}

bool draw_graph(FILE *stream, struct script_input *input, const struct graph_options *options, struct error *error)
{
    struct drawing drawing = {.options = options,
                              .is_utf8 = !options->encoding || !strcasecmp(options->encoding, "utf-8")};
    struct file file = {0};
    bool done = !options->attributes_path || attributes_read(&drawing.attributes, options->attributes_path, error);
    if (done) {
        script_input_load(input, &file);
        graph_frames_build(&drawing.frames, file.bytes, options, input->remarks);
        done = (drawing.frames.sum > 0 && isfinite(drawing.frames.sum)) ||
               fail(error, "the input has no stacks with counts. Its lines should read like `main;parse 12`");
        if (done)
            write_picture(stream, &drawing, input->remarks);
        else
            write_failure(stream, &drawing);
    }
    graph_frames_free(&drawing.frames);
    attributes_free(&drawing.attributes);
    vector_free(&drawing.markup);
    vector_free(&drawing.name);
    vector_free(&drawing.scratch);
    file_close(&file);
    return done;
}
