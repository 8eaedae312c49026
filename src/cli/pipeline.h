// The steps that the commands which read a profile share. It runs formats/driver.h from the settings, adds ClickHouse
// as an input, and prints the progress, notes and errors.
#pragma once

#include "base/output_file.h"
#include "cli/read_options.h"
#include "formats/driver.h"
#include "render/terminal/browser.h"

// What a command's callbacks receive.
struct loaded {
    const struct profile *profile;
    struct quality quality;
    const struct settings *settings;
    void *context; // the pipeline's
};

// What a command does with the profile. Each member may be zero; those that are set take effect in this order.
struct pipeline {
    const char *default_output;  // for when -o is not given
    struct driver_output output; // writes the output in a format; the pipeline fills in the names and the progress
    void (*print)(FILE *stream, const struct loaded *loaded); // writes the output as the command's own text
    bool (*finish)(const struct loaded *loaded, struct error *error);
    void *context;
    bool names_output;  // a notice says what was written
    bool tells_quality; // the output covers the profile's quality, so no warning is needed
};

// Loads the profile, runs the pipeline and prints any error. Returns the exit status.
int run_pipeline(struct settings *settings, struct pipeline pipeline);

// The rest are the pipeline's steps, for commands that arrange them differently.

// Fails if writing `settings->output` would destroy a recording or an input.
bool check_output(const struct settings *settings, struct error *error);

// Fails if a path to look for symbols in cannot be opened. A mistyped one would otherwise just cost names.
bool check_search_paths(const struct search_options *search, struct error *error);

// Reads the operands or the query into an initialised profile, filters it, and prints its notes.
bool load_profile(struct profile *profile, struct settings *settings, struct error *error);

// Writes the profile with the options from the settings. The settings must have been prepared for the format.
bool write_profile(const struct loaded *loaded, struct driver_output output, struct error *error);

// Opens `settings->output`, or else standard output, for a command's own text. It erases the progress line.
bool open_text_output(struct output_file *output, const struct settings *settings, struct error *error);

// Warns of poor stacks and names. It prints nothing for a good profile.
void warn_of_quality(const struct profile *profile, const struct quality *quality);

// Warns of each pattern of --exclude and --hide that matches none of the names, since a misspelling would not show.
void warn_of_unmatched_patterns(const struct filter *filter, const string_vector *names);

// Makes the settings load what the terminal browser shows, and returns its options, which borrow the settings.
struct browser_options prepare_browser(struct settings *settings);

// Returns whether the path ends in .html or .htm, in any case.
bool is_html_name(const char *path);

// Fails if the name for a picture ends as that of another format does, such as x.png.
bool check_picture_name(const char *path, struct error *error);

// Opens a file or a URL in the web browser, and warns if that fails.
void open_in_browser(const char *place);
