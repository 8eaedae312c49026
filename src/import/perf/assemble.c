#include "import/perf/session.h"

#include "unwind/entry.h"

enum { LOOK_AHEAD = 16 }; // items, for prefetching

// What a worker's stack has become.
struct translation {
    uint32_t stack; // EMPTY_STACK until a real frame has been seen
    uint32_t end;   // enum stack_end
};

struct assembler {
    struct session *session;
    struct links links;
    struct entry_judge judge;
    index_vector callers;
    uint32_t truncated; // the frame
};

static inline uint32_t push_site(struct session *session, uint32_t stack, uint32_t site)
{
    const struct site_frames *frames = &session->site_frames[site];
    for (uint32_t i = 0; i < frames->count; i++)
        stack = stack_push(&session->profile->stacks, stack, session->frames.items[frames->first + i]);
    return stack;
}

static enum entry_verdict verdict_on(struct assembler *assembler, uint32_t number)
{
    struct session *session = assembler->session;
    const struct site *site = &session->sites.items[number];
    struct site_frames *frames = &session->site_frames[number];
    if (site->kind != SITE_BINARY)
        return site->kind == SITE_UNPLACED ? MAYBE_ENTRY : NOT_ENTRY;
    struct binary *binary = session->catalog.binaries.items[site->source];
    if (!frames->judged && binary->identity.kind == BINARY_USER)
        frames->verdict = (uint8_t)judge_entry(&assembler->judge, binary, site->address, frames->function);
    frames->judged = true;
    return frames->verdict;
}

// `site` is the outermost frame that lies in code.
static struct translation begin_stack(struct assembler *assembler, enum stack_end end, uint32_t site)
{
    struct session *session = assembler->session;
    enum entry_verdict verdict = is_cut_short(end) ? verdict_on(assembler, site) : NOT_ENTRY;
    if (verdict >= THREAD_ENTRY)
        end = STACK_COMPLETE;
    else if (verdict == MAYBE_ENTRY && end == STACK_BROKEN_CHAIN)
        end = STACK_UNVERIFIED;
    uint32_t root =
        is_cut_short(end) ? stack_push(&session->profile->stacks, EMPTY_STACK, assembler->truncated) : EMPTY_STACK;
    return (struct translation){push_site(session, root, site), end};
}

static struct translation translate_root(struct assembler *assembler, const struct site *root, const uint32_t *links)
{
    if (root->address == NONE || !links_callers(&assembler->links, links[root->address], &assembler->callers))
        return (struct translation){EMPTY_STACK, root->source};
    struct translation joined = {EMPTY_STACK, STACK_JOINED};
    for (size_t i = assembler->callers.count; i-- > 0;)
        joined.stack = push_site(assembler->session, joined.stack, assembler->callers.items[i]);
    return joined;
}

static void prepare_for_node(const struct session *session, const struct harvest *harvest,
                             const struct translation *translations, struct stack_node node)
{
    uint32_t site = harvest->session_sites[node.frame], caller = translations[node.caller].stack;
    if (site != NONE && caller != EMPTY_STACK)
        stack_prefetch(&session->profile->stacks, caller, session->frames.items[session->site_frames[site].first]);
}

static struct translation *translate_stacks(struct assembler *assembler, const struct harvest *harvest,
                                            const uint32_t *links)
{
    struct session *session = assembler->session;
    struct translation *translations = allocate(harvest->stacks.nodes.count, sizeof *translations);
    for (uint32_t stack = 1; stack < harvest->stacks.nodes.count; stack++) {
        if (stack + LOOK_AHEAD < harvest->stacks.nodes.count)
            prepare_for_node(session, harvest, translations, stack_at(&harvest->stacks, stack + LOOK_AHEAD));
        struct stack_node node = stack_at(&harvest->stacks, stack);
        struct translation caller = translations[node.caller];
        uint32_t site = harvest->session_sites[node.frame];
        if (node.caller == EMPTY_STACK)
            translations[stack] = translate_root(assembler, &harvest->walker.finder.sites.items[node.frame], links);
        else if (caller.stack == EMPTY_STACK && session->sites.items[site].kind == SITE_UNMAPPED)
            // A broken chain runs on into data. What it found there is no frame.
            translations[stack] =
                (struct translation){EMPTY_STACK, caller.end == STACK_COMPLETE ? STACK_BROKEN_UNWIND : caller.end};
        else if (caller.stack == EMPTY_STACK ||
                 (session->site_frames[site].is_start_routine && is_cut_short(caller.end)))
            translations[stack] = begin_stack(assembler, caller.end, site);
        else
            translations[stack] = (struct translation){push_site(session, caller.stack, site), caller.end};
    }
    return translations;
}

