// Decides which stored profiles, and which of their events, a query reads.
#pragma once

#include "builder/options.h"
#include "fleet/schema.h"

#define EVENT_COLUMNS "event, unit, kind, frequency, is_default, is_wall"

// The stored profiles that agree in those columns, and can be summed in one go.
struct stored_event {
    const char *name, *unit;
    enum event_kind kind;
    uint32_t frequency;
    bool is_default, is_wall;
    uint64_t sample_count;
    const char *condition; // on a row of chosen_profiles()
    uint64_t fixed_weight; // of a sample, or 0 for the stored one
    uint64_t scale;        // of the stored one
};

typedef VECTOR(struct stored_event) event_vector;

enum { FEW_RECORDINGS = 32 };

struct selection {
    event_vector events;
    uint64_t recordings; // that have any of them
};

// Returns a subquery in brackets that gives these columns of the latest revision of each profile that the query
// matches.
const char *chosen_profiles(struct arena *arena, const struct fleet_query *query, const char *columns);

// Returns an SQL expression for a label's value, which is '' where the label is absent.
const char *value_of_label(struct arena *arena, const char *key, size_t length);

// Gives the events that --event, --clock and --weight would pick of the same recordings as files, and sets the
// profile's unit and what it says of those recordings. Free the events even after a failure.
bool select_events(struct selection *selection, struct server *server, const struct fleet_query *query,
                   const struct load_options *options, struct profile *profile, struct error *error);

// Returns the condition that a row of chosen_profiles() is of a selected event, as a string to free().
char *selection_condition(const struct selection *selection);

// Sets the error to say that the query matches no samples, and returns false.
bool explain_no_match(struct server *server, const struct fleet_query *query, struct error *error);
