// The recorded command, as it may appear in pictures and exports. Those get shared, and arguments can be secrets, so
// only the program's name and the arguments that name files are kept.
#pragma once

#include "base/text.h"
#include "profile/profile.h"

// Appends the shareable form of a command line, which may start with `perf record` or `perflame record|run` and their
// options. If that ran no command, the result is the recorder with the options that chose its target. Relative names
// of files are looked up in the working directory, and in `folder` unless that is NULL.
void command_add_shareable(text_buffer *text, const string_vector *words, const char *folder);

// Like command_add_shareable(), for words that have been joined with spaces.
void command_add_shareable_line(text_buffer *text, const char *line, const char *folder);

// Appends the arguments that name files, each once and without the program. They are looked up only from `folder`.
void command_add_files(text_buffer *text, const string_vector *words, const char *folder);

// Returns whether a recorder's command line follows a command from its start to its end, and nothing else.
bool command_is_whole_run(const string_vector *words);

// Sets the profile's command from one of its strings, which may be a title or a whole command line. It counts as a
// command line if it has options or assignments.
void command_set_from_title(struct profile *profile, uint32_t title);
