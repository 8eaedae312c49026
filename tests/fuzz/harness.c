// One harness for every parser. $FUZZED_WAY names the way to it.
#include "harness.h"

#include "formats/import.h"
#include "formats/table.h"
#include "formats/trial/runs.h"
#include "render/svg.h"
#include "render/text/diagnosis.h"

unsigned profiles_written;

// Reading this machine's kallsyms would take most of the time, so the linker puts the second in place of the first.
__typeof__(file_open) open_any_file __asm__("__real_file_open"), open_other_file __asm__("__wrap_file_open");

bool open_other_file(struct file *file, const char *root, const char *path)
{
    return open_any_file(file, root, equal_strings(path, "/proc/kallsyms") ? "" : path);
}

// Mutations change the size often, so each input is soon tried with each choice that depends on it.
void write_profile(const struct trial *trial, const struct profile *profile)
{
    enum { MOST_SAMPLES = 100000 }; // some formats have a row for each
    struct quality quality = profile_quality(profile);
    profiles_written++;
    write_svg(trial->nowhere, profile, &quality, (struct svg_options){0});
    write_diagnosis_json(trial->nowhere, profile, &quality);
    for (const struct format *format = format_table; format->name; format++)
        if (format - format_table == (ptrdiff_t)(trial->data.size % 11) && format->write &&
            quality.all.count < MOST_SAMPLES)
            format->write(trial->nowhere, profile, (struct write_options){.quality = &quality});
}

static bool read_with(const struct trial *trial, const struct load_options *options)
{
    struct profile profile;
    profile_init(&profile);
    bool is_read = import_profile(&profile, trial->input, options, &(struct error){0});
    if (is_read && profile.samples.count)
        write_profile(trial, &profile);
    profile_free(&profile);
    return is_read;
}

void try_reading(const struct trial *trial)
{
    size_t size = trial->data.size;
    struct load_options options = {
        .inlined = true,
        .lines = true,
        .timeline = size & 1,
        .calls = size & 2,
        .clock = size % 7 == 0 ? CLOCK_WALL : CLOCK_ON_CPU,
        .waits = size % 7 == 0 ? size % 3 : WAITS_ALONE,
        .selection.calls = {.is_given = size % 11 == 0, .percentile = WHOLE_PERCENTILE / 2},
        .event = size % 5 == 0 ? "all" : NULL,
        .jobs = 1,
    };
    // Most inputs have no calls and no wall clock, and asking for those fails before any binary or map is parsed.
    if (!read_with(trial, &options) &&
        (options.calls || options.selection.calls.is_given || options.clock == CLOCK_WALL)) {
        options.calls = options.selection.calls.is_given = false;
        options.waits = WAITS_ALONE;
        options.clock = CLOCK_ON_CPU;
        read_with(trial, &options);
    }
}

static void try_heap(const struct trial *trial)
{
    size_t size = trial->data.size;
    for (enum heap_detail detail = HEAP_TOTALS; detail <= HEAP_HISTORY; detail++)
        read_with(trial, &(struct load_options){.event = heap_measure_name((size + detail) % (HEAP_LIVE + 1)),
                                                .timeline = detail == HEAP_HISTORY,
                                                .heap_detail = detail,
                                                .jobs = 1});
}

static void try_runs(const struct trial *trial)
{
    AUTO_FREE run_pair_vector pairs = {0};
    if (trial_runs_read(trial->input, &pairs, &(struct error){0}))
        trial_judge(&pairs, 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const struct {
        const char *name;
        void (*run)(const struct trial *trial);
    } ways[] = {
        {"reading", try_reading}, {"salvaging", try_salvaging}, {"decoding", try_decoding},
        {"answers", try_answers}, {"scripts", try_scripts},     {"url", try_url},
        {"runs", try_runs},       {"heap", try_heap},           {"memory", try_runtime_memory},
    };
    const char *path = getenv("FUZZED_FILE"), *way = getenv("FUZZED_WAY");
    struct trial trial = {{data, size}, getenv("FUZZED_INPUT"), fopen("/dev/null", "we")};
    FILE *file = path && way && trial.input ? fopen(path, "we") : NULL;
    if (!file || !trial.nowhere || fwrite(data, 1, size, file) != size || fclose(file) != 0)
        abort();
    for (size_t i = 0; i < COUNT_OF(ways); i++)
        if (equal_strings(way, ways[i].name))
            ways[i].run(&trial);
    fclose(trial.nowhere);
    return 0;
}
