#include "render/terminal/browser.h"

#include "analysis/quality.h"
#include "analysis/subset.h"
#include "render/terminal/drawing.h"
#include "render/text/report.h"

#include <malloc.h>

#define HINTS "Enter open  / search  c callers  d callees  l lines  a code  ? help  q quit"

#define LIVE_HINTS "c callers  d callees  l lines  a code  f freeze  ? help  q quit"

#define CODE_HINTS "Enter fold  z fold all  e hottest  x cold code  ? help  q quit"

static const char *const help[] = {
    "Up Down, k j     move; PgUp PgDn Home End move further",
    "Enter            open or close a row",
    "Right Left       open; close, or go to the parent",
    "e                open the hottest path",
    "/                search; n and N find the next and the previous",
    "c                the callers of this function",
    "d                its callees",
    "l                its hot lines",
    "a                its code: source and instructions",
    "Enter, z         in code: fold or unfold an inlined call, or all of them",
    "e, x             in code: go to the hottest row; show or hide cold code",
    "t                choose a thread",
    "Tab              switch between the functions, the call tree and any call sites",
    "s                sort the functions by self or by total",
    "f                in top, freeze the table or let it go on",
    "Esc, Backspace   go back",
    "q                quit",
};

struct browser {
    struct profile *profile;
    const struct browser_options *options;
    struct screen *screen;
    // Of the chosen thread.
    struct profile subset;
    struct summed_tree tree;
    uint64_t sample_count;
    text_buffer summary, thread;

    VECTOR(struct pane) panes; // the last is shown
    struct sources sources;
    bool has_sources, by_total;
    text_buffer search, status;
    size_t page_size;

    const struct profile_feed *feed; // or NULL; with one, the browser owns `profile`
    bool is_frozen;
};

static bool is_of_thread(const struct sample *sample, uint32_t thread)
{
    return thread == NONE || sample->key.thread == thread;
}

static void close_panes(struct browser *browser, size_t kept)
{
    while (browser->panes.count > kept)
        code_pane_free(&browser->panes.items[--browser->panes.count]);
}

static void restart(struct browser *browser, enum pane_kind kind)
{
    close_panes(browser, 0);
    vector_push(&browser->panes, kind == PANE_CALL_SITES
                                     ? pane_of_call_sites(&browser->subset)
                                     : pane_of_tree(&browser->tree, kind, NONE, !browser->by_total));
}

static enum pane_kind next_first_pane(const struct browser *browser)
{
    enum pane_kind kind = browser->panes.items->kind;
    if (kind == PANE_TREE && browser->options->start == PANE_CALL_SITES)
        return PANE_CALL_SITES;
    return kind == PANE_FUNCTIONS ? PANE_TREE : PANE_FUNCTIONS;
}

static void choose_thread(struct browser *browser, uint32_t thread, enum pane_kind kind)
{
    close_panes(browser, 0);
    summed_tree_free(&browser->tree);
    profile_subset_free(&browser->subset);
    browser->subset = profile_subset(browser->profile, is_of_thread, thread);
    summed_tree_build(&browser->tree, &browser->subset, browser->options->labels);
    struct quality quality = profile_quality(&browser->subset);
    text_cut(&browser->summary, 0);
    browser->sample_count = quality.all.count;
    if (browser->subset.samples.count)
        add_profile_summary(&browser->summary, &browser->subset, &quality);
    else
        text_add(&browser->summary, "No samples yet");
    text_cut(&browser->thread, 0);
    if (thread != NONE)
        add_group_label(&browser->thread, browser->profile, &browser->profile->threads.items[thread], GROUP_THREAD);
    restart(browser, kind);
}

static const char *caution_for(const struct browser *browser, const struct pane *pane)
{
    uint64_t count = pane->kind == PANE_CODE ? code_pane_whole(pane).count : browser->sample_count;
    if (!count || pane->kind == PANE_HELP || pane->kind == PANE_THREADS ||
        !has_too_few_samples(&browser->subset, count))
        return "";
    return browser->feed ? TOO_FEW_SAMPLES " Raise -d or -F." : TOO_FEW_SAMPLES " Record for longer, or raise -F.";
}

