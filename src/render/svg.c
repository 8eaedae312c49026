#include "render/svg.h"

#include "base/hash.h"
#include "base/memory_stream.h"
#include "base/parallel.h"
#include "render/abbreviation.h"
#include "render/box_kind.h"
#include "render/escape.h"

// From web/, embedded by the build.
extern const char flamegraph_js[], flamegraph_css[];

// web/flamegraph.js lays the picture out again for the window's width, and takes these from the file.
enum {
    WIDTH = 1200,
    MARGIN = 12,
    HEADER_HEIGHT = 96,
    LINE_HEIGHT = 20,
    ROW_HEIGHT = 17,
    TEXT_INSET = 3,
    TITLE_CHARACTERS = 100
};
enum { MOST_BOXES = 25000, BOXES_PER_PIXEL = 10, BOXES_PER_BATCH = 512, MOST_THREADS = 4 };
enum { RESOLUTION = WIDTH * BOXES_PER_PIXEL };
// Every box has its whole name as a tooltip. This many bytes leave at least 512 for each.
enum { MOST_NAME_BYTES = 16 << 20 };
#define CHARACTER_WIDTH 6.65

// A name's hash picks a colour between the two.
static const struct {
    const char *name;
    uint32_t from, to;
} box_colours[] = {
    [BOX_USER] = {"user", 0xf2905a, 0xf7c45f},       [BOX_INLINED] = {"inlined", 0xfad9b8, 0xf8e8b4},
    [BOX_KERNEL] = {"kernel", 0x80b1ea, 0xa9cdf2},   [BOX_JIT] = {"JIT", 0x74c69d, 0xaadc96},
    [BOX_UNNAMED] = {"unnamed", 0xc4c4c8, 0xd6d6da}, [BOX_MARKER] = {"marker", 0xe3a0cf, 0xe3a0cf},
    [BOX_GROUP] = {"thread", 0xdcd8d0, 0xdcd8d0},
};

struct drawn_label {
    uint32_t label, colour;
    size_t box_count, name_size;
    bool is_partial; // A search cannot see all that its boxes stand for.
};

struct renderer {
    FILE *stream;
    const struct profile *profile;
    const struct call_tree *tree;
    const struct svg_style *style;
    struct amount all;
    uint32_t height;
    const struct flame_layout *layout;
    TABLE(struct drawn_label) labels; // numbered for the script
    struct abbreviation *names;       // by those numbers
    struct ordered_section *section;
    FILE *names_stream;       // in memory
    text_buffer markup, text; // each thread has its own
};

static double fraction(const struct renderer *renderer, uint64_t weight)
{
    return (double)weight / (double)MAX(renderer->all.weight, 1);
}

static uint32_t colour_of(enum box_kind kind, uint32_t mix)
{
    uint32_t colour = 0;
    for (unsigned shift = 0; shift < 24; shift += 8)
        colour |=
            ((box_colours[kind].from >> shift & 255) * (255 - mix) + (box_colours[kind].to >> shift & 255) * mix) / 255
            << shift;
    return colour;
}

static const struct frame *frame_of(const struct renderer *renderer, uint32_t label)
{
    static const struct frame marker = {.module = NONE, .kind = FRAME_MARKER};
    if (label == LABEL_TOO_DEEP)
        return &marker;
    uint32_t frame = label == NONE ? NONE : renderer->tree->frames.items[label];
    return frame == NONE ? NULL : &renderer->profile->frames.items[frame];
}

static const char *name_of(const struct renderer *renderer, uint32_t label)
{
    return label == NONE             ? "all"
           : label == LABEL_TOO_DEEP ? "[too deep to draw]"
                                     : string_at(&renderer->tree->labels, label);
}

// There are many boxes, and printf would take longer than reading the recording did.
static void add_field(text_buffer *text, const char *before, uint64_t number)
{
    text_add(text, before);
    text_add_number(text, number);
}

static void add_decimal_field(text_buffer *text, const char *before, double number)
{
    uint64_t hundredths = (uint64_t)(number * 100 + 0.5);
    add_field(text, before, hundredths / 100);
    add_field(text, hundredths % 100 < 10 ? ".0" : ".", hundredths % 100);
}

static void add_colour(text_buffer *text, uint32_t colour)
{
    for (int shift = 20; shift >= 0; shift -= 4)
        text_append(text, &"0123456789abcdef"[colour >> shift & 15], 1);
}

