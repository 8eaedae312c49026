#include "formats/perf/fingerprint.h"

#include "formats/perf/records.h"
#include "formats/perf/sample.h"

#include <errno.h>
#include <unistd.h>

enum { FIRST_PREFIX_SIZE = 256 << 10, PREFIX_GROWTH = 8 };

struct fingerprint_scan {
    struct perf_header header;
    uint64_t wanted;
    bool has_sample, matches;
};

static void visit_record(void *context, const struct record *record, struct bytes payload)
{
    (void)payload;
    struct fingerprint_scan *scan = context;
    struct perf_sample sample;
    struct cursor body = record->body;
    if (scan->has_sample)
        return;
    if (record->type == RECORD_HEADER_ATTR) {
        perf_header_absorb(&scan->header, record);
    } else if (record->type == RECORD_AUXTRACE) {
        cursor_skip(&body, 16); // size, offset
        scan->matches |= read_u64(&body) == scan->wanted;
    } else if (record->type == PERF_RECORD_SAMPLE && perf_sample_read(&scan->header, record, SAMPLE_HEAD, &sample)) {
        scan->has_sample = true;
        scan->matches = sample.time == scan->wanted;
    }
}

// A walk cannot be stopped, so it is given ever longer prefixes. Returns false if one has not settled the question.
static bool scan_prefix(const struct file *file, size_t size, uint64_t fingerprint, bool *matches)
{
    struct fingerprint_scan scan = {.wanted = fingerprint};
    struct error error;
    bool is_readable = perf_header_read(&scan.header, file->bytes, &error);
    struct bytes records = scan.header.records;
    if (is_readable) {
        CLEANUP(record_source_free) struct record_source source = {.swap = scan.header.swap};
        record_source_add(&source, file, (struct bytes){records.data, MIN(records.size, size)});
        record_source_walk(&source, visit_record, &scan, 1, &(struct progress){0});
    }
    perf_header_free(&scan.header);
    *matches = scan.matches;
    return !is_readable || scan.has_sample || scan.matches || size >= records.size;
}

bool fingerprint_matches_file(const char *path, uint64_t fingerprint)
{
    AUTO_CLOSE int descriptor = open_regular_file(NULL, path);
    if (descriptor < 0 && errno == EISDIR)
        descriptor = open_regular_file(path, "data");
    if (descriptor < 0)
        return false;
    uint8_t start[PIPE_HEADER_SIZE];
    CLEANUP(file_close) struct file file = {0};
    bool matches = false;
    if (pread(descriptor, start, sizeof start, 0) == sizeof start &&
        is_perf_data((struct bytes){start, sizeof start}) && file_load(&file, descriptor))
        for (size_t size = FIRST_PREFIX_SIZE; !scan_prefix(&file, size, fingerprint, &matches);)
            size *= PREFIX_GROWTH;
    return matches;
}
