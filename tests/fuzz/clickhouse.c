// The bytes are a command's number, a parcel, and a server's answers with their statuses. seeds_clickhouse.py writes
// them.
#include "harness.h"

#include "fleet/address.h"
#include "fleet/fetch.h"
#include "fleet/http.h"
#include "fleet/inventory.h"
#include "fleet/retention.h"
#include "fleet/rows.h"
#include "fleet/schema.h"
#include "fleet/upload.h"

enum command { FOLD, FOLD_BY_THREAD, FOLD_BY_LABEL, LABELS, PUSH, PUSH_TO_CLUSTER, EXPIRE, COMMAND_COUNT };

static struct cursor answers;

// The linker puts these in place of fleet/http.c's, so that no request goes anywhere.
__typeof__(http_open) open_nothing __asm__("__wrap_http_open");
__typeof__(http_post) give_answer __asm__("__wrap_http_post");
__typeof__(http_close) close_nothing __asm__("__wrap_http_close");

struct http *open_nothing(const struct access_options *access, struct error *error)
{
    (void)access, (void)error;
    return (struct http *)&answers;
}

enum http_outcome give_answer(struct http *http, struct http_request request, long *status, byte_buffer *answer,
                              struct error *error)
{
    (void)http, (void)request;
    *status = read_u16(&answers);
    struct bytes body = read_counted(&answers);
    answer->count = 0;
    put_bytes(answer, body.data, body.size);
    error_set(error, "it has no more to say");
    return answers.failed ? HTTP_UNAVAILABLE : HTTP_ANSWERED;
}

void close_nothing(struct http *http)
{
    (void)http;
}

static void fold(const struct trial *trial, const struct fleet_query *query, bool by_thread)
{
    struct load_options options = {.inlined = true, .lines = true, .jobs = 1};
    struct fetch_detail detail = {.names = true, .processes = by_thread, .threads = by_thread};
    struct profile profile;
    profile_init(&profile);
    if (fetch_profile(&profile, query, &options, detail, &(struct error){0}))
        write_profile(trial, &profile);
    profile_free(&profile);
}

static void push(struct bytes bytes, const struct fleet_query *query, const char *cluster)
{
    struct server server = {0};
    struct upload_batch batch;
    struct error error;
    if (upload_batch_read(&batch, bytes) && server_open(&server, query->url, &query->access, &error) &&
        schema_prepare(&server, cluster, &error))
        upload_batch_send(&server, &batch, &(enum upload_outcome){0}, &error);
    vector_free(&batch.events);
    server_close(&server);
}

void try_url(const struct trial *trial)
{
    struct arena arena = {0};
    struct address address;
    const char *url = arena_copy(&arena, trial->data.data, trial->data.size);
    address_parse(&address, url, &(struct access_options){0}, &arena, &(struct error){0});
    arena_free(&arena);
}

void try_answers(const struct trial *trial)
{
    answers = rows_of(trial->data);
    enum command command = read_u8(&answers) % COMMAND_COUNT;
    struct bytes batch = read_counted(&answers);
    struct fleet_query query = {.url = "http://localhost", .group = command == FOLD_BY_LABEL ? "host" : NULL};
    struct error error;
    if (command == LABELS) {
        struct inventory inventory = {0};
        inventory_fetch(&inventory, &query, &error);
        inventory_free(&inventory);
    } else if (command == EXPIRE) {
        expire_profiles(query.url, &query.access, &(struct expiry){.first_kept_day = 40000}, &error);
    } else if (command == PUSH || command == PUSH_TO_CLUSTER) {
        push(batch, &query, command == PUSH ? NULL : "fleet");
    } else {
        fold(trial, &query, command == FOLD_BY_THREAD);
    }
}