// Shows the last pane with this under it.
static int draw_and_read_key(struct browser *browser, const char *status)
{
    struct pane *pane = vector_last(&browser->panes);
    uint64_t whole = pane->kind == PANE_CODE      ? code_pane_whole(pane).weight
                     : pane->kind == PANE_THREADS ? pane->rows.items->cost.total.weight
                                                  : browser->tree.costs[EMPTY_STACK].total.weight;
    struct pane_context context = {
        &browser->subset, browser->summary.items, browser->thread.items, caution_for(browser, pane), status, whole};
    browser->page_size = draw_pane(browser->screen, pane, &context);
    const struct profile_feed *feed = browser->feed;
    int key = screen_wait_for_key(browser->screen, feed ? feed->descriptor : -1);
    return !feed || feed->receive(feed->context) ? key : PRESS_END_OF_INPUT;
}

static void find(struct browser *browser, bool backwards, bool from_selected)
{
    if (!browser->search.count ||
        pane_search(vector_last(&browser->panes), browser->search.items, backwards, from_selected))
        return;
    text_add(&browser->status, "Not found: ");
    text_add_printable(&browser->status, browser->search.items);
}

static void ask_search(struct browser *browser)
{
    text_buffer *typed = &browser->search, prompt = {0};
    int key = 0;
    for (text_cut(typed, 0); key != PRESS_ENTER && key != PRESS_ESCAPE && key != PRESS_END_OF_INPUT;) {
        text_cut(&prompt, 0);
        text_add(&prompt, "Search: ");
        text_add_printable(&prompt, typed->items);
        key = draw_and_read_key(browser, prompt.items);
        if (key == PRESS_BACKSPACE && typed->count)
            text_cut(typed, size_of_characters(typed->items, MAX(count_characters(typed->items), 1) - 1));
        else if (key >= ' ' && key <= 0xff)
            text_append(typed, &(char){(char)key}, 1);
    }
    vector_free(&prompt);
    if (key == PRESS_ENTER)
        find(browser, false, true);
}

static void open_code_pane(struct browser *browser, uint32_t function_name)
{
    struct pane pane;
    struct error error;
    if (code_pane_open(&pane, browser->profile, &browser->subset, function_name, &browser->options->disassembly,
                       browser->options->source_root, &error)) {
        vector_push(&browser->panes, pane);
    } else {
        text_add_printable(&browser->status, message_resolve(error.message, AUDIENCE_CLI));
        code_pane_free(&pane);
    }
}

// Returns the label of the selected row's function, or NONE.
static uint32_t selected_label(struct browser *browser)
{
    const struct pane *pane = vector_last(&browser->panes);
    const struct tree_node *node = pane_node_at(pane, pane->selected);
    if (node)
        return node->label;
    uint32_t frame = pane->kind == PANE_CALL_SITES && pane->rows.count ? pane->rows.items[pane->selected].item : NONE;
    if (frame == NONE)
        return NONE;
    AUTO_FREE text_buffer text = {0};
    add_frame_label(&text, browser->profile, &browser->profile->frames.items[frame], browser->options->labels.lines);
    return intern_string(&browser->tree.calls.labels, text_string(&text)); // Every frame's label is there already.
}

static void open_function_pane(struct browser *browser, enum pane_kind kind)
{
    uint32_t label = selected_label(browser), frame = label == NONE ? NONE : browser->tree.calls.frames.items[label];
    if (frame == NONE) {
        text_add(&browser->status, "This row is not a function");
        return;
    }
    if (kind == PANE_CODE) {
        open_code_pane(browser, browser->profile->frames.items[frame].name);
        return;
    }
    if (kind == PANE_LINES && !browser->has_sources) {
        sources_read(&browser->sources, browser->profile, &(string_vector){0}, browser->options->source_root);
        browser->has_sources = true;
    }
    struct pane next = kind == PANE_LINES ? pane_of_lines(&browser->subset, &browser->sources,
                                                          browser->profile->frames.items[frame].name,
                                                          string_at(&browser->tree.calls.labels, label))
                                          : pane_of_tree(&browser->tree, kind, label, false);
    vector_push(&browser->panes, next);
}

