#include "analysis/filter.h"

#include "analysis/short_name.h"

#include <ctype.h>

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#define ELLIPSIS "…"

static pcre2_code *compile(const char *pattern, struct error *error)
{
    int code;
    PCRE2_SIZE offset;
    pcre2_code *regex = pcre2_compile((PCRE2_SPTR)pattern, PCRE2_ZERO_TERMINATED, 0, &code, &offset, NULL);
    if (!regex) {
        PCRE2_UCHAR reason[256];
        pcre2_get_error_message(code, reason, sizeof reason);
        error_set_as(error, ERROR_INVALID_OPTION,
                     "'%s' is not a regular expression: %s. Put \\Q before it to search for it as it is", pattern,
                     (const char *)reason);
    }
    return regex;
}

// Many names are malformed as regular expressions, such as "operator[](int)" and "main.(*T).run".
static bool could_be_name(const char *pattern)
{
    ptrdiff_t depth = 0;
    for (const char *next = pattern; *next && depth >= 0; next++)
        depth += (*next == '(' || *next == '[') - (*next == ')' || *next == ']');
    return strstr(pattern, ELLIPSIS) || (depth == 0 && !strchr("*+?^", *pattern));
}

bool filter_check(const struct filter *filter, struct error *error)
{
    const string_vector *lists[] = {&filter->focus, &filter->exclude, &filter->hide, &filter->hide_modules};
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        for_each (pattern, lists[i]) {
            if (could_be_name(*pattern))
                continue;
            pcre2_code *regex = compile(*pattern, error);
            if (!regex)
                return false;
            pcre2_code_free(regex);
        }
    }
    return true;
}

// A table may have left out the name's middle, and folded text has a colon for each semicolon.
static bool spells(const char *printed, const char *name)
{
    while (*name && (*printed == *name || (*printed == ':' && *name == ';'))) {
        printed++;
        name++;
    }
    return starts_with(printed, ELLIPSIS) ? ends_with(name, printed + strlen(ELLIPSIS)) : !*printed && !*name;
}

// Sets `matches` for the names that some output prints as `printed`, and returns whether there are any.
static bool mark_printed_names(const string_vector *names, const char *printed, bool *matches)
{
    AUTO_FREE text_buffer whole = {0}, brief = {0};
    bool found = false;
    for (size_t i = 0; i < names->count; i++) {
        text_cut(&whole, 0);
        text_add_printable(&whole, names->items[i]);
        short_name(whole.items, &brief);
        if (spells(printed, whole.items) || spells(printed, brief.items))
            found = matches[i] = true;
    }
    return found;
}

// Sets `matches` for the names that the pattern matches.
static bool mark_names(const string_vector *names, const char *pattern, bool *matches, struct error *error)
{
    // As regular expressions, "[unknown]" and "operator||" would match nearly everything.
    if (*pattern && could_be_name(pattern) && mark_printed_names(names, pattern, matches) &&
        strpbrk(pattern, "\\^$|?*+()[]{}"))
        return true;
    pcre2_code *regex = compile(pattern, error);
    if (!regex)
        return false;
    pcre2_jit_compile(regex, PCRE2_JIT_COMPLETE);
    pcre2_match_data *match = pcre2_match_data_create(1, NULL);
    int result = PCRE2_ERROR_NOMATCH;
    for (size_t i = 0; i < names->count && result >= PCRE2_ERROR_NOMATCH; i++) {
        result = pcre2_match(regex, (PCRE2_SPTR)names->items[i], PCRE2_ZERO_TERMINATED, 0, 0, match, NULL);
        matches[i] |= result >= 0;
    }
    pcre2_match_data_free(match);
    pcre2_code_free(regex);
    return result >= PCRE2_ERROR_NOMATCH ||
           fail_as(error, ERROR_INVALID_OPTION, "'%s' takes too long to match: simplify it", pattern);
}

bool matches_any_name(const string_vector *names, const char *pattern)
{
    AUTO_FREE bool *matches = allocate(names->count, sizeof *matches);
    struct error ignored;
    return !mark_names(names, pattern, matches, &ignored) || memchr(matches, true, names->count);
}

void list_frame_names(string_vector *names, const struct profile *profile)
{
    for_each (frame, &profile->frames)
        vector_push(names, profile_text(profile, frame->name));
}

