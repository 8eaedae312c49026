#include "cli/pipeline.h"

#include "analysis/findings.h"
#include "analysis/remedies.h"
#include "analysis/subset.h"
#include "builder/disassembly.h"
#include "cli/hottest_code.h"
#include "fleet/fetch.h"
#include "formats/perf/header.h"
#include "render/viewer.h"
#include "render/web_browser.h"

#include <errno.h>
#include <strings.h>

static bool check_path(const char *option, const char *path, bool is_folder, struct error *error)
{
    AUTO_CLOSE int descriptor = !path ? -1 : is_folder ? open_directory(NULL, path) : open_regular_file(NULL, path);
    if (path && descriptor < 0)
        return fail(error, "%s %s: %s", option, path,
                    is_folder && errno != EACCES ? "no such folder" : file_problem(errno));
    return true;
}

bool check_search_paths(const struct search_options *search, struct error *error)
{
    bool valid = check_path("--symfs", search->symfs, true, error) &&
                 check_path("--kallsyms", search->kallsyms, false, error) &&
                 check_path("--vmlinux", search->vmlinux, false, error);
    for_each (directory, &search->debug_directories)
        valid = valid && check_path("--debug-dir", *directory, true, error);
    for_each (map, &search->maps)
        valid = valid && check_path("--map", map->path, false, error);
    return valid;
}

bool check_output(const struct settings *settings, struct error *error)
{
    CLEANUP(file_close) struct file existing = {0};
    if (!settings->output || !file_open(&existing, NULL, settings->output))
        return true;
    bool precious = is_perf_data(existing.bytes);
    for_each (input, &settings->operands) {
        struct stat status;
        precious |= stat(*input, &status) == 0 && is_same_file(&status, &existing.status);
    }
    return !precious || fail(error, "%s: it is a recording, and would be lost. Give -o another name", settings->output);
}

// Chooses the detail to fetch. Outputs with times or addresses are for tools in which people pick threads.
static struct fetch_detail detail_shown(const struct settings *settings)
{
    enum grouping grouping = settings->labels.grouping;
    enum breakdown by = settings->report.by;
    bool threads = grouping == GROUP_THREAD || by == BY_THREAD;
    return (struct fetch_detail){
        .names = threads || grouping == GROUP_COMM,
        .processes = threads || grouping == GROUP_PROCESS || by == BY_PROCESS,
        .threads = threads,
        .threads_of_few = (settings->load.timeline || settings->load.addresses) && !settings->query.group,
        .lines = settings->labels.lines || by == BY_LINE,
        .repeat_sizes = settings->diff.repeat_sizes,
    };
}

bool load_profile(struct profile *profile, struct settings *settings, struct error *error)
{
    settings->load.progress = terminal_progress();
    if (settings->viewer.embeds_source)
        settings->load.addresses = settings->load.keeps_inputs = true;
    bool loaded = check_query(settings, error) && check_search_paths(&settings->load.search, error) &&
                  (settings->query.url
                       ? fetch_profile(profile, &settings->query, &settings->load, detail_shown(settings), error) &&
                             profile_filter(profile, &settings->filter, error)
                       : driver_load(profile, &settings->operands, &settings->load, &settings->filter, error));
    if (settings->load.title)
        profile->command = profile_string(profile, settings->load.title);
    print_notes(profile);
    return loaded;
}

void warn_of_quality(const struct profile *profile, const struct quality *quality)
{
    CLEANUP(profile_subset_free) struct profile view = {0};
    struct quality shares = *quality;
    profile = judge_by_time(profile, &view, &shares);
    AUTO_FREE text_buffer text = {0};
    if (add_quality_warning(&text, profile, &shares))
        print_warning("%s", text.items);
    if (shares.ends[STACK_JOINED] > shares.all.count / 4)
        print_notice("%s of stacks got their outer frames from other samples, which cannot show a caller that was "
                     "never sampled. --no-join leaves them truncated",
                     as_percentage(shares.ends[STACK_JOINED], shares.all.count).text);
}

void warn_of_unmatched_patterns(const struct filter *filter, const string_vector *names)
{
    const struct {
        const char *name;
        const string_vector *patterns;
    } options[] = {{"exclude", &filter->exclude}, {"hide", &filter->hide}};
    for (size_t i = 0; i < COUNT_OF(options); i++)
        for_each (pattern, options[i].patterns)
            if (!matches_any_name(names, *pattern))
                print_warning("--%s: no function matches '%s'. `perflame report --limit 0` lists them", options[i].name,
                              *pattern);
}

static bool list_code(void *options, struct listing *listing, struct profile *profile, uint32_t module,
                      const number_vector *addresses, struct error *error)
{
    struct load_options quiet = *(const struct load_options *)options;
    quiet.progress = (struct progress){0}; // The browser has the terminal.
    return disassemble(listing, profile, module, addresses, &quiet, error);
}

struct browser_options prepare_browser(struct settings *settings)
{
    settings->load.addresses = settings->load.lines = settings->load.keeps_inputs = true;
    return (struct browser_options){settings->labels, settings->tree.shape, settings->tree.function,
                                    settings->load.search.symfs, .disassembly = {list_code, &settings->load}};
}

bool is_html_name(const char *path)
{
    const char *extension = strrchr(path, '.');
    return extension && (strcasecmp(extension, ".html") == 0 || strcasecmp(extension, ".htm") == 0);
}

