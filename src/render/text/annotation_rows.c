#include "render/text/annotation_rows.h"

#include "analysis/short_name.h"
#include "render/text/jump_arrows.h"

#include <inttypes.h>

enum { DEEPEST_INDENT = 12 };

// Code is hot from one part in this many on, and is shown with some instructions or lines on each side.
enum { HOT_PART = 200, CONTEXT = 4, SHORT_FUNCTION = 40 };

// The instructions of one row: a single one, or a stretch that lies in a folded call.
struct stretch {
    uint32_t first, end;
    uint32_t fold; // or NONE
    struct cost cost;
};

struct view {
    const struct annotation_layout *layout;
    const struct profile *profile;
    const struct annotation *annotation;
    uint64_t whole;
    int address_width;
    struct jump_arrows arrows;
    struct annotation_rows rows;
    text_buffer text; // of the row that is being made
    size_t gutter_start, gutter_end;
};

static bool is_hot(const struct view *view, struct cost cost)
{
    return cost.total.count && (view->layout->shows_cold_code || cost.total.weight >= view->whole / HOT_PART);
}

// Returns the row, which has no call and no instruction yet.
static struct annotation_row *end_row(struct view *view, enum text_style style, struct cost cost)
{
    AUTO_FREE text_buffer printable = {0};
    text_add_printable(&printable, text_string(&view->text));
    text_cut(&view->text, 0);
    vector_push(&view->rows.list,
                (struct annotation_row){arena_copy_string(&view->rows.arena, text_string(&printable)), cost, style,
                                        ROW_PLAIN, NONE, NONE, .gutter_start = view->gutter_start,
                                        .gutter_end = view->gutter_end});
    view->gutter_start = view->gutter_end = 0;
    return vector_last(&view->rows.list);
}

static void write_heading(struct view *view, const char *title)
{
    text_add(&view->text, title);
    end_row(view, STYLE_BOLD, (struct cost){0})->kind = ROW_HEADING;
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

static void add_call(struct view *view, const struct fold *call)
{
    text_add(&view->text, call->is_folded ? "+ " : view->layout->marks_open_calls ? "- " : "");
    add_name(view, call->key.name);
    text_add(&view->text, call->key.file ? "  at " : "");
    add_place(view, call->key.file, call->key.line);
}

static void write_inlined_calls(struct view *view, uint32_t caller, int depth)
{
    for (uint32_t i = 0; i < view->annotation->inlined.count; i++) {
        const struct inlined_call *call = &view->annotation->inlined.items[i];
        const struct fold *fold = &view->layout->folds->calls.items[i];
        if (call->key.caller != caller || !is_hot(view, call->cost))
            continue;
        text_format(&view->text, "%*s", 2 * MIN(depth, DEEPEST_INDENT), "");
        add_call(view, fold);
        // A folded call's self takes in that of the calls which it hides.
        struct cost cost =
            fold->is_folded ? instruction_costs_of_set(&view->annotation->costs, &call->instructions) : call->cost;
        struct annotation_row *row = end_row(view, STYLE_PLAIN, cost);
        row->kind = ROW_CALL;
        row->call = i;
        if (!fold->is_folded)
            write_inlined_calls(view, i, depth + 1);
    }
}

static void add_gutter(struct view *view, uint32_t stretch, bool is_above)
{
    view->gutter_start = view->text.count;
    jump_arrows_draw(&view->arrows, stretch, is_above, &view->text);
    view->gutter_end = view->text.count;
}

static void begin_row_above(struct view *view, uint32_t stretch)
{
    text_format(&view->text, "%*s ", view->address_width, "");
    add_gutter(view, stretch, true);
    text_add(&view->text, " ");
}

// Writes the frames of a chain from the first one in which it differs from the previous chain.
static void write_chain(struct view *view, uint32_t stretch, uint32_t chain, uint32_t previous)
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
        const char *source = sources_line(view->layout->sources, profile_text(view->profile, frame->file), frame->line);
        // The calls in between would bury the instructions, and the tree of inlined calls has them.
        if (!frame->line || (depth > 0 && depth + 1 < frames.count))
            continue;
        begin_row_above(view, stretch);
        if (depth) {
            text_add(&view->text, depth > 1 ? "  … " : "  ");
            add_name(view, frame->name);
            text_add(&view->text, " ");
        }
        add_place(view, frame->file, frame->line);
        if (source)
            text_format(&view->text, "  %s", source + strspn(source, " "));
        struct annotation_row *row = end_row(view, STYLE_FAINT, (struct cost){0});
        row->kind = ROW_SOURCE;
        row->call = depth ? view->layout->folds->by_chain.items[chain] : NONE;
    }
}

