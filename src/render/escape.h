// Writing names so that they stay text.
#pragma once

#include "base/text.h"

#include <stdio.h>

// For element content and attribute values. The string must be printable: see text_add_printable().
void add_xml(text_buffer *text, const char *string);
void write_xml(FILE *stream, const char *string);

// With its quotes. Bytes that are not UTF-8 become U+FFFD, and < > & are escaped, so it can stand inside XML or HTML.
void write_json_string(FILE *stream, const char *string);
