#include "cli/pipeline.h"

#include "analysis/findings.h"
#include "base/output_file.h"
#include "cli/query_options.h"
#include "fleet/fetch.h"
#include "formats/import.h"
#include "formats/perf/header.h"

#include <errno.h>
#include <unistd.h>

static bool check_path(const char *option, const char *path, bool is_folder, struct error *error)
{
    int descriptor = !path ? -1 : is_folder ? open_directory(NULL, path) : open_regular_file(NULL, path);
    if (descriptor >= 0)
        close(descriptor);
    else if (path)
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
    struct file existing;
    if (!settings->output || !file_open(&existing, NULL, settings->output))
        return true;
    bool precious = is_perf_data(existing.bytes);
    for_each (input, &settings->operands) {
        struct stat status;
        precious |= stat(*input, &status) == 0 && status.st_dev == existing.status.st_dev &&
                    status.st_ino == existing.status.st_ino;
    }
    file_close(&existing);
    return !precious || fail(error, "%s: it is a recording, and would be lost. Give -o another name", settings->output);
}

// An output that asks for times or addresses is one for another tool, or the viewer, where people pick threads.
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
    };
}

static bool load(struct profile *profile, struct settings *settings, struct error *error)
{
    if (settings->query.url)
        return fetch_profile(profile, &settings->query, &settings->load, detail_shown(settings), error) &&
               profile_filter(profile, &settings->filter, error);
    for_each (input, &settings->operands)
        if (!import_profile(profile, *input, &settings->load, error))
            return false;
    if (profile->samples.count == 0 && settings->load.itrace && !settings->load.selection.by_time)
        return fail(error, "%s: --itrace took no sample of the chosen threads", settings->operands.items[0]);
    if (profile->samples.count == 0)
        return fail(error,
                    "%s: no sample is left after --pid, --tid, --comm, --cpu and --time. `perflame report --by thread` "
                    "lists its threads",
                    settings->operands.items[0]);
    return profile_filter(profile, &settings->filter, error);
}

static bool write_output(const struct profile *profile, const struct quality *quality, const struct settings *settings,
                         profile_writer *write, struct error *error)
{
    struct output_file output;
    if (!output_open(&output, settings->output, error))
        return false;
    if (isatty(fileno(output.stream)))
        clear_progress();
    else
        report_progress(&settings->load.progress, "writing", 0, 0);
    write(output.stream, profile, quality, settings);
    clear_progress();
    return output_commit(&output, error);
}

bool load_profile(struct profile *profile, struct settings *settings, struct error *error)
{
    settings->load.progress = terminal_progress();
    bool loaded = check_query(settings, error) && check_search_paths(&settings->load.search, error) &&
                  load(profile, settings, error);
    if (settings->load.title)
        profile->command = profile_string(profile, settings->load.title);
    print_notes(profile);
    return loaded;
}

void warn_of_quality(const struct profile *profile, const struct quality *quality)
{
    text_buffer text = {0};
    if (add_quality_warning(&text, profile, quality))
        print_warning("%s", text.items);
    if (quality->ends[STACK_JOINED] > quality->all.count / 4)
        print_notice("%s of stacks got their outer frames from other samples, which cannot show a caller that was "
                     "never sampled. --no-join leaves them truncated",
                     as_percentage(quality->ends[STACK_JOINED], quality->all.count).text);
    vector_free(&text);
}

static bool present(const struct profile *profile, const struct settings *settings, struct pipeline pipeline,
                    struct error *error)
{
    struct quality quality = profile_quality(profile);
    if (pipeline.write && !write_output(profile, &quality, settings, pipeline.write, error))
        return false;
    if (pipeline.deliver && !pipeline.deliver(profile, &quality, settings, error))
        return false;
    if (pipeline.names_output && !equal_strings(settings->output, "-")) {
        text_buffer text = {0};
        add_profile_summary(&text, profile, &quality);
        print_notice("wrote %s: %s", settings->output, text.items);
        vector_free(&text);
    }
    if (!pipeline.tells_quality)
        warn_of_quality(profile, &quality);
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
    struct profile profile;
    profile_init(&profile);
    bool done = check_output(settings, &error) && load_profile(&profile, settings, &error) &&
                present(&profile, settings, pipeline, &error);
    profile_free(&profile);
    return done ? EXIT_DONE : print_error("%s", error.message);
}
