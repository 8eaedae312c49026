#include "fleet/schema.h"

#include "base/hash.h"
#include "fleet/cluster.h"

#include <time.h>

const struct vocabulary frame_kinds = {
    4, {[FRAME_USER] = "user", [FRAME_KERNEL] = "kernel", [FRAME_JIT] = "jit", [FRAME_MARKER] = "marker"}};
const struct vocabulary module_states = {4,
                                         {[MODULE_FOUND] = "found",
                                          [MODULE_MISSING] = "missing",
                                          [MODULE_REFUSED] = "refused",
                                          [MODULE_DAMAGED] = "damaged"}};
const struct vocabulary event_kinds = {
    3, {[EVENT_OTHER] = "other", [EVENT_ON_CPU] = "on-cpu", [EVENT_OFF_CPU] = "off-cpu"}};
const struct vocabulary stack_endings = {
    STACK_END_COUNT,
    {
        [STACK_COMPLETE] = "complete",
        [STACK_JOINED] = "joined",
        [STACK_UNVERIFIED] = "unverified",
        [STACK_ABSENT] = "absent",
        [STACK_COPY_ENDED] = "copy-ended",
        [STACK_COPY_STOPPED] = "copy-stopped",
        [STACK_TOO_DEEP] = "too-deep",
        [STACK_TRACE_BEGAN] = "trace-began",
        [STACK_BROKEN_CHAIN] = "broken-chain",
        [STACK_BROKEN_UNWIND] = "broken-unwind",
    },
};
_Static_assert(STACK_END_COUNT == 10, "a new ending needs a word, and a new schema");

static const struct {
    const char *name, *columns, *engine, *shard_key;
} tables[] = {
    {"frames",
     "month Date, id UInt64, name String, file String, line UInt32, kind String, inlined UInt8, unnamed UInt8, "
     "module String, path String, build_id String, module_state String, language String, has_symbols UInt8, "
     "has_debug_info UInt8",
     "ReplacingMergeTree PARTITION BY month ORDER BY id SETTINGS index_granularity = 256", "id"},
    {"stacks", "month Date, family UInt32, id UInt64, ending String, frames Array(UInt64)",
     "ReplacingMergeTree PARTITION BY month ORDER BY (family, id) SETTINGS index_granularity = 256", "id"},
    {"samples",
     "day Date, series UInt64, upload UInt64, time DateTime, family UInt32, stack UInt64, pid UInt32, tid UInt32, "
     "comm UInt64, process UInt64, jit_pid UInt32, weight UInt64, sample_count UInt64",
     "MergeTree PARTITION BY day ORDER BY (series, upload)", "upload"},
    // All the rows of one push go to one part of one shard, and so appear at once.
    {"profiles",
     "day Date, series UInt64, id UInt64, revision UInt32, upload UInt64, digest UInt64, recording UInt64, "
     "label_keys Array(String), label_values Array(String), first_time DateTime, last_time DateTime, event String, "
     "unit String, kind String, frequency UInt32, is_default UInt8, is_wall UInt8, has_lines UInt8, "
     "sample_count UInt64, command String, host String, duration UInt64, lost_samples UInt64, throttles UInt64, "
     "stack_copy_size UInt32",
     "MergeTree PARTITION BY day ORDER BY (series, id) SETTINGS index_granularity = 1024", "series"},
    // Last, so that a shard that has it has them all.
    {"schema_version", "version UInt32, cluster String", "ReplacingMergeTree ORDER BY version", "version"},
};

uint8_t read_word(struct cursor *row, const struct vocabulary *vocabulary)
{
    struct bytes word = read_counted(row);
    for (size_t i = 0; i < vocabulary->count; i++)
        if (word.size == strlen(vocabulary->words[i]) && bytes_start_with(word, vocabulary->words[i]))
            return (uint8_t)i;
    cursor_fail(row);
    return 0;
}

struct found_schema {
    uint32_t version; // 0 if there are no tables, or their creation was cut short
    const char *cluster;
    bool is_partial; // a shard lacks them
};

static bool read_version(struct server *server, struct found_schema *found, struct error *error)
{
    struct cursor rows;
    *found = (struct found_schema){0};
    if (!server_select(server, &rows, error, "SELECT toUInt32(max(version)) FROM schema_version")) {
        found->is_partial = strstr(error->message, "There is no table");
        return server->exception == UNKNOWN_TABLE || server->exception == UNKNOWN_DATABASE || found->is_partial;
    }
    if ((found->version = read_u32(&rows)) > SCHEMA_VERSION)
        return fail(
            error,
            "%s: the database %s has schema version %u, which is newer than this perflame's %u. Upgrade perflame",
            server->address.origin, server->address.database, found->version, SCHEMA_VERSION);
    if (!server_select(server, &rows, error, "SELECT max(cluster) FROM schema_version"))
        return false;
    const char *name = read_text(&rows, &server->arena);
    found->cluster = *name ? name : NULL;
    return server_check_rows(server, &rows, error);
}

