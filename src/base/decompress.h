// gzip, zlib, zstd and xz.
#pragma once

#include "base/cursor.h"

enum compression { COMPRESSION_NONE, COMPRESSION_ZLIB, COMPRESSION_GZIP, COMPRESSION_ZSTD, COMPRESSION_XZ };

// Told from the magic number, which zlib data lacks.
enum compression compression_of(struct bytes data);

// For zlib or zstd data whose size is known. Fails unless that size is exact.
bool decompress_exactly(enum compression compression, struct bytes data, void *output, size_t size);

enum stream_end { STREAM_COMPLETE, STREAM_DAMAGED, STREAM_STOPPED };

// For gzip, zstd or xz data. Hands the output to `consume` in pieces until that returns false.
enum stream_end decompress_stream(struct bytes data, bool (*consume)(void *context, struct bytes piece), void *context);
