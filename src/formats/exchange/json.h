// What the readers of profiles in JSON share: telling the formats apart, parsing, and reporting damage.
#pragma once

#include "base/json_reader.h"
#include "formats/exchange/import.h"

enum json_format { JSON_OTHER, JSON_FIREFOX, JSON_CPUPROFILE, JSON_SPEEDSCOPE, JSON_TRACE_EVENTS, JSON_HEAP_PROFILE };

// Judges by the first of the outermost keys that only one format has. Other text may stand above the JSON.
enum json_format json_format_of(struct bytes content);

// Parses the input. If it is not JSON, this fails the exchange and returns an object without members.
struct json_object exchange_parse_json(struct exchange *exchange, struct arena *arena);

// Fails the exchange with a message that gives the line and column of `place`, which may be NULL.
void exchange_report_damage(struct exchange *exchange, const uint8_t *place, const char *format, ...) PRINTF_LIKE(3, 4);

// Returns a JSON number as an index, or NONE unless it is whole and below `limit`.
uint32_t json_index_of(struct cursor value, size_t limit);
