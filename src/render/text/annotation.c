// All shares below a function's heading are of that function's total.
#include "render/text/annotation.h"

#include "analysis/short_name.h"
#include "render/text/jump_arrows.h"

#include <inttypes.h>

enum { SHARE_WIDTH = 6, DEEPEST_INDENT = 12 };

// Code is hot from one part in this many on, and is shown with some instructions or lines on each side.
enum { HOT_PART = 200, CONTEXT = 4, SHORT_FUNCTION = 40 };

struct view {
    struct printer *printer;
    const struct annotation_page *page;
    const struct profile *profile;
    const struct annotation *annotation;
    uint64_t whole;
    int address_width;
    struct jump_arrows arrows;
    text_buffer text;
};

static bool is_hot(const struct view *view, struct cost cost)
{
    return cost.total.count && (view->page->shows_cold_code || cost.total.weight >= view->whole / HOT_PART);
}

// A sum over the instructions of a recursive function may count a sample more than once.
static void add_share(struct view *view, uint64_t weight)
{
    printer_add_figure(view->printer, style_of_share(weight, view->whole),
                       weight ? as_percentage(MIN(weight, view->whole), view->whole).text : "", SHARE_WIDTH);
}

static void begin_row(struct view *view, struct cost cost)
{
    add_share(view, cost.self.weight);
    add_share(view, cost.total.weight);
    text_cut(&view->text, 0);
}

// Text is cut at the right, because the start of an instruction or of a line of source says the most.
static void end_row(struct view *view, enum text_style style)
{
    AUTO_FREE text_buffer printable = {0};
    text_cut(&printable, 0);
    text_add_printable(&printable, text_string(&view->text));
    size_t columns = view->printer->width - MIN(view->printer->used, view->printer->width);
    text_cut(&printable, size_of_columns(printable.items, &columns));
    printer_end_line(view->printer, style, printable.items);
}

static void write_heading(struct view *view, const char *title)
{
    fputc('\n', view->printer->stream);
    printer_add_figure(view->printer, STYLE_BOLD, "self", SHARE_WIDTH);
    printer_add_figure(view->printer, STYLE_BOLD, "total", SHARE_WIDTH);
    printer_end_line(view->printer, STYLE_BOLD, title);
}

static void add_name(struct view *view, uint32_t name)
{
    AUTO_FREE text_buffer brief = {0};
    short_name(profile_text(view->profile, name), &brief);
    text_add(&view->text, text_string(&brief));
}

static void add_place(struct view *view, uint32_t file, uint32_t line)
{
    if (file)
        text_format(&view->text, line ? "%s:%" PRIu32 : "%s", base_name(profile_text(view->profile, file)), line);
}

static void write_inlined_calls(struct view *view, uint32_t caller, int depth)
{
    for_each (call, &view->annotation->inlined) {
        if (call->key.caller != caller || !is_hot(view, call->cost))
            continue;
        begin_row(view, call->cost);
        text_format(&view->text, "%*s", 2 * MIN(depth, DEEPEST_INDENT), "");
        add_name(view, call->key.name);
        text_add(&view->text, call->key.file ? "  at " : "");
        add_place(view, call->key.file, call->key.line);
        end_row(view, STYLE_PLAIN);
        write_inlined_calls(view, (uint32_t)(call - view->annotation->inlined.items), depth + 1);
    }
}

static void begin_row_above(struct view *view, uint32_t instruction, struct cost cost)
{
    begin_row(view, cost);
    text_format(&view->text, "%*s ", view->address_width, "");
    jump_arrows_draw(&view->arrows, instruction, true, &view->text);
    text_add(&view->text, " ");
}

