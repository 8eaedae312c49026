#include "cli/pipeline.h"
#include "cli/read_options.h"
#include "export/diagnosis.h"

static void write_findings(FILE *stream, const struct profile *profile, const struct quality *quality,
                           const struct settings *settings)
{
    (settings->report.format == FORMAT_JSON ? write_diagnosis_json : write_diagnosis)(stream, profile, quality);
}

static int run(struct settings *settings)
{
    if (!settings->operands.count)
        return usage_error(&doctor_command, "name the recording to examine");
    settings->load.diagnose = true;
    return run_pipeline(settings, (struct pipeline){"-", write_findings, .tells_quality = true});
}

static const struct option_group own_options = {"Output",
                                                (const struct option_spec[]){JSON_OPTION, OUTPUT_OPTION, {0}}};

const struct command doctor_command = {
    .name = "doctor",
    .operands = "INPUT",
    .summary = "say how far a recording can be trusted, and how to improve it",
    .details = "Counts the stacks that are complete and the frames that are named, shows the file behind each module,\n"
               "and lists remedies, first those that would mend the most samples.",
    .examples = "  perflame doctor perf.data\n"
                "  perflame doctor perf.data --json | jq .stacks\n",
    .groups = {&own_options, READ_OPTIONS},
    .run = run,
};