bool mark_matching_frames(const struct profile *profile, const char *pattern, bool *matches, struct error *error)
{
    AUTO_FREE string_vector names = {0};
    list_frame_names(&names, profile);
    return mark_names(&names, pattern, matches, error);
}

// A library's file has a fuller version than its soname: libz.so.1.3 for libz.so.1, or libc-2.31.so for libc.so.6.
static bool is_soname_of(const char *soname, const char *file)
{
    const char *suffix = strstr(soname, ".so");
    if (!suffix)
        return false;
    size_t stem = (size_t)(suffix - soname);
    if (starts_with(file, soname))
        return file[strlen(soname)] == '.';
    return strncmp(file, soname, stem) == 0 && file[stem] == '-' && isdigit((uint8_t)file[stem + 1]) &&
           ends_with(file, ".so");
}

static bool mark_frames_of_modules(struct profile *profile, const char *pattern, bool *matches, struct error *error)
{
    AUTO_FREE string_vector names = {0};
    AUTO_FREE bool *modules = allocate(profile->modules.count, sizeof *modules);
    for_each (module, &profile->modules)
        vector_push(&names, profile_text(profile, module->name));
    if (!mark_names(&names, pattern, modules, error))
        return false;
    bool found = false;
    for (size_t i = 0; i < names.count; i++) {
        modules[i] |= is_soname_of(pattern, names.items[i]);
        found |= modules[i];
    }
    if (!found)
        profile_note(profile, NOTE_WARNING,
                     "--hide-module: no module matches '%s'. `perflame report --by module` lists them", pattern);
    for (size_t i = 0; i < profile->frames.count; i++)
        matches[i] |= profile->frames.items[i].module != NONE && modules[profile->frames.items[i].module];
    return true;
}

static bool is_of_hidden_kind(const struct frame *frame, const bool *hidden)
{
    return (frame->kind == FRAME_KERNEL && hidden[HIDE_KERNEL]) || (frame->kind == FRAME_USER && hidden[HIDE_USER]) ||
           (frame->kind == FRAME_JIT && hidden[HIDE_JIT]) || (frame->inlined && hidden[HIDE_INLINED]);
}

// Sets `dropped` for the stacks that have a matching frame, or with `keep` for those that have none.
static bool drop_stacks(const struct profile *profile, const char *pattern, bool keep, bool *dropped,
                        struct error *error)
{
    AUTO_FREE bool *frame_matches = allocate(profile->frames.count, sizeof(bool));
    AUTO_FREE bool *stack_matches = allocate(profile->stacks.nodes.count, sizeof(bool));
    bool done = mark_matching_frames(profile, pattern, frame_matches, error);
    dropped[EMPTY_STACK] |= keep;
    for (uint32_t stack = 1; stack < profile->stacks.nodes.count; stack++) {
        struct stack_node node = stack_at(&profile->stacks, stack);
        stack_matches[stack] = stack_matches[node.caller] || frame_matches[node.frame];
        dropped[stack] |= stack_matches[stack] != keep;
    }
    return done;
}

// What each frame becomes: itself, its short form, or NONE.
static uint32_t *replace_frames(struct profile *profile, const bool *hidden, bool short_names)
{
    size_t count = profile->frames.count;
    uint32_t *replacements = allocate(count, sizeof *replacements);
    AUTO_FREE text_buffer name = {0};
    for (size_t i = 0; i < count; i++) {
        struct frame frame = profile->frames.items[i];
        if (short_names && !frame.unnamed) {
            short_name(profile_text(profile, frame.name), &name);
            frame.name = profile_string(profile, text_string(&name));
        }
        // No pattern may hide that a stack was cut short.
        replacements[i] = hidden[i] && frame.kind != FRAME_MARKER ? NONE : table_intern(&profile->frames, &frame);
    }
    return replacements;
}

