#include "render/text/trace_diagnosis.h"

#include "render/escape.h"

#include <inttypes.h>

static const struct {
    const char *name, *meaning;
} causes[GAP_CAUSE_COUNT] = {
    [GAP_OVERFLOW] = {"overflow", "times the processor dropped packets"},
    [GAP_LOST_DATA] = {"lost", "times the buffer was full"},
    [GAP_DAMAGE] = {"damaged", "places where the bytes are no packet"},
    [GAP_MISMATCH] = {"mismatch", "places where the packets do not fit the code"},
    [GAP_NO_CODE] = {"no_code", "times it ran into code whose bytes are missing"},
};

static void write_row(FILE *stream, const char *label, const char *value, const char *meaning)
{
    fprintf(stream, "  %-12s %17s  %s\n", label, value, meaning);
}

void write_trace_diagnosis(FILE *stream, const struct profile *profile)
{
    const struct hardware_trace *trace = &profile->trace;
    if (!trace->size)
        return;
    fputs("Intel PT\n", stream);
    write_row(stream, "bytes", with_commas(trace->size).text, "of trace");
    write_row(stream, "instructions", with_commas(trace->instructions).text, "were followed");
    text_buffer text = {0};
    if (trace->clock) {
        text_format(&text, "between %s packets, on average", trace->clock);
        write_row(stream, "resolution", as_duration(trace->resolution).text, text.items);
        write_row(stream, "traced", as_duration(trace->traced_time).text, "were followed");
        write_row(stream, "gaps", as_duration(trace->gap_time).text, "could not be followed");
        write_row(stream, "untraced", as_duration(trace->untraced_time).text, "passed with tracing off");
    }
    for (size_t i = 0; i < GAP_CAUSE_COUNT; i++)
        if (trace->gaps[i])
            write_row(stream, causes[i].name, with_commas(trace->gaps[i]).text, causes[i].meaning);
    text_cut(&text, 0);
    for_each (packet, &trace->packets)
        text_format(&text, "%s%s %s", text.count ? ", " : "  packets: ", with_commas(packet->count).text, packet->name);
    for_each (path, &trace->needed_files) {
        text_add(&text, "\n  needs ");
        text_add_printable(&text, profile_text(profile, *path));
    }
    fprintf(stream, "%s\n", text_string(&text));
    vector_free(&text);
}

void write_trace_diagnosis_json(FILE *stream, const struct profile *profile)
{
    const struct hardware_trace *trace = &profile->trace;
    if (!trace->size)
        return;
    fprintf(stream,
            ",\n  \"trace\": {\"bytes\": %" PRIu64 ", \"instructions\": %" PRIu64 ", \"resolution_ns\": %" PRIu64
            ", \"traced_ns\": %" PRIu64 ", \"gap_ns\": %" PRIu64 ", \"untraced_ns\": %" PRIu64 ",\n    \"gaps\": {",
            trace->size, trace->instructions, trace->resolution, trace->traced_time, trace->gap_time,
            trace->untraced_time);
    for (size_t i = 0; i < GAP_CAUSE_COUNT; i++)
        fprintf(stream, "%s\"%s\": %" PRIu64, i ? ", " : "", causes[i].name, trace->gaps[i]);
    fputs("},\n    \"packets\": {", stream);
    for_each (packet, &trace->packets)
        fprintf(stream, "%s\"%s\": %" PRIu64, packet > trace->packets.items ? ", " : "", packet->name, packet->count);
    fputs("},\n    \"needed_files\": [", stream);
    for_each (path, &trace->needed_files) {
        fputs(path > trace->needed_files.items ? ", " : "", stream);
        write_json_string(stream, profile_text(profile, *path));
    }
    fputs("]}", stream);
}
