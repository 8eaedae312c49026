#include "fleet/cluster.h"

static bool list_members(struct cluster *cluster, struct cursor *rows, struct error *error)
{
    struct server *server = cluster->server;
    const char *sql = arena_format(&server->arena,
                                   "SELECT host_name, toUInt16(port), toUInt8(is_local), toUInt32(replica_num) "
                                   "FROM system.clusters WHERE cluster = %s",
                                   sql_literal(&server->arena, cluster->name));
    return server_execute(server, server->address.origin, sql, rows, error);
}

struct member {
    const char *host;
    uint16_t native_port;
    bool is_local, is_replica;
};

static struct member read_member(struct cursor *rows, struct arena *arena)
{
    struct member member = {.host = read_text(rows, arena)};
    member.native_port = read_u16(rows);
    member.is_local = read_u8(rows);
    member.is_replica = read_u32(rows) > 1;
    return member;
}

bool cluster_check(struct cluster *cluster, struct error *error)
{
    struct server *server = cluster->server;
    struct cursor rows;
    if (!is_plain_name(cluster->name))
        return fail(error, "the cluster '%s': its name may have only letters, digits and _-. in it", cluster->name);
    if (!list_members(cluster, &rows, error))
        return false;
    if (!cursor_left(&rows))
        return fail(error, "%s: it has no cluster '%s'. Its table system.clusters lists those that it has",
                    server->address.origin, cluster->name);
    while (cursor_left(&rows))
        if (read_member(&rows, &server->arena).is_replica)
            return fail(error,
                        "%s: the cluster '%s' has replicas, and perflame's tables are not replicated. Define one "
                        "that has one server for each shard",
                        server->address.origin, cluster->name);
    return server_check_rows(server, &rows, error);
}

static bool find_shards(struct cluster *cluster, struct error *error)
{
    struct server *server = cluster->server;
    struct cursor rows;
    if (!list_members(cluster, &rows, error))
        return false;
    AUTO_FREE VECTOR(struct member) members = {0};
    while (cursor_left(&rows))
        vector_push(&members, read_member(&rows, &server->arena));
    for_each (member, &members) {
        const char *origin;
        if (!member->is_local &&
            server_find_shard(server, member->host, member->native_port, &origin, &cluster->unreached))
            vector_push(&cluster->shards, origin);
    }
    return true;
}

static bool execute(struct cluster *cluster, const char *origin, const char *head, bool on_cluster, const char *tail,
                    struct error *error)
{
    AUTO_FREE char *sql = on_cluster ? format_string("%s ON CLUSTER `%s` %s", head, cluster->name, tail)
                                     : format_string("%s %s", head, tail);
    return server_execute(cluster->server, origin, sql, NULL, error);
}

bool cluster_execute(struct cluster *cluster, const char *head, const char *tail, struct error *error)
{
    struct server *server = cluster->server;
    // The server that we talk to need not be a shard itself.
    if (!execute(cluster, server->address.origin, head, false, tail, error))
        return false;
    if (cluster->name && !cluster->lacks_keeper) {
        if (execute(cluster, server->address.origin, head, true, tail, error))
            return true;
        cluster->lacks_keeper = server->exception == NO_ELEMENTS_IN_CONFIG || server->exception == NO_ZOOKEEPER ||
                                strstr(error->message, "DDL background thread is not initialized"); // as 18.16 has it
        if (!cluster->lacks_keeper || !find_shards(cluster, error))
            return false;
    }
    vector_keep_if(shard, &cluster->shards, execute(cluster, *shard, head, false, tail, &cluster->unreached));
    return true;
}

void cluster_free(struct cluster *cluster)
{
    vector_free(&cluster->shards);
}