// Any other ending, or none, gets SVG: scripts write to temporary names.
bool check_picture_name(const char *path, struct error *error)
{
    static const char *const extensions[] = {".avif", ".bmp", ".eps", ".gif", ".jpeg", ".jpg", ".json",
                                             ".pdf",  ".png", ".ps",  ".tif", ".tiff", ".webp"};
    const char *extension = strrchr(path, '.');
    for (size_t i = 0; extension && i < COUNT_OF(extensions); i++)
        if (strcasecmp(extension, extensions[i]) == 0)
            return fail(error,
                        "%s: it would hold SVG, not what its name promises. End the name in .svg for a picture, or in "
                        ".html for the viewer. rsvg-convert makes PNG or PDF of the picture",
                        path);
    return true;
}

void open_in_browser(const char *place)
{
    struct error error;
    if (!web_browser_open(place, &error))
        print_warning("%s", error.message);
}

static void tell_of_sources(const struct profile *profile, const struct sources *sources)
{
    size_t found = sources->list.count, changed = 0;
    for_each (source, &sources->list)
        changed += source->changed;
    if (!found && !sources->missing_count) {
        CLEANUP(arena_free) struct arena arena = {0};
        struct remedy remedy = line_remedy(profile, &arena);
        print_warning("--source: no frame has a line. Lines come from debug info. %s: %s", remedy.advice,
                      remedy.command);
    }
    if (sources->missing_count)
        (found ? print_notice : print_warning)(
            "--source: %zu of %zu files were not found, such as %s. --source-dir DIR looks in another place",
            sources->missing_count, found + sources->missing_count, sources->worst_missing);
    if (changed)
        print_warning(
            "--source: %zu file%s changed after the recording, so lines may have moved. The viewer says which", changed,
            plural(changed));
}

static void prepare_viewer(struct write_options *options, struct sources *sources, struct viewer_code *code,
                           const struct loaded *loaded)
{
    const struct settings *settings = loaded->settings;
    if (settings->viewer.embeds_source) {
        sources_read(sources, loaded->profile, &settings->viewer.source_folders, settings->load.search.symfs);
        tell_of_sources(loaded->profile, sources);
        options->sources = sources;
        // The frames that this adds are on no stack, so no output has them.
        hottest_code_find(code, (struct profile *)loaded->profile, settings);
        options->code = code;
    }
    AUTO_FREE char *omission = viewer_omission(loaded->profile);
    if (omission)
        print_warning("%s", omission);
    if (!options->title && !loaded->profile->command && settings->operands.count)
        options->title = base_name(settings->operands.items[0]);
}

bool write_profile(const struct loaded *loaded, struct driver_output output, struct error *error)
{
    const struct settings *settings = loaded->settings;
    struct write_options options = {settings->labels,
                                    settings->load.min_duration,
                                    settings->load.jobs,
                                    &loaded->quality,
                                    settings->title,
                                    .group_key = settings->query.group,
                                    .names_event = settings->load.event != NULL};
    CLEANUP(sources_free) struct sources sources = {0};
    CLEANUP(hottest_code_free) struct viewer_code code = {0};
    if (equal_strings(output.format->name, "html"))
        prepare_viewer(&options, &sources, &code, loaded);
    output.progress = settings->load.progress;
    return driver_write(&output, loaded->profile, options, error);
}

bool open_text_output(struct output_file *output, const struct settings *settings, struct error *error)
{
    clear_progress();
    return output_open(output, settings->output ? settings->output : "-", error);
}

static bool print_text(const struct loaded *loaded, struct pipeline pipeline, struct error *error)
{
    struct output_file output;
    if (!open_text_output(&output, loaded->settings, error))
        return false;
    pipeline.print(output.stream, loaded);
    return output_commit(&output, error);
}

static bool present(const struct profile *profile, const struct settings *settings, struct pipeline pipeline,
                    struct error *error)
{
    struct loaded loaded = {profile, profile_quality(profile), settings, pipeline.context};
    pipeline.output.path = settings->output;
    pipeline.output.input = settings->operands.count ? settings->operands.items[0] : NULL;
    if ((pipeline.output.format && !write_profile(&loaded, pipeline.output, error)) ||
        (pipeline.print && !print_text(&loaded, pipeline, error)) ||
        (pipeline.finish && !pipeline.finish(&loaded, error)))
        return false;
    if (pipeline.names_output && !equal_strings(settings->output, "-")) {
        AUTO_FREE text_buffer text = {0};
        add_profile_summary(&text, profile, &loaded.quality);
        print_notice("wrote %s: %s", settings->output, text.items);
    }
    if (!pipeline.tells_quality)
        warn_of_quality(profile, &loaded.quality);
    return true;
}

int run_pipeline(struct settings *settings, struct pipeline pipeline)
{
    struct error error;
    if (!check_query(settings, &error)) {
        print_error("%s", error.message);
        return EXIT_USAGE;
    }
    if (!settings->operands.count && !settings->query.url)
        vector_push(&settings->operands, "perf.data");
    settings->output = settings->output ? settings->output : pipeline.default_output;
    if (pipeline.output.format)
        driver_prepare(&settings->load, pipeline.output.format);
    struct profile profile;
    profile_init(&profile);
    bool done = check_output(settings, &error) && load_profile(&profile, settings, &error);
    if (done) {
        AUTO_FREE string_vector names = {0};
        list_frame_names(&names, &profile);
        warn_of_unmatched_patterns(&settings->filter, &names);
        done = present(&profile, settings, pipeline, &error);
    }
    profile_free(&profile);
    return done ? EXIT_DONE : print_error("%s", error.message);
}
