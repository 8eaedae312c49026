#include "formats/exchange/draft.h"

#include "formats/perf/format.h"
#include "formats/text/names.h"

void draft_init(struct draft *draft, struct profile *profile, const struct input *input,
                const struct load_options *options)
{
    *draft = (struct draft){.profile = profile, .input = input, .options = options};
    stack_tree_init(&draft->stacks);
}

void draft_free(struct draft *draft)
{
    vector_free(&draft->libraries);
    vector_free(&draft->places);
    vector_free(&draft->frames);
    stack_tree_free(&draft->stacks);
    vector_free(&draft->samples);
    vector_free(&draft->lifetimes);
    table_free(&draft->demangled);
    vector_free(&draft->name);
}

static enum frame_kind kind_of_file(const char *name)
{
    if (starts_with(name, KERNEL_NAME) || starts_with(name, "vmlinux") || ends_with(name, ".ko") ||
        strstr(name, ".ko."))
        return FRAME_KERNEL;
    bool is_map = starts_with(name, "perf-") && ends_with(name, ".map");
    return is_map || (starts_with(name, "jit-") && ends_with(name, ".dump")) ? FRAME_JIT : FRAME_USER;
}

uint32_t draft_module(struct draft *draft, uint32_t path, uint32_t build_id)
{
    struct profile *profile = draft->profile;
    struct module_key key = {path, build_id};
    uint32_t number = table_intern(&profile->modules, &key);
    struct module *module = &profile->modules.items[number];
    if (!module->name) {
        module->name = profile_string(profile, base_name(profile_text(profile, path)));
        module->kind = kind_of_file(profile_text(profile, module->name));
    }
    return number;
}

uint32_t draft_demangle(struct draft *draft, uint32_t name)
{
    struct demangled_name *known = table_entry(&draft->demangled, &name);
    if (!known->name) {
        finish_name(profile_text(draft->profile, name), &draft->name);
        known->name = profile_string(draft->profile, text_string(&draft->name));
    }
    return known->name;
}

uint32_t draft_place(struct draft *draft)
{
    vector_push(&draft->places, (struct draft_place){.first = (uint32_t)draft->frames.count, .library = NONE});
    return (uint32_t)draft->places.count - 1;
}

void draft_frame(struct draft *draft, struct frame frame)
{
    struct profile *profile = draft->profile;
    if (frame.inlined && !draft->options->inlined)
        return;
    frame.name = frame.name ? frame.name : profile_string(profile, "[unknown]");
    const char *name = profile_text(profile, frame.name);
    if (is_marker_name(name))
        frame = (struct frame){.name = frame.name, .module = NONE, .kind = FRAME_MARKER};
    else
        frame.unnamed = *name == '[' && name[string_length_at(&profile->strings, frame.name) - 1] == ']';
    if (frame.module != NONE) {
        struct module *module = &profile->modules.items[frame.module];
        frame.kind = frame.kind ? frame.kind : (uint8_t)module->kind;
        module->has_symbols |= !frame.unnamed;
        module->has_debug_info |= frame.line != 0;
    }
    if (!draft->options->lines)
        frame.file = frame.line = 0;
    vector_push(&draft->frames, table_intern(&profile->frames, &frame));
    vector_last(&draft->places)->count++;
}

uint32_t draft_address(struct draft *draft, uint32_t library, uint64_t address)
{
    uint32_t place = draft_place(draft);
    if (library == NONE)
        draft_frame(draft, (struct frame){.module = NONE});
    draft->places.items[place].library = library;
    draft->places.items[place].address = address;
    return place;
}

static bool check_options(const struct draft *draft, struct error *error)
{
    const struct load_options *options = draft->options;
    const char *name = draft->input->name;
    if (options->collect)
        return fail(error, "%s: collect is for a perf.data. To keep this profile's names, use `perflame convert`",
                    name);
    if (options->clock != CLOCK_ON_CPU || options->itrace)
        return fail(error,
                    "%s: it holds the samples that were chosen when it was written, so --clock and --itrace "
                    "cannot apply. Name the recording",
                    name);
    if (options->weighting == WEIGHT_INSTRUCTIONS && !equal_strings(draft->unit, "instructions"))
        return fail(error, "%s: it counts %s, so --weight instructions cannot apply", name, draft->unit);
    if (options->selection.cpus.count)
        return fail(error, "%s: its samples do not say which CPU they are from, so --cpu cannot apply", name);
    if (options->selection.by_time && !draft->has_times)
        return fail(error, "%s: its samples have no times, so --time cannot apply", name);
    return true;
}

