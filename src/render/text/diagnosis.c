#include "render/text/diagnosis.h"

#include "analysis/cost.h"
#include "analysis/findings.h"
#include "analysis/remedies.h"
#include "analysis/subset.h"
#include "render/escape.h"
#include "render/text/trace_diagnosis.h"

struct module_row {
    const struct module *module;
    const char *path, *build_id;
    struct cost cost;
};

static const char *const state_names[] = {
    [MODULE_FOUND] = "found",
    [MODULE_MISSING] = "missing",
    [MODULE_REFUSED] = "refused",
    [MODULE_DAMAGED] = "damaged",
};

static int compare_rows(const void *first, const void *second)
{
    const struct module_row *a = first, *b = second;
    int order = COMPARE(b->cost.total.count, a->cost.total.count);
    order = order ? order : strcmp(a->path, b->path);
    return order ? order : strcmp(a->build_id, b->build_id);
}

// One for each module, those on the most stacks first; to free().
static struct module_row *rank_modules(const struct profile *profile)
{
    AUTO_FREE struct cost *costs = cost_by_module(profile);
    struct module_row *rows = allocate(profile->modules.count, sizeof *rows);
    for (size_t i = 0; i < profile->modules.count; i++) {
        const struct module *module = &profile->modules.items[i];
        rows[i] = (struct module_row){module, profile_text(profile, module->key.path),
                                      profile_text(profile, module->key.build_id), costs[i]};
    }
    qsort(rows, profile->modules.count, sizeof *rows, compare_rows);
    return rows;
}

static void write_share(FILE *stream, const char *label, uint64_t count, uint64_t all, const char *meaning)
{
    fprintf(stream, "  %-11s %6s %11s  %s\n", label, as_percentage(count, all).text, with_commas(count).text, meaning);
}

static void write_shares(FILE *stream, const struct profile *profile, const struct quality *quality, uint64_t throttles)
{
    uint64_t all = quality->all.count;
    fputs("\nStacks\n", stream);
    write_share(stream, "complete", quality->complete, all, "reach their thread's entry");
    if (quality->ends[STACK_JOINED])
        write_share(stream, "  joined", quality->ends[STACK_JOINED], all,
                    "of those, completed from the thread's other samples");
    write_share(stream, "truncated", quality->truncated, all, "are deeper than what was recorded");
    write_share(stream, "broken", quality->broken, all, "could not be followed to the end");
    if (quality->ends[STACK_UNVERIFIED])
        write_share(stream, "unverified", quality->ends[STACK_UNVERIFIED], all,
                    "may be whole or not: the input does not tell");
    if (quality->ends[STACK_ABSENT])
        write_share(stream, "absent", quality->ends[STACK_ABSENT], all, "were recorded without a call graph");
    if (quality->missing_callers)
        write_share(stream, "skip a call", quality->missing_callers, all,
                    "lack the caller of a leaf that had no frame yet");
    fputs("Frames\n", stream);
    write_share(stream, "named", quality->named_frames, quality->frames, "have a function's name");
    fputs("Samples\n", stream);
    if (quality->not_sampled)
        fprintf(stream, "  %-11s %6s %11s  of the CPU time that the kernel charged\n", "not sampled",
                as_percentage(quality->not_sampled, quality->all.weight).text, "");
    write_share(stream, "lost", profile->lost_samples, profile->lost_samples + all,
                "did not fit in the recorder's buffers");
    fprintf(stream, "  %-11s %18s  times the kernel lowered the rate\n", "throttled", with_commas(throttles).text);
}

// Precompiled code has no file that we could use, so none is missing.
static const char *state_of(const struct profile *profile, const struct module *module)
{
    return module->state != MODULE_FOUND && is_precompiled(profile, module) ? "precompiled"
                                                                            : state_names[module->state];
}

