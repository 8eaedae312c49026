#include "fleet/retention.h"

#include "fleet/cluster.h"
#include "fleet/schema.h"

// Asks all shards.
static bool list_partitions(struct server *server, const char *table, const char *column, uint16_t first_kept,
                            index_vector *days, struct error *error)
{
    struct cursor rows;
    if (!server_select(server, &rows, error, "SELECT DISTINCT %s FROM %s WHERE %s < toDate('%s')", column, table,
                       column, day_as_text(first_kept).text))
        return false;
    while (cursor_left(&rows))
        vector_push(days, read_u16(&rows));
    return server_check_rows(server, &rows, error);
}

static bool drop_partitions(struct cluster *cluster, const char *table, const char *column, uint16_t first_kept,
                            struct error *error)
{
    struct server *server = cluster->server;
    const char *head = arena_format(&server->arena, "ALTER TABLE `%s`.%s%s", server->address.database, table,
                                    cluster->name ? "_local" : "");
    AUTO_FREE index_vector days = {0};
    bool done = list_partitions(server, table, column, first_kept, &days, error);
    for_each (day, &days)
        done = done &&
               cluster_execute(cluster, head,
                               arena_format(&server->arena, "DROP PARTITION '%s'", day_as_text((uint16_t)*day).text),
                               error);
    days.count = 0;
    done = done && list_partitions(server, table, column, first_kept, &days, error);
    if (done && days.count && *cluster->unreached.message)
        done = fail(error,
                    "%s: cannot drop old %s on all shards: %s. Without ClickHouse Keeper, run this against each "
                    "shard in turn, until it succeeds",
                    server->address.origin, table, cluster->unreached.message);
    else if (done && days.count)
        done = fail(error, "%s: old %s were pushed meanwhile. Run this again", server->address.origin, table);
    return done;
}

static bool expire(struct cluster *cluster, struct expiry *expiry, struct error *error)
{
    uint16_t day = expiry->first_kept_day, month = first_day_of_month(day);
    struct cursor rows;
    if (!server_select(cluster->server, &rows, error,
                       "SELECT uniqExact(recording) FROM profiles WHERE day < toDate('%s')", day_as_text(day).text))
        return false;
    expiry->recordings = read_u64(&rows);
    // Each table goes before those that it refers to.
    return expiry->is_dry_run || (drop_partitions(cluster, "profiles", "day", day, error) &&
                                  drop_partitions(cluster, "samples", "day", day, error) &&
                                  drop_partitions(cluster, "stacks", "month", month, error) &&
                                  drop_partitions(cluster, "frames", "month", month, error));
}

bool expire_profiles(const char *url, const struct access_options *access, struct expiry *expiry, struct error *error)
{
    struct server server;
    struct cluster cluster = {.server = &server};
    bool done = server_open(&server, url, access, error) && schema_open(&server, &cluster.name, error) &&
                (!cluster.name || cluster_check(&cluster, error)) && expire(&cluster, expiry, error);
    cluster_free(&cluster);
    server_close(&server);
    return done;
}