static void add_figures(struct renderer *renderer, const struct flame_box *box)
{
    const struct profile *profile = renderer->profile;
    text_buffer *text = &renderer->text;
    bool exact = profile->trace.is_exact;
    if (profile->unit.kind != (exact ? UNIT_INSTRUCTIONS : UNIT_SAMPLES)) {
        add_weight(text, profile, box->amount.weight);
        text_add(text, ", ");
    }
    text_add(text, with_commas(box->amount.count).text);
    text_add(text, exact ? " instruction" : " sample");
    add_decimal_field(text, box->amount.count == 1 ? ", " : "s, ", 100 * fraction(renderer, box->amount.weight));
    text_add(text, "%");
}

static void make_tooltip(struct renderer *renderer, const struct flame_box *box, const char *name)
{
    text_buffer *text = &renderer->text;
    text_cut(text, 0);
    text_add(text, name);
    // A style has figures only for stacks.
    if (box->label == LABEL_TOO_DEEP && renderer->style->add_figures)
        return;
    text_add(text, " (");
    if (renderer->style->add_figures)
        renderer->style->add_figures(renderer->style->context, box, text);
    else
        add_figures(renderer, box);
    text_add(text, ")");
}

// Returns a size to which the longest names can be cut, so that the tooltips have at most MOST_NAME_BYTES of them.
static size_t find_name_limit(const struct renderer *renderer)
{
    for (size_t limit = MOST_NAME_BYTES;; limit /= 2) {
        size_t sum = 0;
        for_each (drawn, &renderer->labels)
            sum += drawn->box_count * MIN(drawn->name_size, limit);
        if (sum <= MOST_NAME_BYTES)
            return limit;
    }
}

// Returns the text, or about `limit` bytes of it with an ellipsis for its middle.
static const char *without_middle(const char *text, size_t limit, struct arena *arena)
{
    size_t size = strlen(text), head = limit / 2, tail = size - limit / 2;
    if (size <= limit)
        return text;
    // Bytes of the form 10xxxxxx continue a character.
    while ((text[head] & 0xc0) == 0x80)
        head--;
    while ((text[tail] & 0xc0) == 0x80)
        tail++;
    return arena_format(arena, "%.*s…%s", (int)head, text, text + tail);
}

// The names are cut after they were abbreviated, so that what tells them apart is still found.
static void cut_long_names(struct renderer *renderer, struct arena *arena)
{
    size_t limit = find_name_limit(renderer);
    for_each (drawn, &renderer->labels) {
        if (drawn->name_size <= limit)
            continue;
        drawn->is_partial = true;
        struct abbreviation *name = &renderer->names[drawn - renderer->labels.items];
        const char **texts[] = {&name->whole, &name->brief, &name->medium, &name->own, &name->scope, &name->detail};
        for (size_t i = 0; i < COUNT_OF(texts); i++)
            *texts[i] = without_middle(*texts[i], limit, arena);
    }
}

static void number_labels(struct renderer *renderer, struct arena *arena)
{
    for_each (box, &renderer->layout->boxes) {
        struct drawn_label *drawn = table_entry(&renderer->labels, &box->label);
        if (drawn->box_count++)
            continue;
        const char *name = name_of(renderer, box->label);
        drawn->name_size = strlen(name);
        drawn->is_partial = box->label == LABEL_TOO_DEEP;
        // XXH64 is frozen, so colours stay the same from release to release.
        drawn->colour = colour_of(box_kind_of(frame_of(renderer, box->label)), XXH64(name, drawn->name_size, 0) & 255);
    }
    renderer->names = arena_allocate(arena, renderer->labels.count * sizeof *renderer->names);
    for (size_t i = 0; i < renderer->labels.count; i++)
        renderer->names[i].whole = name_of(renderer, renderer->labels.items[i].label);
    abbreviate_together(renderer->names, renderer->labels.count, MIN(renderer->style->jobs, MOST_THREADS), arena);
    cut_long_names(renderer, arena);
}

FLATTENED static void add_box(struct renderer *renderer, const struct flame_box *box)
{
    enum { FEWEST_CHARACTERS = 3 };
    double x = MARGIN + fraction(renderer, box->start) * (WIDTH - 2 * MARGIN),
           width = fraction(renderer, box->amount.weight) * (WIDTH - 2 * MARGIN);
    uint32_t y = renderer->height - MARGIN - (box->depth + 1) * ROW_HEIGHT;
    text_buffer *markup = &renderer->markup;
    const struct svg_style *style = renderer->style;
    uint32_t number = table_find(&renderer->labels, &box->label);
    add_field(markup, "<g data-box=\"", number);
    add_field(markup, " ", box->start);
    add_field(markup, " ", box->amount.weight);
    add_field(markup, " ", box->undrawn);
    text_add(markup, "\"><title>");
    make_tooltip(renderer, box, renderer->names[number].whole);
    add_xml(markup, renderer->text.items);
    add_decimal_field(markup, "</title><rect x=\"", x);
    add_field(markup, "\" y=\"", y);
    add_decimal_field(markup, "\" width=\"", width);
    add_field(markup, "\" height=\"", ROW_HEIGHT - 1);
    text_add(markup, "\" fill=\"#");
    bool is_styled = style->colour && box->label != LABEL_TOO_DEEP;
    add_colour(markup, is_styled ? style->colour(style->context, box) : renderer->labels.items[number].colour);
    text_add(markup, "\"/>");
    double room = (width - 2 * TEXT_INSET) / CHARACTER_WIDTH;
    if (room >= FEWEST_CHARACTERS) {
        add_decimal_field(markup, "<text x=\"", x + TEXT_INSET);
        add_field(markup, "\" y=\"", y + ROW_HEIGHT - 5);
        text_add(markup, "\">");
        text_cut(&renderer->text, 0);
        add_abbreviated(&renderer->text, &renderer->names[number], (size_t)room);
        add_xml(markup, renderer->text.items);
        text_add(markup, "</text>");
    }
    text_add(markup, "</g>\n");
}

