#include "formats/table.h"

#include "formats/chrome/write.h"
#include "formats/firefox/write.h"
#include "formats/pprof/write.h"
#include "formats/script/write.h"
#include "formats/speedscope/write.h"

const struct output_format output_formats[] = {
    {"firefox", write_firefox, .has_times = true, .has_lines = true},
    {"gecko", write_gecko, .has_times = true, .has_lines = true, .lacks_weights = true, .can_hold = gecko_can_hold},
    {"pprof", write_pprof, .has_lines = true, .has_addresses = true, .is_binary = true},
    {"speedscope", write_speedscope, .has_times = true, .has_lines = true},
    {"chrome", write_chrome, .has_times = true},
    {"script", write_script, .has_times = true, .has_addresses = true},
    {0},
};

const struct output_format *find_output_format(const char *name)
{
    for (const struct output_format *format = output_formats; format->name; format++)
        if (equal_strings(format->name, name))
            return format;
    return NULL;
}
