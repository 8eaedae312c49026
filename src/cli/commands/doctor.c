// `perflame doctor` judges a recording, or checks what this machine can record.
#include "cli/pipeline.h"
#include "record/machine.h"
#include "render/text/diagnosis.h"
#include "render/text/report.h"

#include <unistd.h>

static void write_findings(FILE *stream, const struct loaded *loaded)
{
    (loaded->settings->report.format == FORMAT_JSON ? write_diagnosis_json : write_diagnosis)(stream, loaded->profile,
                                                                                              &loaded->quality);
}

static void write_machine(FILE *stream, const struct machine_report *report)
{
    if (report->method)
        fprintf(stream, "This user can record here, by %s.\n\n", report->method);
    else
        fputs("This user cannot record here.\n\n", stream);
    for_each (check, &report->checks) {
        fprintf(stream, "  %-3s %-27s %s\n", check->is_good ? "ok" : "no", check->name, check->finding);
        if (check->remedy)
            fprintf(stream, "      %-27s → %s\n", "", check->remedy);
    }
}

static void write_machine_json(FILE *stream, const struct machine_report *report)
{
    struct json *json = JSON_FOR_REPORTS(stream);
    json_open(json, '{');
    json_bool(json_key(json, "can_record"), report->method);
    json_string(json_key(json, "method"), report->method ? report->method : "none");
    json_open(json_key(json, "checks"), '[');
    for_each (check, &report->checks) {
        json_open(json_new_line(json, 2), '{');
        json_string(json_key(json, "name"), check->name);
        json_bool(json_key(json, "ok"), check->is_good);
        json_string(json_key(json, "finding"), check->finding);
        json_string(json_key(json, "remedy"), check->remedy);
        json_close(json, '}');
    }
    end_json_table(json);
}

static int examine_this_machine(const struct settings *settings)
{
    struct output_file output;
    struct error error;
    if (!check_output(settings, &error) || !open_text_output(&output, settings, &error))
        return print_error("%s", error.message);
    struct machine_report report;
    machine_examine(&report);
    (settings->report.format == FORMAT_JSON ? write_machine_json : write_machine)(output.stream, &report);
    machine_report_free(&report);
    if (!output_commit(&output, &error))
        return print_error("%s", error.message);
    // Every other command takes that file by default.
    if (access("perf.data", F_OK) == 0)
        print_notice("that was this machine. For the recording here, run `perflame doctor perf.data`");
    return EXIT_DONE;
}

static int run(struct settings *settings)
{
    if (!settings->operands.count && !settings->query.url)
        return examine_this_machine(settings);
    settings->load.diagnose = true;
    return run_pipeline(settings, (struct pipeline){.print = write_findings, .tells_quality = true});
}

static const struct option_group own_options = {"Output",
                                                (const struct option_spec[]){JSON_OPTION, OUTPUT_OPTION, {0}}};

const struct command doctor_command = {
    .name = "doctor",
    .operands = "[INPUT]",
    .summary = "say how far a recording can be trusted, or whether this machine can record",
    .details = "Counts the stacks that are complete and the frames that are named, shows the file behind each module,\n"
               "and lists remedies, first those that would mend the most samples.\n"
               "Without INPUT, checks what this machine lets you record. It changes nothing.",
    .examples = "  perflame doctor\n"
                "  perflame doctor perf.data\n"
                "  perflame doctor perf.data --json | jq .stacks\n",
    .groups = {&own_options, READ_OPTIONS},
    .run = run,
};
