#include "formats/text/warnings.h"

#include "base/lines.h"

// Each begins a line of its own, or with `interrupts` may break into one.
static const struct {
    const char *start, *end;
    bool interrupts;
} warnings[] = {
    {"Warning:", "Warning:", true},
    {"Failed to open ", "continuing without symbols", true},
    {"no symbols found in ", "debug package?", true},
    {"[ perf record: ", " ]", true},
    {"addr2line ", "could not read first record", true},
    {"Processed ", "!", false},
    {"Check IO/CPU overload", "!", false},
    {"", " out of order events recorded.", false},
    {"", " unprocessable samples recorded.", false},
    {"", " samples with id not present in the header", false},
    {"", "not found, continuing without symbols", false},
    {"Kernel address maps ", "restricted.", false},
    {"Check /proc/sys/kernel/", ".", false},
    {"As no suitable kallsyms ", "kernel samples", false},
    {"can't be resolved", ".", false},
    {"Samples in kernel ", ".", false},
};

const uint8_t *find_perf_warning(struct cursor line)
{
    uint8_t last = cursor_left(&line) ? line.end[-1] : 0;
    if (!last || !strchr(":s?]d!.r", last))
        return NULL;
    for (size_t i = 0; i < COUNT_OF(warnings); i++) {
        if (!line_ends_with(line, warnings[i].end))
            continue;
        const uint8_t *start = memmem(line.next, cursor_left(&line), warnings[i].start, strlen(warnings[i].start));
        if (start == line.next || (start && warnings[i].interrupts))
            return start;
    }
    return NULL;
}
