#include "formats/trial/runs.h"

#include "base/file.h"
#include "base/output_file.h"

#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

#define TABLE_NAME "runs.tsv"
#define HEADER "side\tstart_ns\twall_ns\tunqueued_ns\tcpu_ns\tpeak_bytes\tinstructions"

bool is_trial_folder(const char *path)
{
    AUTO_FREE char *table = format_string("%s/" TABLE_NAME, path);
    return access(table, F_OK) == 0;
}

bool trial_runs_write(const char *folder, const run_pair_vector *pairs, struct error *error)
{
    AUTO_FREE char *path = format_string("%s/" TABLE_NAME, folder);
    struct output_file output;
    if (!output_open_plain(&output, path, error))
        return false;
    fputs(HEADER "\n", output.stream);
    for_each (pair, pairs) {
        for (enum side side = BEFORE; side < SIDE_COUNT; side++) {
            fprintf(output.stream, "%s\t%" PRIu64, name_of_side(side), pair->sides[side].start);
            for (enum metric metric = 0; metric < METRIC_COUNT; metric++)
                fprintf(output.stream, "\t%" PRIu64, pair->sides[side].of[metric]);
            fputc('\n', output.stream);
        }
    }
    return output_commit(&output, error);
}

static bool take_number(char **line, uint64_t *number)
{
    enum { MOST_DIGITS = 18 };
    const char *field = strsep(line, "\t");
    size_t digits = field ? strspn(field, "0123456789") : 0;
    if (!digits || digits > MOST_DIGITS || field[digits])
        return false;
    *number = strtoull(field, NULL, 10);
    return true;
}

// Columns after the known ones are passed over, so that more can be added.
static bool parse_run(char *line, enum side side, struct run_cost *run)
{
    bool valid = line && equal_strings(strsep(&line, "\t"), name_of_side(side)) && take_number(&line, &run->start);
    for (enum metric metric = 0; metric < METRIC_COUNT; metric++)
        valid = valid && take_number(&line, &run->of[metric]);
    return valid;
}

// Runs do not overlap, which also bounds the work of sorting samples into them.
static bool follows(const struct run_pair *pair, uint64_t *last_end)
{
    enum side first = pair->sides[BEFORE].start < pair->sides[AFTER].start ? BEFORE : AFTER;
    const struct run_cost *runs[] = {&pair->sides[first], &pair->sides[other_side(first)]};
    for (size_t i = 0; i < COUNT_OF(runs); i++) {
        if (runs[i]->start < *last_end)
            return false;
        *last_end = runs[i]->start + runs[i]->of[METRIC_WALL_TIME];
    }
    return true;
}

bool trial_runs_read(const char *folder, run_pair_vector *pairs, struct error *error)
{
    AUTO_FREE char *path = format_string("%s/" TABLE_NAME, folder);
    CLEANUP(file_close) struct file file = {0};
    if (!file_open(&file, NULL, path))
        return fail_as(error, error_code_of_errno(errno), "%s: %s", path, file_problem(errno));
    AUTO_FREE text_buffer text = {0};
    text_cut(&text, 0);
    if (file.bytes.size)
        text_append(&text, (const char *)file.bytes.data, file.bytes.size);
    char *rest = text.items;
    bool valid = starts_with(strsep(&rest, "\n"), HEADER);
    size_t line = 1;
    for (uint64_t last_end = 0; valid && rest && *rest;) {
        struct run_pair pair = {0};
        for (enum side side = BEFORE; side < SIDE_COUNT && valid; side++, line++)
            valid = parse_run(strsep(&rest, "\n"), side, &pair.sides[side]);
        valid = valid && follows(&pair, &last_end);
        vector_push(pairs, pair);
    }
    return (valid && pairs->count) ||
           fail_as(error, ERROR_DAMAGED, "%s: it is damaged at line %zu. Copy it again, or repeat the comparison", path,
                   line);
}
