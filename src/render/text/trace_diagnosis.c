#include "render/text/trace_diagnosis.h"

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
    AUTO_FREE text_buffer text = {0};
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
}

void write_trace_diagnosis_json(struct json *json, const struct profile *profile)
{
    const struct hardware_trace *trace = &profile->trace;
    if (!trace->size)
        return;
    json_open(json_key(json_new_line(json, 2), "trace"), '{');
    json_number(json_key(json, "bytes"), trace->size);
    json_number(json_key(json, "instructions"), trace->instructions);
    json_number(json_key(json, "resolution_ns"), trace->resolution);
    json_number(json_key(json, "traced_ns"), trace->traced_time);
    json_number(json_key(json, "gap_ns"), trace->gap_time);
    json_number(json_key(json, "untraced_ns"), trace->untraced_time);
    json_open(json_key(json_new_line(json, 4), "gaps"), '{');
    for (size_t i = 0; i < GAP_CAUSE_COUNT; i++)
        json_number(json_key(json, causes[i].name), trace->gaps[i]);
    json_close(json, '}');
    json_open(json_key(json_new_line(json, 4), "packets"), '{');
    for_each (packet, &trace->packets)
        json_number(json_key(json, packet->name), packet->count);
    json_close(json, '}');
    json_open(json_key(json_new_line(json, 4), "needed_files"), '[');
    for_each (path, &trace->needed_files)
        json_string(json, profile_text(profile, *path));
    json_close(json, ']');
    json_close(json, '}');
}
