// Loads the two sides of a comparison: files, the columns of one file, its ordinary and its slow calls, the folder of a
// trial, or queries.
#pragma once

#include "analysis/trial.h"
#include "cli/settings.h"

// One loaded input. A file with two columns and a trial each serve both sides.
struct side_source {
    struct profile profile; // comes first, for source_of()
    char *name;             // printable
    struct side_source *next;
};

// A zeroed one is empty. Free it with sides_free(), even after a failure.
struct sides {
    struct side_source *sources;
    comparison_input_vector inputs[SIDE_COUNT];
    text_buffer names[SIDE_COUNT], summaries[SIDE_COUNT];
    bool is_paired; // They are from a trial.
    bool are_calls; // They are the ordinary and the slow calls of one recording.
};

// Loads what the operands or the query name, and prints their notes and warnings.
bool sides_load(struct sides *sides, struct settings *settings, struct error *error);

// Loads the recording of a trial that had these runs. Fails with ERROR_NO_SAMPLES if either side has none.
bool sides_load_trial(struct sides *sides, const struct settings *settings, const char *folder,
                      const run_pair_vector *pairs, struct error *error);

// Returns whether each input covers whole runs of a command in one unit, so that their costs can be compared. A count
// of samples is no cost, since it depends on the rate.
bool sides_are_whole_runs(const struct sides *sides);

// Returns whether the weights of two profiles count the same thing.
bool have_one_unit(const struct profile *a, const struct profile *b);

// Returns an input whose unit is not that of the first one before, or NULL.
const struct side_source *sides_find_other_unit(const struct sides *sides);

// Returns the source of one of the inputs.
static inline const struct side_source *source_of(const struct comparison_input *input)
{
    return (const struct side_source *)input->profile;
}

void sides_free(struct sides *sides);