static void write_module(FILE *stream, const struct profile *profile, const struct module_row *row, uint64_t all)
{
    const struct module *module = row->module;
    const char *has = module->is_runtime       ? "read from the running process"
                      : module->has_debug_info ? "symbols and debug info"
                      : module->has_symbols    ? "symbols"
                                               : "exported symbols only";
    AUTO_FREE char *heading =
        format_string("%s: %s", row->path, module->state == MODULE_FOUND ? has : state_of(profile, module));
    fprintf(stream, "  %6s  ", as_percentage(row->cost.total.count, all).text);
    write_printable(stream, "", heading, "\n");
    if (module->file && module->file != module->key.path)
        write_printable(stream, "            used ", profile_text(profile, module->file), "\n");
    if (module->debug_file && module->debug_file != module->file)
        write_printable(stream, "            used ", profile_text(profile, module->debug_file), "\n");
    if ((module->state != MODULE_FOUND || !module->has_symbols) && !is_precompiled(profile, module))
        for_each (place, &module->searched)
            write_printable(stream, "            tried ", profile_text(profile, *place), "\n");
}

static void write_remedies(FILE *stream, const struct findings *findings, const struct quality *quality)
{
    uint64_t all = quality->all.count;
    size_t shown = 0;
    for_each (finding, &findings->list) {
        if (finding->samples * 200 < all)
            break;
        fputs(shown++ ? "" : "\nRemedies, by the share of samples that each would mend\n", stream);
        fprintf(stream, "  %6s  %s.\n          %s:\n              %s\n",
                as_percentage(MIN(finding->samples, all), all).text, finding->cause, finding->advice, finding->command);
    }
    bool lacks_time = quality->not_sampled > quality->all.weight / 20;
    if (lacks_time)
        fputs(
            "\n[not sampled] is CPU time that no sample stands for: the start and end of tasks, each wake-up, which\n"
            "is slow in a virtual machine, short tasks in a first burst or while the recorder was held up (raise -F),\n"
            "and all time in the kernel if you may sample only user space.\n",
            stream);
    bool has_doubts = (quality->truncated + quality->broken + quality->ends[STACK_UNVERIFIED]) * 10 >= all;
    if (shown || (lacks_time && !has_doubts))
        return;
    fputs(has_doubts ? "\nNo remedy is known. If this input was made from a perf.data, that tells more.\n"
                     : "\nNothing needs mending.\n",
          stream);
}

static void write_judgement(FILE *stream, const struct profile *profile, const struct quality *quality,
                            uint64_t throttles)
{
    uint64_t all = quality->all.count;
    write_shares(stream, profile, quality, throttles);
    write_trace_diagnosis(stream, profile);

    fputs("\nModules, by the share of stacks that they are on\n", stream);
    AUTO_FREE struct module_row *rows = rank_modules(profile);
    size_t minor = 0;
    for (size_t i = 0; i < profile->modules.count && rows[i].cost.total.count; i++) {
        if (rows[i].cost.total.count * 200 >= all)
            write_module(stream, profile, &rows[i], all);
        else
            minor++;
    }
    if (minor)
        fprintf(stream, "  and %zu more, each under 0.5%%; --json lists all\n", minor);

    CLEANUP(findings_free) struct findings findings;
    findings_build(&findings, profile, quality);
    write_remedies(stream, &findings, quality);
}

void write_diagnosis(FILE *stream, const struct profile *profile, const struct quality *quality)
{
    AUTO_FREE text_buffer summary = {0};
    add_profile_summary(&summary, profile, quality);
    if (profile->command)
        write_printable(stream, "", profile_text(profile, profile->command), "\n");
    fprintf(stream, "%s\n", summary.items);
    CLEANUP(profile_subset_free) struct profile view = {0};
    struct quality shares = *quality;
    const struct profile *judged = judge_by_time(profile, &view, &shares);
    if (judged != profile)
        fputs("One wait can outweigh all other samples, so shares are of time, and a sample below is a microsecond.\n",
              stream);
    write_judgement(stream, judged, &shares, profile->throttles);
}

// An empty text is written as null.
static void write_member(struct json *json, const char *key, const char *text)
{
    json_string(json_key(json, key), *text ? text : NULL);
}

