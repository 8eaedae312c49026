#include "formats/trial/runs.h"

#include "base/file.h"
#include "base/lines.h"
#include "base/output_file.h"

#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

#define TABLE_NAME "runs.tsv"
#define HEADER "side\tstart_ns\twall_ns\tunqueued_ns\tcpu_ns\tpeak_bytes\tinstructions"
#define REMEDY ". Copy the file again, or repeat the comparison"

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

// A bound on the numbers keeps their sums from overflowing.
static bool take_number(struct cursor *line, uint64_t *number)
{
    struct cursor field;
    return next_piece(line, '\t', &field) && parse_decimal(field, number) && *number <= INT64_MAX / 2;
}

// Columns after the known ones are passed over, so that more can be added.
static bool read_run(struct cursor *lines, enum side side, struct run_cost *run)
{
    struct cursor line, name;
    bool valid = next_line(lines, &line) && next_piece(&line, '\t', &name) &&
                 line_starts_with(name, name_of_side(side)) && take_number(&line, &run->start);
    for (enum metric metric = 0; metric < METRIC_COUNT; metric++)
        valid = valid && take_number(&line, &run->of[metric]);
    return valid;
}

static bool has_more_lines(struct cursor lines)
{
    return next_line(&lines, &(struct cursor){0});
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
    struct cursor lines = lines_of(file.bytes), header;
    if (!next_line(&lines, &header) || !line_starts_with(header, HEADER))
        return fail_as(error, ERROR_DAMAGED, "%s: it does not begin with the header that `compare` wrote" REMEDY, path);
    uint64_t last_end = 0;
    do {
        struct run_pair pair = {0};
        if (!read_run(&lines, BEFORE, &pair.sides[BEFORE]) || !read_run(&lines, AFTER, &pair.sides[AFTER]) ||
            !follows(&pair, &last_end))
            return fail_as(error, ERROR_DAMAGED,
                           "%s: pair %zu is not two rows of whole numbers, later than the last pair" REMEDY, path,
                           pairs->count + 1);
        vector_push(pairs, pair);
    } while (has_more_lines(lines));
    return true;
}
