// All that a command line can say.
#pragma once

#include "export/report.h"
#include "fleet/query.h"
#include "import/options.h"
#include "profile/filter.h"
#include "record/options.h"

struct settings {
    char **arguments; // from the command's name on
    string_vector operands;
    const char *output;
    struct load_options load;
    struct fleet_query query;
    struct filter filter;
    struct label_options labels;
    const char *title;
    struct report_options report;
    bool has_limit;
    struct record_options record;
    const char *run_name;
    bool opens_browser;
    uint64_t interval, runs;
};
