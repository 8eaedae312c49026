// Talking to one ClickHouse server. The SQL must be valid from version 18.16 to the newest.
#pragma once

#include "base/text.h"
#include "fleet/address.h"
#include "fleet/rows.h"

// Some of ClickHouse's error codes.
enum { UNKNOWN_TABLE = 60, UNKNOWN_DATABASE = 81, NO_ELEMENTS_IN_CONFIG = 139, NO_ZOOKEEPER = 225 };

// A zeroed one may be closed.
struct server {
    struct address address;
    struct arena address_arena;
    struct http *http;
    struct arena arena; // for what is needed only until the next greeting
    byte_buffer answer;
    bool skips_shards; // its settings would leave out those that are down
    // Of the last request that failed:
    unsigned exception; // ClickHouse's code, or 0
    bool is_away;       // it may work later
};

// Checks the URL and reads the password, but sends nothing yet. The options must last.
bool server_open(struct server *server, const char *url, const struct access_options *access, struct error *error);

// The first request. Fails unless it is ClickHouse, and lets us in.
bool server_greet(struct server *server, struct error *error);

// Runs a SELECT in the database. Its rows last until the next request.
bool server_select(struct server *server, struct cursor *rows, struct error *error, const char *format, ...)
    PRINTF_LIKE(4, 5);

// The same, with a table `wanted` that has these columns and keys.
bool server_look_up(struct server *server, const char *sql, const char *columns, struct bytes keys, struct cursor *rows,
                    struct error *error);

// Fails if the rows were read past their end.
bool server_check_rows(struct server *server, const struct cursor *rows, struct error *error);

// `target` is "TABLE (COLUMNS) FORMAT NAME". When this returns, each shard has its rows.
bool server_insert(struct server *server, const char *target, struct bytes rows, struct error *error);

// Runs a statement outside the database, which need not exist, on the server at `origin`.
bool server_execute(struct server *server, const char *origin, const char *sql, struct cursor *rows,
                    struct error *error);

// The origin of a shard, of which a cluster's definition gives only the native port.
bool server_find_shard(struct server *server, const char *host, unsigned native_port, const char **origin,
                       struct error *error);

void server_close(struct server *server);

// An SQL string, in which all but letters and digits is escaped.
const char *literal(struct arena *arena, const char *text);
