// Sends SQL to one ClickHouse server, and turns its failures into messages. The SQL must be valid from version 18.16 to
// the newest.
#pragma once

#include "base/text.h"
#include "fleet/address.h"
#include "fleet/rows.h"

// Some of ClickHouse's error codes.
enum { UNKNOWN_TABLE = 60, UNKNOWN_DATABASE = 81, NO_ELEMENTS_IN_CONFIG = 139, NO_ZOOKEEPER = 225 };

// A connection. A zeroed one may be closed.
struct server {
    struct address address;
    struct arena address_arena;
    struct http *http;
    struct arena arena; // for what is needed only until the next handshake
    byte_buffer answer;
    bool skips_shards; // its settings would leave out those that are down
    // Of the last request that failed:
    unsigned exception;  // ClickHouse's code, or 0
    bool is_unavailable; // it may work later
};

// Checks the URL and reads the password, but sends nothing yet. The options must outlive the server, which the caller
// closes even after a failure.
bool server_open(struct server *server, const char *url, const struct access_options *access, struct error *error);

// Sends the first request. Fails unless the server is ClickHouse and accepts the user.
bool server_handshake(struct server *server, struct error *error);

// Runs a SELECT in the database. Its rows last until the next request.
bool server_select(struct server *server, struct cursor *rows, struct error *error, const char *format, ...)
    PRINTF_LIKE(4, 5);

// Like server_select(), but sends a temporary table `wanted` that has these columns and keys.
bool server_look_up(struct server *server, const char *sql, const char *columns, struct bytes keys, struct cursor *rows,
                    struct error *error);

// Fails if the rows were read past their end.
bool server_check_rows(struct server *server, const struct cursor *rows, struct error *error);

// `target` is "TABLE (COLUMNS) FORMAT NAME". When this returns, each shard has its rows.
bool server_insert(struct server *server, const char *target, struct bytes rows, struct error *error);

// Runs a statement outside the database, which need not exist, on the server at `origin`.
bool server_execute(struct server *server, const char *origin, const char *sql, struct cursor *rows,
                    struct error *error);

// Finds the HTTP origin of a shard, for which a cluster's definition gives only the native port.
bool server_find_shard(struct server *server, const char *host, unsigned native_port, const char **origin,
                       struct error *error);

void server_close(struct server *server);

// Returns an SQL string literal in which everything but letters and digits is escaped.
const char *sql_literal(struct arena *arena, const char *text);
