#include "render/text/diagnosis.h"

#include "analysis/findings.h"
#include "analysis/tally.h"
#include "render/escape.h"
#include "render/text/trace_diagnosis.h"

#include <inttypes.h>

struct module_row {
    const struct module *module;
    const char *path, *build_id;
    struct tally tally;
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
    int order = COMPARE(b->tally.total.count, a->tally.total.count);
    order = order ? order : strcmp(a->path, b->path);
    return order ? order : strcmp(a->build_id, b->build_id);
}

// One for each module, those on the most stacks first; to free().
static struct module_row *rank_modules(const struct profile *profile)
{
    uint32_t *frame_rows = allocate(profile->frames.count, sizeof *frame_rows);
    for (size_t i = 0; i < profile->frames.count; i++)
        frame_rows[i] = profile->frames.items[i].module;
    struct tally *tallies = tally_rows(profile, frame_rows, profile->modules.count);
    struct module_row *rows = allocate(profile->modules.count, sizeof *rows);
    for (size_t i = 0; i < profile->modules.count; i++) {
        const struct module *module = &profile->modules.items[i];
        rows[i] = (struct module_row){module, profile_text(profile, module->key.path),
                                      profile_text(profile, module->key.build_id), tallies[i]};
    }
    qsort(rows, profile->modules.count, sizeof *rows, compare_rows);
    free(tallies);
    free(frame_rows);
    return rows;
}

static void write_line(FILE *stream, const char *lead, const char *text)
{
    text_buffer printable = {0};
    text_add_printable(&printable, text);
    fprintf(stream, "%s%s\n", lead, printable.items);
    vector_free(&printable);
}

static void write_share(FILE *stream, const char *label, uint64_t count, uint64_t all, const char *meaning)
{
    fprintf(stream, "  %-11s %6s %11s  %s\n", label, as_percentage(count, all).text, with_commas(count).text, meaning);
}

static void write_shares(FILE *stream, const struct profile *profile, const struct quality *quality)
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
    fprintf(stream, "  %-11s %18s  times the kernel lowered the rate\n", "throttled",
            with_commas(profile->throttles).text);
}

static void write_module(FILE *stream, const struct profile *profile, const struct module_row *row, uint64_t all)
{
    const struct module *module = row->module;
    const char *has = module->has_debug_info ? "symbols and debug info"
                      : module->has_symbols  ? "symbols"
                                             : "exported symbols only";
    char *heading =
        format_string("%s: %s", row->path, module->state == MODULE_FOUND ? has : state_names[module->state]);
    fprintf(stream, "  %6s  ", as_percentage(row->tally.total.count, all).text);
    write_line(stream, "", heading);
    free(heading);
    if (module->file && module->file != module->key.path)
        write_line(stream, "            used ", profile_text(profile, module->file));
    if (module->debug_file && module->debug_file != module->file)
        write_line(stream, "            used ", profile_text(profile, module->debug_file));
    if (module->state != MODULE_FOUND || !module->has_symbols)
        for_each (place, &module->searched)
            write_line(stream, "            tried ", profile_text(profile, *place));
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
    if (shown)
        return;
    bool has_doubts = (quality->truncated + quality->broken + quality->ends[STACK_UNVERIFIED]) * 10 >= all;
    fputs(has_doubts ? "\nNo remedy is known. If this input was made from a perf.data, that tells more.\n"
                     : "\nNothing needs mending.\n",
          stream);
}

void write_diagnosis(FILE *stream, const struct profile *profile, const struct quality *quality)
{
    uint64_t all = quality->all.count;
    text_buffer summary = {0};
    add_profile_summary(&summary, profile, quality);
    if (profile->command)
        write_line(stream, "", profile_text(profile, profile->command));
    fprintf(stream, "%s\n", summary.items);
    vector_free(&summary);
    write_shares(stream, profile, quality);
    write_trace_diagnosis(stream, profile);

    fputs("\nModules, by the share of stacks that they are on\n", stream);
    struct module_row *rows = rank_modules(profile);
    size_t minor = 0;
    for (size_t i = 0; i < profile->modules.count && rows[i].tally.total.count; i++) {
        if (rows[i].tally.total.count * 200 >= all)
            write_module(stream, profile, &rows[i], all);
        else
            minor++;
    }
    if (minor)
        fprintf(stream, "  and %zu more, each under 0.5%%; --json lists all\n", minor);
    free(rows);

    struct findings findings;
    findings_build(&findings, profile, quality);
    write_remedies(stream, &findings, quality);
    findings_free(&findings);
}