static bool check_sums(const struct draft *draft, struct amount *sum, struct error *error)
{
    for_each (sample, &draft->samples) {
        amount_add(sum, sample->amount);
        if ((sum->weight | sum->count | sample->amount.weight | sample->amount.count) > INT64_MAX)
            return fail(error, "%s: it is damaged: its weights add up to more than 2^63", draft->input->name);
    }
    return draft->samples.count || fail(error, "%s: it has no samples. Record for longer", draft->input->name);
}

struct translation {
    uint32_t stack;
    bool truncated;
};

static struct translation *translate_stacks(struct draft *draft)
{
    struct profile *profile = draft->profile;
    uint32_t truncated = profile_marker(profile, TRUNCATED_NAME);
    struct translation *translations = allocate(draft->stacks.nodes.count, sizeof *translations);
    for (uint32_t stack = 1; stack < draft->stacks.nodes.count; stack++) {
        struct stack_node node = stack_at(&draft->stacks, stack);
        const struct draft_place *place = &draft->places.items[node.frame];
        struct translation translation = translations[node.caller];
        for (uint32_t i = place->first; i < place->first + place->count; i++) {
            translation.stack = stack_push(&profile->stacks, translation.stack, draft->frames.items[i]);
            translation.truncated |= draft->frames.items[i] == truncated;
        }
        translations[stack] = translation;
    }
    return translations;
}

// Returns the times to keep.
static struct number_range cover_times(struct draft *draft)
{
    uint64_t first = UINT64_MAX, last = 0;
    for_each (sample, &draft->samples) {
        first = MIN(first, sample->time);
        last = MAX(last, sample->time);
    }
    if (draft->has_times) {
        timeline_cover(&draft->profile->timeline, first, last, draft->has_date ? first + draft->wall_offset : 0);
        draft->profile->duration += last - first;
    }
    return selection_times(&draft->options->selection, first);
}

// A row may stand for several samples, which share its time and its weight.
static void add_timed_samples(struct profile *profile, uint64_t time, struct sample sample)
{
    for (uint64_t left = sample.amount.count; left > 0; left--) {
        uint64_t weight = sample.amount.weight / left;
        sample.amount.weight -= weight;
        vector_push(&profile->timeline.samples, (struct timed_sample){time, weight, sample.key.stack, sample.key.thread,
                                                                      NONE, sample.key.event, sample.key.end});
    }
}

static void add_samples(struct draft *draft, uint64_t count)
{
    enum { MOST_SAMPLES_PER_ROW = 16, ALWAYS_TIMED = 1 << 20 };
    struct profile *profile = draft->profile;
    const struct load_options *options = draft->options;
    bool keeps_times =
        options->timeline && draft->has_times && count <= draft->samples.count * MOST_SAMPLES_PER_ROW + ALWAYS_TIMED;
    // Weights that are samples make room for another input's fractions.
    uint64_t scale = power_of_ten(profile->unit.decimals);
    bool counts_samples = options->weighting == WEIGHT_SAMPLES || equal_strings(draft->unit, "samples");
    uint16_t event = (uint16_t)profile_event(profile, draft->event, draft->frequency, draft->kind);
    struct number_range times = cover_times(draft);
    struct translation *translations = translate_stacks(draft);
    for_each (source, &draft->samples) {
        const struct thread *thread = &source->thread;
        if (source->time < times.first || source->time > times.last ||
            !selection_has_thread(&options->selection, thread->pid, thread->tid, profile_text(profile, thread->name)))
            continue;
        struct translation translation = translations[source->stack];
        struct sample sample = {{translation.stack, table_intern(&profile->threads, thread), event,
                                 translation.truncated ? STACK_BROKEN_UNWIND : STACK_UNVERIFIED, false},
                                source->amount};
        sample.amount.weight = counts_samples ? sample.amount.count * scale : sample.amount.weight;
        profile_add_sample(profile, sample);
        if (keeps_times)
            add_timed_samples(profile, source->time, sample);
    }
    for_each (lifetime, &draft->lifetimes)
        if (keeps_times)
            vector_push(&profile->timeline.lifetimes, *lifetime);
    free(translations);
}

bool draft_finish(struct draft *draft, struct error *error)
{
    struct amount sum = {0};
    if (!check_sums(draft, &sum, error) || !check_options(draft, error))
        return false;
    const char *unit = draft->options->weighting == WEIGHT_SAMPLES ? "samples" : draft->unit;
    if (equal_strings(unit, "samples"))
        unit = unit_with_decimals(draft->profile->unit.decimals);
    if (!import_set_unit(draft->profile, draft->input, unit, error))
        return false;
    draft_name_addresses(draft);
    add_samples(draft, sum.count);
    return true;
}