typedef VECTOR(struct stretch) stretch_vector;

// A stretch ends where a jump from outside its call lands, so that the arrow has a row to point at.
static stretch_vector find_stretches(const struct view *view)
{
    const struct listing *listing = &view->annotation->listing;
    size_t count = listing->instructions.count;
    AUTO_FREE uint32_t *folds = allocate(count, sizeof *folds);
    AUTO_FREE bool *is_entered = allocate(count, sizeof *is_entered);
    for (size_t i = 0; i < count; i++)
        folds[i] = folds_outermost(view->layout->folds, listing->instructions.items[i].chain);
    for (size_t i = 0; i < count; i++) {
        uint32_t target = listing->instructions.items[i].target;
        if (target != NONE && folds[target] != folds[i])
            is_entered[target] = true;
    }
    stretch_vector stretches = {0};
    for (uint32_t i = 0; i < count; i++) {
        if (!i || folds[i] == NONE || folds[i] != folds[i - 1] || is_entered[i])
            vector_push(&stretches, (struct stretch){i, .fold = folds[i]});
        vector_last(&stretches)->end = i + 1;
    }
    for_each (stretch, &stretches)
        stretch->cost = instruction_costs_of_range(&view->annotation->costs, stretch->first, stretch->end);
    return stretches;
}

// Returns the stretch of each instruction, as an array to free().
static uint32_t *number_instructions(const stretch_vector *stretches)
{
    uint32_t *numbers = allocate(vector_last(stretches)->end, sizeof *numbers);
    for (uint32_t number = 0; number < stretches->count; number++)
        for (uint32_t i = stretches->items[number].first; i < stretches->items[number].end; i++)
            numbers[i] = number;
    return numbers;
}

