#include "fleet/inventory.h"

#include "fleet/selection.h"

static bool read_labels(struct inventory *inventory, struct server *server, const struct fleet_query *query,
                        struct error *error)
{
    struct cursor rows;
    if (!server_select(
            server, &rows, error,
            "SELECT label_key, label_value, uniqExact(recording), sumIf(sample_count, is_default = 1), "
            "min(first_time), max(last_time) FROM %s ARRAY JOIN label_keys AS label_key, label_values AS label_value "
            "GROUP BY label_key, label_value ORDER BY label_key, label_value",
            chosen_profiles(&server->arena, query,
                            "recording, sample_count, is_default, first_time, last_time, label_keys, label_values")))
        return false;
    while (cursor_left(&rows)) {
        struct label_use label = {.key = read_text(&rows, &inventory->arena)};
        label.value = read_text(&rows, &inventory->arena);
        label.recordings = read_u64(&rows);
        label.samples = read_u64(&rows);
        label.first_time = read_u32(&rows);
        label.last_time = read_u32(&rows);
        vector_push(&inventory->labels, label);
    }
    return server_check_rows(server, &rows, error);
}

bool inventory_fetch(struct inventory *inventory, const struct fleet_query *query, struct error *error)
{
    struct server server;
    const char *cluster;
    bool done = server_open(&server, query->url, &query->access, error) && schema_open(&server, &cluster, error) &&
                read_labels(inventory, &server, query, error);
    server_close(&server);
    return done;
}

void inventory_free(struct inventory *inventory)
{
    vector_free(&inventory->labels);
    arena_free(&inventory->arena);
}