bool schema_open(struct server *server, const char **cluster, struct error *error)
{
    struct found_schema found;
    if (!server_handshake(server, error) || !read_version(server, &found, error))
        return false;
    *cluster = found.cluster;
    const char *origin = server->address.origin, *database = server->address.database;
    if (found.is_partial)
        return fail(error,
                    "%s: a shard lacks the tables of the database %s. `perflame push --cluster NAME` creates them",
                    origin, database);
    return found.version || fail(error,
                                 "%s: nothing has been pushed to the database %s. `perflame push` creates it; to name "
                                 "another, end the URL in /DATABASE",
                                 origin, database);
}

static bool create_tables(struct cluster *cluster, struct error *error)
{
    struct arena *arena = &cluster->server->arena;
    const char *database = cluster->server->address.database;
    bool created =
        cluster_execute(cluster, arena_format(arena, "CREATE DATABASE IF NOT EXISTS `%s`", database), "", error);
    for (size_t i = 0; created && i < COUNT_OF(tables); i++) {
        const char *head = arena_format(arena, "CREATE TABLE IF NOT EXISTS `%s`.%s", database, tables[i].name);
        created = cluster_execute(cluster, cluster->name ? arena_format(arena, "%s_local", head) : head,
                                  arena_format(arena, "(%s) ENGINE = %s", tables[i].columns, tables[i].engine), error);
        if (created && cluster->name)
            created = cluster_execute(cluster, head,
                                      arena_format(arena, "(%s) ENGINE = Distributed('%s', '%s', '%s_local', %s)",
                                                   tables[i].columns, cluster->name, database, tables[i].name,
                                                   tables[i].shard_key),
                                      error);
    }
    return created;
}

// Tables that are there already decide whether there is a cluster, even if not all of them are.
static bool check_kind_of_tables(struct server *server, const char *cluster, struct error *error)
{
    struct cursor rows;
    const char *origin = server->address.origin, *database = server->address.database;
    const char *sql = arena_format(&server->arena,
                                   "SELECT countIf(name = 'frames_local'), countIf(name = 'frames') FROM system.tables "
                                   "WHERE database = '%s'",
                                   database);
    if (!server_execute(server, origin, sql, &rows, error))
        return false;
    bool is_sharded = read_u64(&rows), exists = read_u64(&rows);
    if (is_sharded && !cluster)
        return fail(error,
                    "%s: the database %s is sharded, and a shard lacks its tables. Give --cluster NAME to create them",
                    origin, database);
    return is_sharded || !exists || !cluster ||
           fail(error, "%s: the database %s is on that server alone. Leave out --cluster, or name a new database",
                origin, database);
}

static bool create(struct server *server, const char *name, struct error *error)
{
    struct cluster cluster = {.server = server, .name = name};
    bool created = check_kind_of_tables(server, name, error) && (!name || cluster_check(&cluster, error)) &&
                   create_tables(&cluster, error);
    cluster_free(&cluster);
    // This asks each shard.
    struct cursor rows;
    if (created && !(created = server_select(server, &rows, error, "SELECT count() FROM schema_version")) &&
        *cluster.unreached.message)
        return fail(error,
                    "%s: cannot create the tables on all shards: %s. Without ClickHouse Keeper, run the same push "
                    "once against each shard",
                    server->address.origin, cluster.unreached.message);
    AUTO_FREE byte_buffer row = {0};
    put_number(&row, SCHEMA_VERSION, 4);
    put_text(&row, name ? name : "");
    created =
        created && server_insert(server, "schema_version (version, cluster) FORMAT RowBinary", bytes_of(&row), error);
    return created;
}

bool schema_prepare(struct server *server, const char *cluster, struct error *error)
{
    struct found_schema found;
    if (!server_handshake(server, error) || !read_version(server, &found, error))
        return false;
    if (!found.version)
        return create(server, cluster, error);
    if (cluster && !found.cluster)
        return check_kind_of_tables(server, cluster, error);
    return !cluster || equal_strings(cluster, found.cluster) ||
           fail(error, "%s: the database %s is on the cluster '%s'. Leave out --cluster, or name a new database",
                server->address.origin, server->address.database, found.cluster);
}

void put_name_frame(byte_buffer *row, const char *name)
{
    put_text(row, name);
    put_text(row, "");
    put_number(row, 0, 4);
    put_text(row, frame_kinds.words[FRAME_MARKER]);
    put_zeros(row, 5); // two flags, and a module without name, path or build id
    put_text(row, module_states.words[MODULE_FOUND]);
    put_zeros(row, 3);
}

uint64_t id_of_name(const char *name)
{
    AUTO_FREE byte_buffer row = {0};
    put_name_frame(&row, name);
    return XXH3_64bits(row.items, row.count);
}

static struct tm calendar_of(time_t seconds)
{
    struct tm parts;
    gmtime_r(&seconds, &parts);
    return parts;
}

uint16_t first_day_of_month(uint16_t day)
{
    return (uint16_t)(day - (calendar_of((time_t)day * SECONDS_PER_DAY).tm_mday - 1));
}

struct short_text time_as_text(uint32_t seconds)
{
    struct short_text text;
    struct tm parts = calendar_of(seconds);
    strftime(text.text, sizeof text.text, "%Y-%m-%dT%H:%M:%SZ", &parts);
    return text;
}

struct short_text day_as_text(uint16_t day)
{
    struct short_text text = time_as_text((uint32_t)day * SECONDS_PER_DAY);
    text.text[strlen("YYYY-MM-DD")] = 0;
    return text;
}