// Returns for each stretch whether it is shown, as an array to free().
static bool *choose_stretches(const struct view *view, const stretch_vector *stretches, const uint32_t *numbers)
{
    size_t count = stretches->count;
    bool *is_shown = allocate(count, sizeof *is_shown);
    for (size_t i = 0; i < count; i++)
        if (count <= SHORT_FUNCTION || view->layout->shows_cold_code || is_hot(view, stretches->items[i].cost))
            for (size_t near = i - MIN(i, CONTEXT); near < MIN(i + CONTEXT + 1, count); near++)
                is_shown[near] = true;
    for_each (loop, &view->annotation->loops)
        if (is_hot(view, loop->cost))
            is_shown[numbers[loop->first]] = is_shown[numbers[loop->last]] = true;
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

// The arrows go from stretch to stretch. Of the jumps that leave a folded stretch, the last is drawn.
static struct jump_arrows place_arrows(const struct view *view, const stretch_vector *stretches,
                                       const uint32_t *numbers, const bool *is_shown)
{
    CLEANUP(listing_free) struct listing jumps = {0};
    for (uint32_t number = 0; number < stretches->count; number++) {
        struct listed_instruction jump = {.target = NONE};
        for (uint32_t i = stretches->items[number].first; i < stretches->items[number].end; i++) {
            uint32_t target = view->annotation->listing.instructions.items[i].target;
            jump.target = target != NONE && numbers[target] != number ? numbers[target] : jump.target;
        }
        vector_push(&jumps.instructions, jump);
    }
    return jump_arrows_place(&jumps, is_shown);
}

// Returns the next stretch that is shown.
static uint32_t write_elision(struct view *view, const stretch_vector *stretches, uint32_t first, const bool *is_shown)
{
    uint32_t end = first, instruction = stretches->items[first].first;
    while (end < stretches->count && !is_shown[end])
        end++;
    struct cost cost = instruction_costs_of_range(&view->annotation->costs, instruction, stretches->items[end - 1].end);
    begin_row_above(view, first);
    text_format(&view->text, "… %s instructions", with_commas(stretches->items[end - 1].end - instruction).text);
    struct annotation_row *row = end_row(view, STYLE_FAINT, cost);
    row->kind = ROW_ELISION;
    row->instruction = instruction;
    row->count = stretches->items[end - 1].end - instruction;
    return end;
}

// Nested loops can span the same addresses, and only their heads tell them apart.
static void add_loop_label(struct view *view, const struct loop *loop)
{
    const struct listed_instruction *instructions = view->annotation->listing.instructions.items;
    text_format(&view->text, "loop to %" PRIx64, instructions[loop->last].address);
    if (loop->head != loop->first)
        text_format(&view->text, ", head at %" PRIx64, instructions[loop->head].address);
    if (view->layout->omits_loop_shares)
        return;
    struct short_text self = as_percentage(loop->cost.self.weight, view->whole),
                      total = annotation_share(loop->cost.total.weight, view->whole);
    text_format(&view->text, ": %s", total.text);
    if (!equal_strings(self.text, total.text))
        text_format(&view->text, " total, %s self", self.text);
}

// A loop that lies within a folded stretch is hidden with that.
static void write_loop_marks(struct view *view, uint32_t stretch, const uint32_t *numbers, bool is_folded)
{
    for_each (loop, &view->annotation->loops) {
        if (numbers[loop->first] != stretch || (is_folded && numbers[loop->last] == stretch) ||
            !is_hot(view, loop->cost))
            continue;
        begin_row_above(view, stretch);
        add_loop_label(view, loop);
        struct annotation_row *row = end_row(view, STYLE_BOLD, (struct cost){0});
        row->kind = ROW_LOOP;
        row->loop = loop;
    }
}

// Returns the chain without what is folded.
static uint32_t visible_chain(const struct view *view, uint32_t chain)
{
    while (folds_outermost(view->layout->folds, chain) != NONE)
        chain = stack_at(&view->annotation->listing.chains, chain).caller;
    return chain;
}

static void write_stretch(struct view *view, const struct stretch *stretch, uint32_t number)
{
    const struct folds *folds = view->layout->folds;
    const struct listed_instruction *instruction = &view->annotation->listing.instructions.items[stretch->first];
    uint32_t count = stretch->end - stretch->first;
    text_format(&view->text, "%*" PRIx64 " ", view->address_width, instruction->address);
    add_gutter(view, number, false);
    if (stretch->fold == NONE) {
        text_format(&view->text, "     %s", instruction->text ? profile_text(view->profile, instruction->text) : "?");
    } else {
        text_format(&view->text, "     + %s instruction%s of ", with_commas(count).text, plural(count));
        add_name(view, folds->calls.items[stretch->fold].key.name);
    }
    struct annotation_row *row = end_row(view, STYLE_PLAIN, stretch->cost);
    row->call = stretch->fold == NONE ? folds->by_chain.items[instruction->chain] : stretch->fold;
    row->kind = ROW_INSTRUCTIONS;
    row->instruction = stretch->first;
    row->count = count;
}

static void write_instructions(struct view *view)
{
    const struct listing *listing = &view->annotation->listing;
    AUTO_FREE stretch_vector stretches = find_stretches(view);
    AUTO_FREE uint32_t *numbers = number_instructions(&stretches);
    AUTO_FREE bool *is_shown = choose_stretches(view, &stretches, numbers);
    view->arrows = place_arrows(view, &stretches, numbers, is_shown);
    view->address_width = snprintf(NULL, 0, "%" PRIx64, vector_last(&listing->instructions)->address);
    write_heading(view, "instructions");
    for (uint32_t i = 0, previous = EMPTY_STACK; i < stretches.count;) {
        if (!is_shown[i]) {
            i = write_elision(view, &stretches, i, is_shown);
            previous = EMPTY_STACK;
            continue;
        }
        const struct stretch *stretch = &stretches.items[i];
        uint32_t chain = visible_chain(view, listing->instructions.items[stretch->first].chain);
        write_loop_marks(view, i, numbers, stretch->fold != NONE);
        if (chain != previous)
            write_chain(view, i, chain, previous);
        previous = chain;
        write_stretch(view, stretch, i++);
    }
    vector_free(&view->arrows.list);
}

static void write_source_row(struct view *view, uint32_t file, uint64_t number, struct cost cost)
{
    const char *source = sources_line(view->layout->sources, profile_text(view->profile, file), (uint32_t)number);
    if (!source && !cost.total.count)
        return;
    text_format(&view->text, number ? "%5" PRIu64 "  %s" : "       (no line)", number, source ? source : "");
    end_row(view, cost.total.count ? STYLE_PLAIN : STYLE_FAINT, cost);
}

// Writes the lines from `line` on that are in its file, and returns the next.
static const struct annotated_line *write_file(struct view *view, const struct annotated_line *line,
                                               const struct annotated_line *end)
{
    uint32_t file = line->key.file;
    write_heading(view, file ? profile_text(view->profile, file) : "(no file)");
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
            end_row(view, STYLE_PLAIN, (struct cost){0});
        for (next = first; next < after; next++)
            write_source_row(view, file, next, next == number ? cost : (struct cost){0});
    }
    return line;
}