static void free_buffers(struct renderer *renderer)
{
    vector_free(&renderer->markup);
    vector_free(&renderer->text);
}

static void write_batch(struct renderer *renderer, size_t index)
{
    const struct flame_layout *layout = renderer->layout;
    for (size_t i = index * BOXES_PER_BATCH; i < MIN((index + 1) * BOXES_PER_BATCH, layout->boxes.count); i++)
        add_box(renderer, &layout->boxes.items[i]);
    ordered_section_begin(renderer->section, index);
    fwrite(renderer->markup.items, 1, renderer->markup.count, renderer->stream);
    ordered_section_end(renderer->section);
}

// For each label: its abbreviation, whether it is partial, and where it is from.
static void write_names(struct renderer *renderer)
{
    FILE *stream = renderer->names_stream;
    struct json *json = &(struct json){stream, .in_markup = true};
    fputs("<metadata id=\"names\">", stream);
    json_open(json, '[');
    for_each (drawn, &renderer->labels) {
        const struct frame *frame = frame_of(renderer, drawn->label);
        json_open(drawn > renderer->labels.items ? json_new_line(json, 0) : json, '[');
        write_abbreviation(json, &renderer->names[drawn - renderer->labels.items]);
        json_number(json, drawn->is_partial);
        text_cut(&renderer->text, 0);
        if (frame && frame->module != NONE) {
            text_add(&renderer->text, frame->inlined ? "inlined in " : "in ");
            text_add_printable(&renderer->text,
                               profile_text(renderer->profile, renderer->profile->modules.items[frame->module].name));
        }
        json_string(json, renderer->text.items);
        json_close(json, ']');
    }
    json_close(json, ']');
    json_flush(json);
    fputs("</metadata>\n", stream);
}

// The names come last in the file, but they are the longest part, so they are begun first.
static void write_part(void *context, size_t index, unsigned worker)
{
    (void)worker;
    struct renderer renderer = *(const struct renderer *)context;
    if (index == 0)
        write_names(&renderer);
    else
        write_batch(&renderer, index - 1);
    free_buffers(&renderer);
}

static void write_legend(const struct renderer *renderer, int y)
{
    bool used[COUNT_OF(box_colours)] = {0};
    for_each (drawn, &renderer->labels)
        used[box_kind_of(frame_of(renderer, drawn->label))] = true;
    struct legend_entry kinds[COUNT_OF(box_colours)] = {0}, *next = kinds;
    for (enum box_kind kind = 0; kind < BOX_GROUP; kind++)
        if (used[kind])
            *next++ = (struct legend_entry){box_colours[kind].name, colour_of(kind, 128)};
    size_t x = MARGIN;
    for (const struct legend_entry *entry = renderer->style->legend ? renderer->style->legend : kinds; entry->name;
         entry++) {
        fprintf(renderer->stream,
                "<path d=\"M%zu %dh10v10h-10z\" fill=\"#%06x\"/><text class=\"note\" x=\"%zu\" y=\"%d\">", x, y - 9,
                entry->colour, x + 14, y);
        write_xml(renderer->stream, entry->name);
        fputs("</text>\n", renderer->stream);
        x += 30 + 7 * count_characters(entry->name);
    }
}

static const char *default_title(const struct profile *profile)
{
    return profile->command ? profile_text(profile, profile->command) : "Flame graph";
}

static int header_height(const struct svg_style *style)
{
    return HEADER_HEIGHT + (style->headline ? LINE_HEIGHT : 0);
}

