// `perflame annotate` shows a function's source and instructions with their weights.
#include "builder/disassembly.h"
#include "builder/machine_code.h"
#include "cli/pipeline.h"
#include "render/text/annotation.h"
#include "render/text/annotation_rows.h"

enum { MATCHES_FOR_PEOPLE = 5 };

typedef VECTOR(struct annotation) annotation_vector;

static bool annotate_functions(annotation_vector *annotations, struct profile *profile, const struct settings *settings,
                               struct error *error)
{
    for_each (annotation, annotations) {
        const struct annotated_function *function = annotation->function;
        if (!settings->annotate.has_only_source && function->addresses.count && function->key.module != NONE &&
            !disassemble(&annotation->listing, profile, function->key.module, &function->addresses, &settings->load,
                         error))
            return false;
        annotation_weigh(annotation, profile);
        AUTO_FREE text_buffer gap = {0};
        annotation_explain_gap(&gap, annotation, profile, settings->annotate.has_only_source);
        if (gap.count)
            print_warning("%s", gap.items);
    }
    return true;
}

static void read_sources(struct sources *sources, const struct profile *profile, const annotation_vector *annotations,
                         const struct settings *settings)
{
    AUTO_FREE source_places places = {0};
    for_each (annotation, annotations)
        annotation_list_places(&places, annotation, profile);
    sources_read_at(sources, profile, &places, &settings->viewer.source_folders, settings->load.search.symfs);
    if (sources->missing_count)
        print_notice("%zu source file%s not found, such as %s. --source-dir DIR looks in another place",
                     sources->missing_count, sources->missing_count == 1 ? " was" : "s were", sources->worst_missing);
    for_each (file, &sources->list)
        if (file->changed)
            print_warning("%s changed after the recording, so the text beside a figure may be another line's",
                          file->path);
}

static bool is_unreadable_kernel_code(const struct annotated_function *function, const struct profile *profile)
{
    if (profile->frames.items[*function->frames.items].kind != FRAME_KERNEL)
        return false;
    if (function->key.module == NONE)
        return true;
    CLEANUP(machine_code_free)
    struct machine_code code = machine_code_find(&profile->modules.items[function->key.module], &function->addresses);
    return !code.blocks.count;
}

// Where the kernel's code cannot be read, its functions give way to the hottest of a program.
static size_t choose_default(const annotated_functions *functions, const struct profile *profile)
{
    if (!is_unreadable_kernel_code(functions->items, profile))
        return 0;
    for (size_t i = 1; i < functions->count; i++) {
        if (profile->frames.items[*functions->items[i].frames.items].kind == FRAME_KERNEL)
            continue;
        print_notice(
            "the hottest function, %s, is the kernel's, whose code cannot be read here. This is the hottest outside it",
            profile_text(profile, functions->items->key.name));
        return i;
    }
    return 0;
}

static bool write_page(const struct annotation_page *page, const struct settings *settings, struct error *error)
{
    struct output_file output;
    if (!open_text_output(&output, settings, error))
        return false;
    enum table_format format = settings->report.format;
    (format == FORMAT_TSV    ? write_annotation_tsv
     : format == FORMAT_JSON ? write_annotation_json
                             : write_annotation_text)(output.stream, page);
    return output_commit(&output, error);
}

static bool print_annotations(const struct loaded *loaded, struct error *error)
{
    // The listings add their texts and frames to the profile, which nothing reads after this.
    struct profile *profile = (struct profile *)loaded->profile;
    const struct settings *settings = loaded->settings;
    CLEANUP(annotated_functions_free) annotated_functions functions = {0};
    if (!annotated_functions_find(&functions, profile, settings->annotate.pattern, error))
        return false;
    AUTO_FREE annotation_vector annotations = {0};
    size_t first = settings->annotate.pattern || settings->has_limit ? 0 : choose_default(&functions, profile);
    for (size_t i = 0; i < limited_row_count(settings->report, functions.count - first); i++)
        vector_push(&annotations, (struct annotation){.function = &functions.items[first + i]});
    CLEANUP(sources_free) struct sources sources = {0};
    bool done = annotate_functions(&annotations, profile, settings, error);
    AUTO_FREE bool *folded = allocate(profile->frames.count, sizeof *folded);
    if (done && settings->annotate.folded_pattern)
        done = mark_matching_frames(profile, settings->annotate.folded_pattern, folded, error);
    if (done) {
        read_sources(&sources, profile, &annotations, settings);
        done = write_page(&(struct annotation_page){profile, &loaded->quality, &sources, annotations.items,
                                                    annotations.count, settings->annotate.has_only_source,
                                                    settings->annotate.shows_cold_code, folded},
                          settings, error);
    }
    if (done && settings->annotate.pattern && annotations.count < functions.count)
        print_notice("%s more functions match. --limit 0 shows all",
                     with_commas(functions.count - annotations.count).text);
    for_each (annotation, &annotations)
        annotation_free(annotation);
    return done;
}

static int run(struct settings *settings)
{
    if (settings->annotate.folded_pattern &&
        (settings->report.format != FORMAT_TABLE || settings->annotate.has_only_source))
        return usage_error(&annotate_command, "--fold is for the text of instructions, so it does not go with --tsv, "
                                              "--json or --source-only. See --no-inline");
    if (!settings->has_limit)
        settings->report.limit = !settings->annotate.pattern               ? 1
                                 : settings->report.format == FORMAT_TABLE ? MATCHES_FOR_PEOPLE
                                                                           : 0;
    settings->load.addresses = settings->load.lines = settings->load.keeps_inputs = true;
    return run_pipeline(settings, (struct pipeline){.finish = print_annotations});
}

static const struct option_group own_options = {
    "Output",
    (const struct option_spec[]){
        {"function", 0, "REGEX", "the functions that match, or have a match inlined (default: the hottest)",
         SET_NAME(annotate.pattern)},
        {"limit", 'n', "N", "functions to show; 0 for all (default: 1, or 5 of those that match)", .take = take_limit},
        {"source-only", 0, NULL, "lines of source, and no instructions", SET(annotate.has_only_source)},
        {"fold", 0, "REGEX", "show the inlined calls that match without their instructions; . folds all",
         SET_NAME(annotate.folded_pattern)},
        {"all", 0, NULL, "show cold code too", SET(annotate.shows_cold_code)},
        {"source-dir", 0, "DIR", "look for the source files in DIR first", .take = take_source_folder},
        {"tsv", 0, NULL, "tab-separated: address, self, total, instruction, function, file, line, …",
         SET_TO(report.format, FORMAT_TSV)},
        JSON_OPTION,
        OUTPUT_OPTION,
        {0},
    },
};

const struct command annotate_command = {
    .name = "annotate",
    .operands = "[INPUT…]",
    .summary = "show a function's source and instructions, with their weights",
    .details =
        "Shows the hottest function: its inlined calls, and its hot instructions with their source, loops and jumps.\n"
        "A function of Python, Java or JavaScript is shown by its lines.\n" INPUT_HELP,
    .examples = "  perflame annotate\n"
                "  perflame annotate --function '^parse' --source-only\n"
                "  perflame annotate --fold '^(std|core)::'\n"
                "  perflame annotate --weight samples --tsv\n",
    .groups = {&own_options, READ_OPTIONS},
    .run = run,
};