// A call whose own frame is hidden goes, and leaves its time to its caller. A probed call has no callers by which
// --focus could judge it, so it stays.
static void rebuild_timeline(struct timeline *timeline, const struct stack_tree *old, const uint32_t *stacks,
                             const bool *dropped)
{
    size_t kept = 0;
    for_each (sample, &timeline->samples) {
        bool keeps = !dropped[sample->stack];
        sample->stack = stacks[sample->stack];
        timeline->samples.items[kept] = *sample;
        kept += keeps;
    }
    timeline->samples.count = kept;
    kept = 0;
    for_each (span, &timeline->spans) {
        bool keeps = (span->is_probed || !dropped[span->stack]) &&
                     stacks[span->stack] != stacks[stack_at(old, span->stack).caller];
        span->stack = stacks[span->stack];
        timeline->spans.items[kept] = *span;
        kept += keeps;
    }
    timeline->spans.count = kept;
}

static void rebuild(struct profile *profile, const uint32_t *frames, const bool *dropped)
{
    CLEANUP(stack_tree_free) struct stack_tree old = profile->stacks;
    stack_tree_init(&profile->stacks);
    AUTO_FREE uint32_t *stacks = allocate(old.nodes.count, sizeof *stacks);
    for (uint32_t stack = 1; stack < old.nodes.count; stack++) {
        struct stack_node node = stack_at(&old, stack);
        uint32_t caller = stacks[node.caller];
        stacks[stack] = frames[node.frame] == NONE ? caller : stack_push(&profile->stacks, caller, frames[node.frame]);
    }
    __typeof__(profile->samples) samples = profile->samples;
    memset(&profile->samples, 0, sizeof profile->samples);
    for_each (sample, &samples) {
        if (dropped[sample->key.stack])
            continue;
        sample->key.stack = stacks[sample->key.stack];
        profile_add_sample(profile, *sample);
    }
    table_free(&samples);
    rebuild_timeline(&profile->timeline, &old, stacks, dropped);
}

bool profile_focus_added(struct profile *profile, const struct earlier_samples *earlier, const char *pattern,
                         struct error *error)
{
    AUTO_FREE bool *dropped = allocate(profile->stacks.nodes.count, sizeof(bool));
    if (!drop_stacks(profile, pattern, true, dropped, error))
        return false;
    for (size_t i = 0; i < earlier->count; i++)
        if (dropped[profile->samples.items[i].key.stack])
            profile->samples.items[i].amount = earlier->amounts[i];
    table_keep_if(sample, &profile->samples, key,
                  (size_t)(sample - profile->samples.items) < earlier->count || !dropped[sample->key.stack]);
    vector_keep_if(sample, &profile->timeline.samples,
                   (size_t)(sample - profile->timeline.samples.items) < earlier->timed_count ||
                       !dropped[sample->stack]);
    return true;
}

bool filter_hides_groups(const struct filter *filter)
{
    return filter->hide_modules.count || memchr(filter->hide_kinds, true, sizeof filter->hide_kinds);
}

bool profile_filter(struct profile *profile, const struct filter *filter, struct error *error)
{
    if (!filter->focus.count && !filter->exclude.count && !filter->hide.count && !filter_hides_groups(filter) &&
        !filter->short_names)
        return true;
    AUTO_FREE bool *dropped = allocate(profile->stacks.nodes.count, sizeof(bool));
    AUTO_FREE bool *hidden = allocate(profile->frames.count, sizeof(bool));
    bool done = true;
    for_each (pattern, &filter->focus)
        done = done && drop_stacks(profile, *pattern, true, dropped, error);
    for_each (pattern, &filter->exclude)
        done = done && drop_stacks(profile, *pattern, false, dropped, error);
    for_each (pattern, &filter->hide)
        done = done && mark_matching_frames(profile, *pattern, hidden, error);
    for_each (pattern, &filter->hide_modules)
        done = done && mark_frames_of_modules(profile, *pattern, hidden, error);
    for (size_t i = 0; i < profile->frames.count; i++)
        hidden[i] |= is_of_hidden_kind(&profile->frames.items[i], filter->hide_kinds);
    if (done) {
        AUTO_FREE uint32_t *frames = replace_frames(profile, hidden, filter->short_names);
        rebuild(profile, frames, dropped);
    }
    if (done && profile->samples.count == 0)
        return fail_as(error, ERROR_NO_SAMPLES,
                       "no stack is left after " OPTION("focus") " and " OPTION(
                           "exclude") ". They match any part of a name, and case matters");
    return done;
}

void filter_free(struct filter *filter)
{
    vector_free(&filter->focus);
    vector_free(&filter->exclude);
    vector_free(&filter->hide);
    vector_free(&filter->hide_modules);
}
