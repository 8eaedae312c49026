#include "fleet/upload.h"

#include "fleet/schema.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/random.h>

// A table whose rows start with their key, which ends in an id.
struct keyed_table {
    const char *name, *columns, *key, *key_types;
    size_t key_size;
};

static const struct keyed_table frames = {"frames", FRAME_COLUMNS, "id", "id UInt64", 8};
static const struct keyed_table stacks = {"stacks", STACK_COLUMNS, "family, id", "family UInt32, id UInt64", 12};

static bool add_missing_rows(struct server *server, const struct keyed_table *table, uint16_t month, struct bytes rows,
                             struct error *error)
{
    AUTO_FREE byte_buffer body = {0};
    for (struct cursor rest = rows_of(rows); cursor_left(&rest);) {
        struct bytes key = bytes_slice(read_counted(&rest), 0, table->key_size);
        put_bytes(&body, key.data, key.size);
    }
    AUTO_FREE char *sql = format_string("SELECT id FROM %s WHERE month = toDate('%s') AND (%s) IN wanted", table->name,
                                        day_as_text(month).text, table->key);
    struct cursor answer;
    bool done = server_look_up(server, sql, table->key_types, bytes_of(&body), &answer, error);
    AUTO_FREE_TABLE TABLE(uint64_t) known = {0};
    while (done && cursor_left(&answer))
        table_intern(&known, &(uint64_t){read_u64(&answer)});
    body.count = 0;
    for (struct cursor rest = rows_of(rows); done && cursor_left(&rest);) {
        struct bytes row = read_counted(&rest);
        struct cursor id = rows_of(bytes_slice(row, table->key_size - sizeof(uint64_t), sizeof(uint64_t)));
        if (table_find(&known, &(uint64_t){read_u64(&id)}) != NONE)
            continue;
        put_number(&body, month, 2);
        put_bytes(&body, row.data, row.size);
    }
    AUTO_FREE char *target = format_string("%s (month, %s) FORMAT RowBinary", table->name, table->columns);
    done = done && server_insert(server, target, bytes_of(&body), error);
    return done;
}

static bool count_samples(struct server *server, uint64_t series, uint64_t upload, uint64_t *count, struct error *error)
{
    struct cursor rows;
    if (!server_select(server, &rows, error,
                       "SELECT sum(sample_count) FROM samples WHERE series = %" PRIu64 " AND upload = %" PRIu64, series,
                       upload))
        return false;
    *count = read_u64(&rows);
    return true;
}

// Finds out what storing the event would do, and under which revision.
static bool examine(struct server *server, const struct upload_batch *batch, const struct upload_batch_event *event,
                    enum upload_outcome *outcome, uint32_t *revision, struct error *error)
{
    struct cursor rows;
    if (!server_select(server, &rows, error,
                       "SELECT revision, upload, digest FROM profiles WHERE series = %" PRIu64 " AND id = %" PRIu64
                       " ORDER BY revision DESC, upload DESC LIMIT 1",
                       batch->series, event->id))
        return false;
    *outcome = cursor_left(&rows) ? UPLOAD_REPLACES : UPLOAD_NEW;
    *revision = read_u32(&rows) + 1;
    uint64_t upload = read_u64(&rows), count;
    if (*outcome == UPLOAD_NEW || read_u64(&rows) != event->digest)
        return true;
    // A server that lost its power may have kept the row and not the samples.
    if (!count_samples(server, batch->series, upload, &count, error))
        return false;
    *outcome = count == event->sample_count ? UPLOAD_KNOWN : UPLOAD_REPLACES;
    return true;
}

static void put_constant_column(byte_buffer *block, const char *name, const char *type, uint64_t value, size_t size,
                                uint64_t count)
{
    put_text(block, name);
    put_text(block, type);
    for (uint64_t i = 0; i < count; i++)
        put_number(block, value, size);
}

static bool add_samples(struct server *server, const struct upload_batch *batch, const struct upload_batch_event *event,
                        uint64_t upload, struct error *error)
{
    AUTO_FREE byte_buffer block = {0};
    bool done = true;
    for (struct cursor rest = rows_of(event->blocks); done && cursor_left(&rest);) {
        uint64_t count = read_uleb(&rest);
        struct bytes columns = read_counted(&rest);
        count = MIN(count, columns.size);
        block.count = 0;
        put_leb128(&block, 3 + SAMPLE_COLUMN_COUNT);
        put_leb128(&block, count);
        put_constant_column(&block, "day", "Date", batch->day, 2, count);
        put_constant_column(&block, "series", "UInt64", batch->series, 8, count);
        put_constant_column(&block, "upload", "UInt64", upload, 8, count);
        put_bytes(&block, columns.data, columns.size);
        done = server_insert(server, "samples FORMAT Native", bytes_of(&block), error);
    }
    // A proxy may have repeated an insert, or the server's settings may have deferred it.
    uint64_t count;
    if (!done || !count_samples(server, batch->series, upload, &count, error))
        return false;
    return count == event->sample_count ||
           fail(error,
                "%s: it was sent %s samples and holds %s of them, so they do not count. Try again, and keep "
                "wait_for_async_insert on",
                server->address.origin, with_commas(event->sample_count).text, with_commas(count).text);
}

bool upload_batch_send(struct server *server, const struct upload_batch *batch, enum upload_outcome *outcome,
                       struct error *error)
{
    uint16_t month = first_day_of_month(batch->day);
    bool done = add_missing_rows(server, &frames, month, batch->frame_rows, error) &&
                add_missing_rows(server, &stacks, month, batch->stack_rows, error);
    AUTO_FREE byte_buffer rows = {0};
    *outcome = UPLOAD_KNOWN;
    for_each (event, &batch->events) {
        enum upload_outcome own;
        uint32_t revision;
        uint64_t upload;
        done = done && examine(server, batch, event, &own, &revision, error);
        if (!done || own == UPLOAD_KNOWN)
            continue;
        *outcome = MAX(*outcome, own);
        done =
            (getrandom(&upload, sizeof upload, 0) == sizeof upload || fail(error, "getrandom: %s", strerror(errno))) &&
            add_samples(server, batch, event, upload, error);
        put_number(&rows, batch->day, 2);
        put_number(&rows, batch->series, 8);
        put_number(&rows, event->id, 8);
        put_number(&rows, revision, 4);
        put_number(&rows, upload, 8);
        put_number(&rows, event->digest, 8);
        put_bytes(&rows, event->row.data, event->row.size);
    }
    done = done &&
           server_insert(server,
                         "profiles (day, series, id, revision, upload, digest, " PROFILE_COLUMNS ") FORMAT RowBinary",
                         bytes_of(&rows), error);
    return done;
}