uint32_t adopt_thread(struct session *session, struct raw_thread_key key)
{
    const struct tasks *tasks = &session->recording.tasks;
    struct short_text spare;
    struct thread thread = {key.pid, key.tid,
                            profile_string(session->profile, name_of_life(tasks, key.life, key.tid, &spare)), 0};
    thread.process_name =
        key.process_life == NONE
            ? thread.name
            : profile_string(session->profile, name_of_life(tasks, key.process_life, key.pid, &spare));
    return table_intern(&session->profile->threads, &thread);
}

static struct translation translation_of(struct assembler *assembler, const struct harvest *harvest,
                                         const struct translation *translations, uint32_t stack)
{
    if (translations[stack].stack != EMPTY_STACK)
        return translations[stack];
    // Even the leaf is unmapped.
    return begin_stack(assembler, translations[stack].end,
                       harvest->session_sites[stack_at(&harvest->stacks, stack).frame]);
}

void free_stacks(struct harvest *harvest)
{
    stack_tree_free(&harvest->stacks);
    table_free(&harvest->samples);
    vector_free(&harvest->timed_samples);
    vector_free(&harvest->pending);
    vector_free(&harvest->spans);
}

static void add_harvest(struct assembler *assembler, struct harvest *harvest, const uint32_t *links)
{
    struct session *session = assembler->session;
    struct translation *translations = translate_stacks(assembler, harvest, links);
    uint32_t *threads = allocate(harvest->threads.count, sizeof *threads);
    for (size_t i = 0; i < harvest->threads.count; i++)
        threads[i] = harvest->threads.items[i].choice == THREAD_KEPT
                         ? adopt_thread(session, harvest->threads.items[i].key)
                         : NONE;
    for_each (sample, &harvest->samples) {
        struct translation translation = translation_of(assembler, harvest, translations, sample->key.stack);
        sample->key.stack = translation.stack;
        sample->key.end = (uint8_t)translation.end;
        sample->key.thread = threads[sample->key.thread];
        sample->key.misses_caller &= !is_cut_short(translation.end);
    }
    for (size_t i = 0; i < harvest->samples.count; i++) {
        table_prefetch(&session->profile->samples,
                       &harvest->samples.items[MIN(i + LOOK_AHEAD, harvest->samples.count - 1)].key);
        profile_add_sample(session->profile, harvest->samples.items[i]);
    }
    for_each (sample, &harvest->timed_samples) {
        struct translation translation = translation_of(assembler, harvest, translations, sample->stack);
        sample->stack = translation.stack;
        sample->end = (uint8_t)translation.end;
        sample->thread = threads[sample->thread];
        vector_push(&session->profile->timeline.samples, *sample);
    }
    for_each (span, &harvest->spans) {
        span->stack = translation_of(assembler, harvest, translations, span->stack).stack;
        span->thread = threads[span->thread];
        vector_push(&session->profile->timeline.spans, *span);
    }
    free(threads);
    free(translations);
    free_stacks(harvest);
}

void assemble_profile(struct session *session)
{
    struct assembler assembler = {.session = session, .truncated = profile_marker(session->profile, TRUNCATED_NAME)};
    size_t jobs = session->options->jobs;
    uint32_t **links = allocate(jobs, sizeof *links);
    bool joins = false;
    for (size_t i = 0; i < jobs; i++)
        joins |= session->harvests[i].has_joinable_stacks;
    for (size_t i = 0; i < jobs && joins; i++)
        links[i] = links_merge(&assembler.links, &session->harvests[i].links, session->harvests[i].session_sites);
    links_settle(&assembler.links);
    for (size_t i = 0; i < jobs; i++) {
        add_harvest(&assembler, &session->harvests[i], links[i]);
        free(links[i]);
    }
    free(links);
    links_free(&assembler.links);
    arena_free(&assembler.judge.rules);
    vector_free(&assembler.callers);
}
