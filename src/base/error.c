#include "base/error.h"

#include "base/text.h"

#include <errno.h>
#include <stdio.h>

void error_set_as(struct error *error, enum error_code code, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error->message, sizeof error->message, format, arguments);
    va_end(arguments);
    error->code = code;
}

enum error_code error_code_of_errno(int number)
{
    if (number == ENOENT || number == ENOTDIR)
        return ERROR_NOT_FOUND;
    return number == EACCES || number == EPERM ? ERROR_PERMISSION : ERROR_OTHER;
}

char *message_resolve(char *message, enum audience audience)
{
    const char *foreign_mark = audience == AUDIENCE_CLI ? MARK_LIBRARY : MARK_CLI;
    char *kept = message;
    bool is_foreign = false;
    for (const char *next = message; *next; next++) {
        if (starts_with(next, MARK_CLI) || starts_with(next, MARK_LIBRARY) || starts_with(next, MARK_END)) {
            is_foreign = starts_with(next, foreign_mark);
            next += strlen(MARK_END) - 1;
        } else if (!is_foreign) {
            *kept++ = *next;
        }
    }
    *kept = 0;
    return message;
}
