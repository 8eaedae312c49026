// All that a command line can say.
#pragma once

#include "export/report.h"
#include "import/options.h"
#include "profile/filter.h"

struct settings {
    string_vector operands;
    const char *output;
    struct load_options load;
    struct filter filter;
    struct label_options labels;
    const char *title;
    struct report_options report;
    bool has_limit;
};