static void write_module_json(struct json *json, const struct profile *profile, const struct module_row *row)
{
    const struct module *module = row->module;
    json_open(json_new_line(json, 4), '{');
    json_number(json_key(json, "samples"), row->cost.total.count);
    json_number(json_key(json, "self_samples"), row->cost.self.count);
    write_member(json, "name", profile_text(profile, module->name));
    write_member(json, "path", row->path);
    write_member(json, "build_id", row->build_id);
    write_member(json, "state", state_of(profile, module));
    write_member(json, "file", profile_text(profile, module->file));
    write_member(json, "debug_file", profile_text(profile, module->debug_file));
    json_bool(json_key(json, "symbols"), module->has_symbols);
    json_bool(json_key(json, "debug_info"), module->has_debug_info);
    json_open(json_key(json, "searched"), '[');
    for_each (place, &module->searched)
        json_string(json, profile_text(profile, *place));
    json_close(json, ']');
    json_close(json, '}');
}

static void write_quality_json(struct json *json, const struct quality *quality)
{
    json_open(json_key(json_new_line(json, 2), "stacks"), '{');
    json_number(json_key(json, "complete"), quality->complete);
    json_number(json_key(json, "joined"), quality->ends[STACK_JOINED]);
    json_number(json_key(json, "truncated"), quality->truncated);
    json_number(json_key(json, "broken"), quality->broken);
    json_number(json_key(json, "unverified"), quality->ends[STACK_UNVERIFIED]);
    json_number(json_key(json, "absent"), quality->ends[STACK_ABSENT]);
    json_number(json_key(json, "missing_caller"), quality->missing_callers);
    json_close(json, '}');
    json_open(json_key(json_new_line(json, 2), "frames"), '{');
    json_number(json_key(json, "all"), quality->frames);
    json_number(json_key(json, "named"), quality->named_frames);
    json_close(json, '}');
}

void write_judgement_json(FILE *stream, const struct profile *profile, const struct quality *quality,
                          uint64_t throttles, bool by_time)
{
    struct json *json = JSON_FOR_REPORTS(stream);
    json_open(json, '{');
    json_number(json_key(json_new_line(json, 2), "samples"), quality->all.count);
    json_string(json_key(json, "unit"), by_time ? "microseconds" : "samples");
    json_number(json_key(json, "lost"), profile->lost_samples);
    json_number(json_key(json, "throttled"), throttles);
    json_number(json_key(json, "not_sampled"), quality->not_sampled);
    write_member(json, "command", profile_text(profile, profile->command));
    write_trace_diagnosis_json(json, profile);
    write_quality_json(json, quality);
    json_open(json_key(json_new_line(json, 2), "modules"), '[');
    AUTO_FREE struct module_row *rows = rank_modules(profile);
    for (size_t i = 0; i < profile->modules.count && rows[i].cost.total.count; i++)
        write_module_json(json, profile, &rows[i]);
    json_close_on_new_line(json, 2, ']');
    json_open(json_key(json_new_line(json, 2), "remedies"), '[');
    CLEANUP(findings_free) struct findings findings;
    findings_build(&findings, profile, quality);
    for_each (finding, &findings.list) {
        json_open(json_new_line(json, 4), '{');
        json_number(json_key(json, "samples"), finding->samples);
        write_member(json, "kind", finding->kind);
        write_member(json, "cause", finding->cause);
        write_member(json, "advice", finding->advice);
        write_member(json, "command", finding->command);
        json_close(json, '}');
    }
    json_close_on_new_line(json, 2, ']');
    json_close_on_new_line(json, 0, '}');
    json_end(json);
}

void write_diagnosis_json(FILE *stream, const struct profile *profile, const struct quality *quality)
{
    CLEANUP(profile_subset_free) struct profile view = {0};
    struct quality shares = *quality;
    const struct profile *judged = judge_by_time(profile, &view, &shares);
    write_judgement_json(stream, judged, &shares, profile->throttles, judged != profile);
}
