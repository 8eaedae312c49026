// The one home of options: all that a command line can say. The tables of options fill it, and commands read it.
#pragma once

#include "analysis/changes.h"
#include "fleet/push.h"
#include "fleet/retention.h"
#include "record/options.h"
#include "render/terminal/pane.h"
#include "render/text/report.h"

// The values are in the order of the choices of `help --as`.
enum help_form { HELP_TEXT, HELP_MANUAL, HELP_BASH, HELP_ZSH, HELP_NAMES };

struct percentage_option {
    bool is_given;
    double value;
};

struct settings {
    char **arguments; // the command line, from the command's name on
    string_vector operands;
    const char *output, *title;
    bool quiet;

    // Several commands share each of these.
    struct load_options load;
    struct filter filter;
    struct label_options labels;
    struct fleet_query query;
    struct store_options store;
    struct record_options record;
    struct report_options report;
    bool has_limit; // --limit has set report.limit
    struct {
        bool embeds_source, uses_firefox;
        string_vector source_folders;
    } viewer;

    // Each of these belongs to one command.
    struct {
        const char *name;
        bool opens_browser;
        uint64_t repeats;
    } run; // the name also for compare
    struct {
        uint64_t interval_milliseconds, runs;
    } stat;
    struct {
        enum pane_kind shape;        // PANE_FUNCTIONS for a flat table
        const char *function;        // whose callers or callees are shown
        bool browses, has_breakdown; // --tui and --by were given
        struct percentage_option least_share;
    } tree; // report
    struct {
        const char *pattern, *folded_pattern;
        bool has_only_source, shows_cold_code;
    } annotate;
    struct {
        string_vector labels[SIDE_COUNT];
        size_t before_count; // how many operands precede --vs; 0 without it
        bool absolute, shares;
        struct percentage_option threshold; // also for compare
        index_vector *repeat_sizes;         // not an option: see struct fetch_detail
    } diff;
    struct {
        uint64_t max_time; // in nanoseconds; 0 for the default
        string_vector preparations;
    } compare;
    const struct format *format; // convert
    struct expiry expiry;        // expire
    enum help_form help_form;
};