// Writes the frames of a chain from the first one in which it differs from the previous chain.
static void write_chain(struct view *view, uint32_t instruction, uint32_t chain, uint32_t previous)
{
    const struct stack_tree *chains = &view->annotation->listing.chains;
    AUTO_FREE index_vector frames = {0}, before = {0};
    stack_frames(chains, chain, &frames);
    stack_frames(chains, previous, &before);
    size_t shared = 0;
    while (shared + 1 < frames.count && shared < before.count &&
           frames.items[frames.count - 1 - shared] == before.items[before.count - 1 - shared])
        shared++;
    for (size_t depth = shared; depth < frames.count; depth++) {
        const struct frame *frame = &view->profile->frames.items[frames.items[frames.count - 1 - depth]];
        const char *source = sources_line(view->page->sources, profile_text(view->profile, frame->file), frame->line);
        // The calls in between would bury the instructions, and the tree of inlined calls has them.
        if (!frame->line || (depth > 0 && depth + 1 < frames.count))
            continue;
        begin_row_above(view, instruction, (struct cost){0});
        if (depth) {
            text_add(&view->text, depth > 1 ? "  … " : "  ");
            add_name(view, frame->name);
            text_add(&view->text, " ");
        }
        add_place(view, frame->file, frame->line);
        if (source)
            text_format(&view->text, "  %s", source + strspn(source, " "));
        end_row(view, STYLE_FAINT);
    }
}

// Returns for each instruction whether it is shown, as an array to free().
static bool *choose_instructions(const struct view *view)
{
    const struct annotation *annotation = view->annotation;
    size_t count = annotation->listing.instructions.count;
    bool *is_shown = allocate(count, sizeof *is_shown);
    for (size_t i = 0; i < count; i++)
        if (count <= SHORT_FUNCTION || view->page->shows_cold_code || is_hot(view, annotation->costs[i]))
            for (size_t near = i - MIN(i, CONTEXT); near < MIN(i + CONTEXT + 1, count); near++)
                is_shown[near] = true;
    for_each (loop, &annotation->loops)
        if (is_hot(view, loop->cost))
            is_shown[loop->first] = is_shown[loop->last] = true;
    // A mark for a few instructions would save nothing.
    for (size_t i = 0, start = 0; i <= count; i++) {
        if (i < count && !is_shown[i])
            continue;
        if (i - start <= CONTEXT)
            memset(is_shown + start, true, i - start);
        start = i + 1;
    }
    return is_shown;
}

// Returns the next instruction that is shown.
static uint32_t write_elision(struct view *view, uint32_t first, const bool *is_shown)
{
    struct cost cost = {0};
    uint32_t end = first;
    for (; end < view->annotation->listing.instructions.count && !is_shown[end]; end++) {
        amount_add(&cost.self, view->annotation->costs[end].self);
        amount_add(&cost.total, view->annotation->costs[end].total);
    }
    begin_row_above(view, first, cost);
    text_format(&view->text, "… %s instructions", with_commas(end - first).text);
    end_row(view, STYLE_FAINT);
    return end;
}

static void write_loop_marks(struct view *view, uint32_t instruction)
{
    for_each (loop, &view->annotation->loops) {
        if (loop->first != instruction || !is_hot(view, loop->cost))
            continue;
        begin_row_above(view, instruction, (struct cost){0});
        text_format(&view->text, "loop to %" PRIx64 ": %s",
                    view->annotation->listing.instructions.items[loop->last].address,
                    as_percentage(MIN(loop->cost.total.weight, view->whole), view->whole).text);
        end_row(view, STYLE_BOLD);
    }
}

static void write_instructions(struct view *view)
{
    const struct listing *listing = &view->annotation->listing;
    AUTO_FREE bool *is_shown = choose_instructions(view);
    view->arrows = jump_arrows_place(listing, is_shown);
    view->address_width = snprintf(NULL, 0, "%" PRIx64, vector_last(&listing->instructions)->address);
    write_heading(view, "instructions");
    for (uint32_t i = 0, chain = EMPTY_STACK; i < listing->instructions.count;) {
        const struct listed_instruction *instruction = &listing->instructions.items[i];
        if (!is_shown[i]) {
            i = write_elision(view, i, is_shown);
            chain = EMPTY_STACK;
            continue;
        }
        write_loop_marks(view, i);
        if (instruction->chain != chain)
            write_chain(view, i, instruction->chain, chain);
        chain = instruction->chain;
        begin_row(view, view->annotation->costs[i]);
        text_format(&view->text, "%*" PRIx64 " ", view->address_width, instruction->address);
        jump_arrows_draw(&view->arrows, i++, false, &view->text);
        text_format(&view->text, "     %s", instruction->text ? profile_text(view->profile, instruction->text) : "?");
        end_row(view, STYLE_PLAIN);
    }
    vector_free(&view->arrows.list);
}