struct annotation_rows annotation_lay_out(const struct annotation_layout *layout)
{
    const struct annotation *annotation = layout->annotation;
    struct view view = {layout, layout->profile, annotation, .whole = annotation->function->cost.total.weight};
    if (annotation->inlined.count) {
        write_heading(&view, "inlined calls");
        write_inlined_calls(&view, NONE, 0);
    }
    if (annotation->listing.instructions.count) {
        write_instructions(&view);
    } else {
        const struct annotated_line *line = annotation->lines.items;
        while (line && line < annotation->lines.items + annotation->lines.count)
            line = write_file(&view, line, annotation->lines.items + annotation->lines.count);
    }
    vector_free(&view.text);
    return view.rows;
}

void annotation_rows_free(struct annotation_rows *rows)
{
    vector_free(&rows->list);
    arena_free(&rows->arena);
}

struct short_text annotation_share(uint64_t weight, uint64_t whole)
{
    return weight ? as_percentage(weight, whole) : (struct short_text){0};
}

void annotation_list_places(source_places *places, const struct annotation *annotation, const struct profile *profile)
{
    for_each (line, &annotation->lines)
        vector_push(places, (struct source_place){profile_text(profile, line->key.file), line->key.line,
                                                  line->cost.total.weight});
    const struct stack_tree *chains = &annotation->listing.chains;
    for (uint32_t chain = 1; chain < chains->nodes.count; chain++) {
        const struct frame *frame = &profile->frames.items[stack_at(chains, chain).frame];
        vector_push(places, (struct source_place){profile_text(profile, frame->file), .line = frame->line});
    }
}

void annotation_explain_gap(text_buffer *text, const struct annotation *annotation, const struct profile *profile,
                            bool has_only_source)
{
    const struct function_key *key = &annotation->function->key;
    const struct module *module = key->module == NONE ? NULL : &profile->modules.items[key->module];
    const char *name = profile_text(profile, key->name);
    bool has_lines = false;
    for_each (line, &annotation->lines)
        has_lines |= line->key.line != 0;
    if (listing_has_code(&annotation->listing))
        return;
    if (annotation->listing.instructions.count)
        text_format(text, "the code of %s cannot be read, so only its addresses are listed. %s", name,
                    module && module->kind == FRAME_KERNEL
                        ? "The kernel's code takes its vmlinux (--vmlinux), or /proc/kcore as root in the recorded boot"
                        : "`perflame doctor INPUT` tells which files are missing");
    else if (!has_lines && module && module->jit && !has_only_source)
        text_format(text,
                    "%s was compiled at run time, and no jitdump has its code. Have the runtime write one: "
                    "node --perf-prof, or wasmtime --profile=jitdump",
                    name);
    else if (!has_lines)
        text_format(text, "%s has no lines%s. `perflame doctor INPUT` tells how to get them", name,
                    has_only_source ? "" : " or addresses in this input");
}

void annotation_explain_skid(text_buffer *text, const struct annotation *annotation, const struct profile *profile)
{
    if (!annotation->listing.instructions.count || !imprecise_event(profile))
        return;
    text_add_printable(text, imprecise_event(profile));
    text_add(text, " is imprecise: a sample points at an instruction after the costly one, mostly the next.");
}