static void write_member(FILE *stream, const char *name, const char *text)
{
    fprintf(stream, ", \"%s\": ", name);
    if (*text)
        write_json_string(stream, text);
    else
        fputs("null", stream);
}

static void write_module_json(FILE *stream, const struct profile *profile, const struct module_row *row)
{
    const struct module *module = row->module;
    fprintf(stream, "\n    {\"samples\": %" PRIu64 ", \"self_samples\": %" PRIu64, row->tally.total.count,
            row->tally.self.count);
    write_member(stream, "name", profile_text(profile, module->name));
    write_member(stream, "path", row->path);
    write_member(stream, "build_id", row->build_id);
    write_member(stream, "state", state_names[module->state]);
    write_member(stream, "file", profile_text(profile, module->file));
    write_member(stream, "debug_file", profile_text(profile, module->debug_file));
    fprintf(stream, ", \"symbols\": %s, \"debug_info\": %s, \"searched\": [", module->has_symbols ? "true" : "false",
            module->has_debug_info ? "true" : "false");
    for_each (place, &module->searched) {
        fputs(place > module->searched.items ? ", " : "", stream);
        write_json_string(stream, profile_text(profile, *place));
    }
    fputs("]}", stream);
}

void write_diagnosis_json(FILE *stream, const struct profile *profile, const struct quality *quality)
{
    const uint64_t *ends = quality->ends;
    fprintf(stream, "{\n  \"samples\": %" PRIu64 ", \"lost\": %" PRIu64 ", \"throttled\": %" PRIu64, quality->all.count,
            profile->lost_samples, profile->throttles);
    fprintf(stream, ", \"not_sampled\": %" PRIu64, quality->not_sampled);
    write_member(stream, "command", profile_text(profile, profile->command));
    write_trace_diagnosis_json(stream, profile);
    fprintf(stream,
            ",\n  \"stacks\": {\"complete\": %" PRIu64 ", \"joined\": %" PRIu64 ", \"truncated\": %" PRIu64
            ", \"broken\": %" PRIu64,
            quality->complete, ends[STACK_JOINED], quality->truncated, quality->broken);
    fprintf(stream, ", \"unverified\": %" PRIu64 ", \"absent\": %" PRIu64 ", \"missing_caller\": %" PRIu64 "}",
            ends[STACK_UNVERIFIED], ends[STACK_ABSENT], quality->missing_callers);
    fprintf(stream, ",\n  \"frames\": {\"all\": %" PRIu64 ", \"named\": %" PRIu64 "},\n  \"modules\": [",
            quality->frames, quality->named_frames);
    struct module_row *rows = rank_modules(profile);
    for (size_t i = 0; i < profile->modules.count && rows[i].tally.total.count; i++) {
        fputs(i ? "," : "", stream);
        write_module_json(stream, profile, &rows[i]);
    }
    free(rows);
    fputs("\n  ],\n  \"remedies\": [", stream);
    struct findings findings;
    findings_build(&findings, profile, quality);
    for_each (finding, &findings.list) {
        fprintf(stream, "%s\n    {\"samples\": %" PRIu64, finding > findings.list.items ? "," : "", finding->samples);
        write_member(stream, "kind", finding->kind);
        write_member(stream, "cause", finding->cause);
        write_member(stream, "advice", finding->advice);
        write_member(stream, "command", finding->command);
        fputs("}", stream);
    }
    findings_free(&findings);
    fputs("\n  ]\n}\n", stream);
}