static void write_source_row(struct view *view, uint32_t file, uint64_t number, struct cost cost)
{
    const char *source = sources_line(view->page->sources, profile_text(view->profile, file), (uint32_t)number);
    if (!source && !cost.total.count)
        return;
    begin_row(view, cost);
    text_format(&view->text, number ? "%5" PRIu64 "  %s" : "       (no line)", number, source ? source : "");
    end_row(view, cost.total.count ? STYLE_PLAIN : STYLE_FAINT);
}

// Writes the lines from `line` on that are in its file, and returns the next.
static const struct annotated_line *write_file(struct view *view, const struct annotated_line *line,
                                               const struct annotated_line *end)
{
    uint32_t file = line->key.file;
    text_cut(&view->text, 0);
    text_add_printable(&view->text, file ? profile_text(view->profile, file) : "(no file)");
    write_heading(view, view->text.items);
    uint64_t next = 0; // the first line that has not been written
    while (line < end && line->key.file == file) {
        uint64_t number = line->key.line, first = MAX(number - MIN(number, CONTEXT), next);
        struct cost cost = {0};
        for (; line < end && line->key.file == file && line->key.line == number; line++) {
            amount_add(&cost.self, line->cost.self);
            cost.total = line->cost.total.weight > cost.total.weight ? line->cost.total : cost.total;
        }
        cost.total = cost.self.weight > cost.total.weight ? cost.self : cost.total;
        uint64_t after = number ? number + CONTEXT + 1 : 1;
        after = line < end && line->key.file == file ? MIN(after, line->key.line) : after;
        if (next > 1 && first > next)
            fputc('\n', view->printer->stream);
        for (next = first; next < after; next++)
            write_source_row(view, file, next, next == number ? cost : (struct cost){0});
    }
    return line;
}

static void write_function(struct view *view)
{
    const struct annotation *annotation = view->annotation;
    const struct annotated_function *function = annotation->function;
    uint64_t all = view->page->quality->all.weight, count = function->cost.total.count;
    text_cut(&view->text, 0);
    text_add_printable(&view->text, profile_text(view->profile, function->key.name));
    printer_end_line(view->printer, STYLE_BOLD, view->text.items);
    text_cut(&view->text, 0);
    text_add_printable(&view->text, module_name_of(view->profile, function));
    printer_paragraph(view->printer, "%s%s%s self and %s total, in %s sample%s. The shares below are of that total.",
                      view->text.items, view->text.count ? ": " : "",
                      as_percentage(function->cost.self.weight, all).text, as_percentage(view->whole, all).text,
                      with_commas(count).text, plural(count));
    if (annotation->inlined.count) {
        write_heading(view, "inlined calls");
        write_inlined_calls(view, NONE, 0);
    }
    if (annotation->listing.instructions.count) {
        write_instructions(view);
        return;
    }
    const struct annotated_line *line = annotation->lines.items;
    while (line && line < annotation->lines.items + annotation->lines.count)
        line = write_file(view, line, annotation->lines.items + annotation->lines.count);
}

void write_annotation_text(FILE *stream, const struct annotation_page *page)
{
    struct printer printer = printer_open(stream);
    write_summary(&printer, page->profile, page->quality);
    bool has_instructions = false;
    for (const struct annotation *one = page->annotations; one < page->annotations + page->count; one++) {
        struct view view = {&printer, page, page->profile, one, .whole = one->function->cost.total.weight};
        fputs(one > page->annotations ? "\n" : "", stream);
        write_function(&view);
        vector_free(&view.text);
        has_instructions |= one->listing.instructions.count > 0;
    }
    if (has_instructions && imprecise_event(page->profile)) {
        AUTO_FREE text_buffer event = {0};
        text_add_printable(&event, imprecise_event(page->profile));
        fputc('\n', stream);
        printer_paragraph(&printer,
                          "%s is imprecise: a sample points at an instruction after the costly one, mostly the next.",
                          event.items);
    }
    printer_close(&printer);
}
