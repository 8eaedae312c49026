#include "fleet/repeats.h"

#include "analysis/comparison.h"
#include "fleet/selection.h"

// The spread of two hosts has one degree of freedom, with which hardly any change is significant.
enum { FEWEST_HOSTS = 3 };

bool repeat_plan_make(struct repeat_plan *plan, struct server *server, const struct fleet_query *query,
                      const char *condition, struct error *error)
{
    struct arena *arena = &server->arena;
    struct cursor rows;
    if (!server_select(
            server, &rows, error,
            "SELECT recording, any(%s) AS its_host, min(first_time) AS its_start FROM %s WHERE %s GROUP BY recording "
            "ORDER BY its_host, its_start, recording",
            value_of_label(arena, "host", strlen("host")),
            chosen_profiles(arena, query, "recording, label_keys, label_values, first_time, " EVENT_COLUMNS),
            condition))
        return false;
    size_t hosts = 0;
    for (const char *last_host = NULL; cursor_left(&rows);) {
        struct planned_recording *planned = table_entry(&plan->recordings, &(uint64_t){read_u64(&rows)});
        const char *host = read_text(&rows, arena);
        read_u32(&rows);
        hosts += !last_host || !equal_strings(host, last_host);
        last_host = host;
        planned->repeat = (uint32_t)hosts - 1;
    }
    size_t units = hosts >= FEWEST_HOSTS ? hosts : plan->recordings.count, count = MIN(units, MOST_POOLED_REPEATS);
    while (plan->sizes.count < count)
        vector_push(&plan->sizes, 0);
    for_each (planned, &plan->recordings) {
        size_t unit = hosts >= FEWEST_HOSTS ? planned->repeat : (size_t)(planned - plan->recordings.items);
        planned->repeat = (uint32_t)(unit * count / units);
        plan->sizes.items[planned->repeat]++;
    }
    return server_check_rows(server, &rows, error);
}

uint32_t repeat_plan_find(const struct repeat_plan *plan, uint64_t recording)
{
    uint32_t entry = table_find(&plan->recordings, &recording);
    return entry == NONE ? NONE : plan->recordings.items[entry].repeat;
}

void repeat_plan_free(struct repeat_plan *plan)
{
    table_free(&plan->recordings);
    vector_free(&plan->sizes);
}
