// Writing the viewer, for the commands that do.
#pragma once

#include "cli/pipeline.h"

extern const struct option_group viewer_options;

bool take_title(struct settings *settings, char *value, struct error *error);

// Whether --source or --source-dir was given.
bool embeds_source(void);

// Asks the readers for all that the viewer shows.
void load_for_viewer(struct load_options *load);

profile_writer write_viewer_page;

bool is_html_name(const char *path);
