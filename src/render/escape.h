// Escapes names from a profile, so that they cannot act as markup or as terminal controls.
#pragma once

#include "base/text.h"

#include <stdio.h>

// These escape a string for element content or an attribute value. It must be printable: see text_add_printable().
void add_xml(text_buffer *text, const char *string);
void write_xml(FILE *stream, const char *string);

// Writes a printable string as code in Markdown, where it stays text even in a table's cell.
void write_markdown_code(FILE *stream, const char *string);

// Writes the printable form of `string` between two texts that are written as they are.
void write_printable(FILE *stream, const char *before, const char *string, const char *after);
