// All that a command line can say.
#pragma once

#include "analysis/filter.h"
#include "builder/options.h"
#include "fleet/query.h"
#include "record/options.h"
#include "render/text/report.h"

// For `push` and `record --db`. Each may be 0.
struct store_options {
    string_vector labels; // each "KEY=VALUE"
    const char *cluster, *spool;
    uint32_t resolution; // in seconds
    uint64_t spool_size;
};

struct settings {
    char **arguments; // from the command's name on
    string_vector operands;
    const char *output;
    struct load_options load;
    struct fleet_query query;
    struct store_options store;
    struct filter filter;
    struct label_options labels;
    const char *title;
    struct ctf_trace *ctf;
    struct report_options report;
    bool has_limit;
    struct record_options record;
    const char *run_name;
    bool opens_browser;
    uint64_t interval, runs;
};