static void move(struct pane *pane, int key, size_t page_size)
{
    size_t last = MAX(pane->rows.count, 1) - 1;
    size_t step = key == PRESS_PAGE_UP || key == PRESS_PAGE_DOWN || key == ' ' ? page_size : 1;
    if (key == PRESS_UP || key == 'k' || key == PRESS_PAGE_UP)
        pane->selected -= MIN(pane->selected, step);
    else if (key == PRESS_DOWN || key == 'j' || key == PRESS_PAGE_DOWN || key == ' ')
        pane->selected = MIN(pane->selected + step, last);
    else if (key == PRESS_HOME || key == 'g')
        pane->selected = 0;
    else if (key == PRESS_END || key == 'G')
        pane->selected = last;
}

static void go_back(struct browser *browser)
{
    close_panes(browser, MAX(browser->panes.count - 1, 1));
}

static void enter(struct browser *browser, struct pane *pane)
{
    if (pane->kind == PANE_THREADS)
        choose_thread(browser, pane->rows.items[pane->selected].item, browser->panes.items->kind);
    else if (pane->kind == PANE_CALL_SITES)
        open_function_pane(browser, PANE_CALLERS);
    else if (pane->rows.count && pane->rows.items[pane->selected].is_open)
        pane_close_row(pane);
    else
        pane_open_row(pane);
}

// Returns false for a key that has its usual meaning here.
static bool handle_key_in_code(struct pane *pane, int key)
{
    switch (key) {
    case PRESS_ENTER:
        return code_pane_fold(pane, TOGGLE_FOLD);
    case PRESS_RIGHT:
    case '+':
        return code_pane_fold(pane, UNFOLD);
    case PRESS_LEFT:
    case '-':
        return code_pane_fold(pane, FOLD);
    case 'z':
        code_pane_fold_all(pane);
        return true;
    case 'x':
        code_pane_toggle_cold_code(pane);
        return true;
    case 'e':
        code_pane_select_hottest(pane);
        return true;
    default:
        return false;
    }
}

static void handle_key(struct browser *browser, int key)
{
    struct pane *pane = vector_last(&browser->panes);
    if (pane->kind == PANE_CODE && handle_key_in_code(pane, key))
        return;
    switch (key) {
    case PRESS_ENTER:
        enter(browser, pane);
        break;
    case PRESS_RIGHT:
    case '+':
        pane_open_row(pane);
        break;
    case PRESS_LEFT:
    case '-':
        if (!pane_close_row(pane))
            go_back(browser);
        break;
    case 'e':
        pane_open_hot_path(pane);
        break;
    case '/':
        ask_search(browser);
        break;
    case 'n':
    case 'N':
        find(browser, key == 'N', false);
        break;
    case 'c':
    case 'd':
    case 'l':
        open_function_pane(browser, key == 'c' ? PANE_CALLERS : key == 'd' ? PANE_CALLEES : PANE_LINES);
        break;
    case 'a':
        open_function_pane(browser, PANE_CODE);
        break;
    case 't':
        vector_push(&browser->panes, pane_of_threads(browser->profile));
        break;
    case '\t':
        restart(browser, next_first_pane(browser));
        break;
    case 's':
        browser->by_total = !browser->by_total;
        restart(browser, PANE_FUNCTIONS);
        break;
    case 'f':
        browser->is_frozen = !browser->is_frozen;
        break;
    case '?':
    case 'h':
        vector_push(&browser->panes, pane_of_help(help, COUNT_OF(help)));
        break;
    case PRESS_ESCAPE:
    case PRESS_BACKSPACE:
        go_back(browser);
        break;
    default:
        move(pane, key, browser->page_size);
    }
}

