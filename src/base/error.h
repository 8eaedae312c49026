// Errors are values: a code that a program can test, and a message that names the file, the cause and any remedy.
// A function that can fail takes a `struct error *` as its last parameter, and fills it only when it fails.
#pragma once

#include "base/memory.h"

// These numbers are public, as enum perflame_error_code in perflame.h.
enum error_code {
    ERROR_OTHER,
    ERROR_NOT_FOUND,
    ERROR_PERMISSION,
    ERROR_NOT_A_PROFILE,
    ERROR_DAMAGED,
    ERROR_INVALID_OPTION,
    ERROR_NO_SAMPLES,
    ERROR_CANNOT_WRITE,
    ERROR_CANCELLED,
};

struct error {
    char message[2048];
    enum error_code code;
};

// Formats the message and sets the code. No argument may point into `error` itself.
void error_set_as(struct error *error, enum error_code code, const char *format, ...) PRINTF_LIKE(3, 4);
#define error_set(error, ...) error_set_as(error, ERROR_OTHER, __VA_ARGS__)

// These set the error and are false, for `return fail(error, ...)`.
#define fail(...) (error_set(__VA_ARGS__), false)
#define fail_as(...) (error_set_as(__VA_ARGS__), false)

// Returns the code for an errno that came from opening an input.
enum error_code error_code_of_errno(int number);

// A program that embeds libperflame has no use for advice about perflame's commands and flags. So an error or a note
// marks such words, in its format string or in an argument:
//     fail(error, "%s: it exists" CLI_ONLY(". Give -o another name"), path);
//     fail(error, "choose one event with " OPTION("event"));
// The marks are Unicode noncharacters, which are reserved for such internal use. They do not nest.
#define MARK_CLI "\xef\xb7\x90"
#define MARK_LIBRARY "\xef\xb7\x91"
#define MARK_END "\xef\xb7\x92"
#define CLI_OR(cli_text, library_text) MARK_CLI cli_text MARK_LIBRARY library_text MARK_END
#define CLI_ONLY(text) CLI_OR(text, "")
// An option that both have, such as --event.
#define OPTION(name) CLI_OR("--" name, "`" name "`")

enum audience { AUDIENCE_CLI, AUDIENCE_LIBRARY };

// Removes the marks, and the words that are meant for the other audience, in place. Returns `message`.
char *message_resolve(char *message, enum audience audience);
