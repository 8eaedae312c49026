// Runs a statement on all the servers that hold the tables, with or without ClickHouse Keeper.
#pragma once

#include "fleet/server.h"

struct cluster {
    struct server *server;
    const char *name;     // NULL for a single server
    string_vector shards; // their origins, once it is known that there is no Keeper to pass statements on
    bool lacks_keeper;
    struct error unreached; // why a shard is not among them, or ""
};

// Fails if the server has no such cluster, or one that cannot hold our tables.
bool cluster_check(struct cluster *cluster, struct error *error);

// Runs the statement made of `head` and `tail`, between which ON CLUSTER belongs. It must be idempotent. Shards that
// cannot be reached are skipped and noted in `unreached`, so the caller must check the effect.
bool cluster_execute(struct cluster *cluster, const char *head, const char *tail, struct error *error);

void cluster_free(struct cluster *cluster);