// Of several that fit the name, the heaviest.
static bool show_function(struct browser *browser, struct error *error)
{
    AUTO_FREE bool *wanted = find_functions(&browser->tree, browser->profile, browser->options->function, error);
    if (!wanted)
        return false;
    CLEANUP(tree_view_free) struct tree_view tree_view;
    tree_view_build(&tree_view, &browser->tree, TO_CALLEES, wanted, false);
    vector_push(&browser->panes,
                pane_of_tree(&browser->tree, browser->options->start, tree_view.nodes.items[1].label, false));
    return true;
}

// A new profile would take away what the user has opened or chosen.
static bool is_paused(const struct browser *browser)
{
    for_each (row, &browser->panes.items->rows)
        if (row->is_open)
            return true;
    return browser->is_frozen || browser->panes.count > 1 || browser->thread.count;
}

static struct profile *create_profile(void)
{
    struct profile *profile = allocate(1, sizeof *profile);
    profile_init(profile);
    return profile;
}

static void destroy_profile(struct profile *profile)
{
    profile_free(profile);
    free(profile);
}

// A selection that the user has moved stays with its function.
static void follow_feed(struct browser *browser)
{
    struct profile *next = create_profile(), *previous = browser->profile;
    if (!browser->feed->take(browser->feed->context, next)) {
        destroy_profile(next);
        return;
    }
    struct pane *pane = browser->panes.items;
    AUTO_FREE char *selected = pane->selected ? copy_string(pane->rows.items[pane->selected].name) : NULL;
    browser->profile = next;
    choose_thread(browser, NONE, pane->kind);
    pane = browser->panes.items;
    for (size_t row = 0; selected && !pane->selected && row < pane->rows.count; row++)
        if (equal_strings(pane->rows.items[row].name, selected))
            pane->selected = row;
    sources_free(&browser->sources);
    browser->sources = (struct sources){0};
    browser->has_sources = false;
    destroy_profile(previous);
    malloc_trim(0); // Otherwise the largest period would set the size of the process for good.
}

static void add_hints(struct browser *browser)
{
    const struct profile_feed *feed = browser->feed;
    if (feed)
        text_format(&browser->status, "%-8s  ", is_paused(browser) ? "Paused" : feed->describe_state(feed->context));
    text_add(&browser->status, vector_last(&browser->panes)->kind == PANE_CODE ? CODE_HINTS
                               : feed                                          ? LIVE_HINTS
                                                                               : HINTS);
}

static void handle_keys(struct browser *browser)
{
    for (;;) {
        if (browser->feed && !is_paused(browser))
            follow_feed(browser);
        if (!browser->status.count)
            add_hints(browser);
        int key = draw_and_read_key(browser, browser->status.items);
        if (key == 'q' || key == PRESS_END_OF_INPUT)
            return;
        text_cut(&browser->status, 0);
        handle_key(browser, key);
    }
}

static bool browse(struct browser *browser, struct error *error)
{
    const struct browser_options *options = browser->options;
    choose_thread(browser, NONE, options->function ? PANE_FUNCTIONS : options->start);
    bool shown = (!options->function || show_function(browser, error)) && (browser->screen = screen_open(error));
    if (shown) {
        handle_keys(browser);
        screen_close(browser->screen);
    }
    close_panes(browser, 0);
    vector_free(&browser->panes);
    summed_tree_free(&browser->tree);
    profile_subset_free(&browser->subset);
    sources_free(&browser->sources);
    vector_free(&browser->summary);
    vector_free(&browser->thread);
    vector_free(&browser->search);
    vector_free(&browser->status);
    return shown;
}

bool browse_profile(struct profile *profile, const struct browser_options *options, struct error *error)
{
    return browse(&(struct browser){.profile = profile, .options = options}, error);
}

bool browse_feed(const struct profile_feed *feed, const struct browser_options *options, struct error *error)
{
    struct browser browser = {.profile = create_profile(), .options = options, .feed = feed};
    bool shown = browse(&browser, error);
    destroy_profile(browser.profile);
    return shown;
}