static void write_heading(struct renderer *renderer, const char *id, int y, const char *line)
{
    fprintf(renderer->stream, "<text id=\"%s\" class=\"note\" x=\"%d\" y=\"%d\">", id, MARGIN, y);
    text_cut(&renderer->text, 0);
    text_add_printable(&renderer->text, line);
    write_xml(renderer->stream, renderer->text.items);
    fputs("</text>\n", renderer->stream);
}

static void write_header(struct renderer *renderer)
{
    const struct svg_style *style = renderer->style;
    FILE *stream = renderer->stream;
    text_buffer *text = &renderer->text;
    text_cut(text, 0);
    text_add_printable(text, style->title ? style->title : default_title(renderer->profile));
    if (count_characters(text->items) > TITLE_CHARACTERS) {
        text_cut(text, size_of_characters(text->items, TITLE_CHARACTERS - 1));
        text_add(text, "…");
    }
    fprintf(stream,
            "<g id=\"header\"><path class=\"paper\" d=\"M0 0h99999v%dH0z\"/><text id=\"title\" x=\"%d\" y=\"24\">",
            header_height(style) - 6, MARGIN);
    write_xml(stream, text->items);
    fputs("</text>\n", stream);
    int y = 24;
    if (style->headline)
        write_heading(renderer, "headline", y += LINE_HEIGHT, style->headline);
    write_heading(renderer, "summary", y += LINE_HEIGHT, style->summary ? style->summary : "");
    write_legend(renderer, y += LINE_HEIGHT);
    fprintf(stream, "<text id=\"details\" x=\"%d\" y=\"%d\"/></g>\n", MARGIN, y + LINE_HEIGHT - 1);
}

// Returns the number of the box at which the picture opens.
static size_t find_first_seen(const struct renderer *renderer)
{
    AUTO_FREE bool *is_on_way = allocate(renderer->tree->stacks.nodes.count, sizeof *is_on_way);
    for (uint32_t stack = renderer->style->first_seen; stack != EMPTY_STACK;
         stack = stack_at(&renderer->tree->stacks, stack).caller)
        is_on_way[stack] = true;
    size_t number = renderer->layout->boxes.count - 1;
    while (number && !is_on_way[renderer->layout->boxes.items[number].stack])
        number--;
    return number;
}

void write_styled_svg(FILE *stream, const struct profile *profile, const struct call_tree *tree,
                      const struct svg_style *style)
{
    struct flame_layout layout;
    flame_layout_build(&layout, tree, RESOLUTION, MOST_BOXES);
    struct renderer renderer = {stream,
                                profile,
                                tree,
                                style,
                                layout.boxes.items[0].amount,
                                .height = (uint32_t)header_height(style) + (layout.depth + 1) * ROW_HEIGHT + MARGIN,
                                .layout = &layout,
                                .section = &(struct ordered_section){0}};
    CLEANUP(arena_free) struct arena arena = {0};
    number_labels(&renderer, &arena);
    fprintf(stream,
            "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%u\" viewBox=\"0 0 %d %u\" "
            "data-margin=\"%d\" data-inset=\"%d\" data-first-seen=\"%zu\">\n"
            "<style>\n%s</style>\n<path class=\"paper\" d=\"M0 0h99999v%uH0z\"/>\n<g id=\"boxes\" class=\"%s\">\n",
            WIDTH, renderer.height, WIDTH, renderer.height, MARGIN, TEXT_INSET, find_first_seen(&renderer),
            flamegraph_css, renderer.height, style->colour ? "by-value" : "by-kind");
    AUTO_FREE byte_buffer names = {0};
    renderer.names_stream = memory_stream_open(&names);
    parallel_for(MIN(style->jobs, MOST_THREADS), 1 + (layout.boxes.count + BOXES_PER_BATCH - 1) / BOXES_PER_BATCH,
                 write_part, &renderer);
    fclose(renderer.names_stream);
    fputs("</g>\n", stream);
    write_header(&renderer);
    fwrite(names.items, 1, names.count, stream);
    fprintf(stream, "<script><![CDATA[\n%s]]></script>\n</svg>\n", flamegraph_js);
    table_free(&renderer.labels);
    free_buffers(&renderer);
    vector_free(&layout.boxes);
}

void write_svg(FILE *stream, const struct profile *profile, const struct quality *quality, struct svg_options options)
{
    CLEANUP(call_tree_free) struct call_tree tree;
    AUTO_FREE text_buffer summary = {0};
    call_tree_build_coarse(&tree, profile, options.labels, RESOLUTION);
    add_profile_summary(&summary, profile, quality);
    AUTO_FREE char *headline =
        profile->call_choice ? format_string("Only within %s", profile_text(profile, profile->call_choice)) : NULL;
    write_styled_svg(stream, profile, &tree,
                     &(struct svg_style){
                         .title = options.title, .headline = headline, .summary = summary.items, .jobs = options.jobs});
}
