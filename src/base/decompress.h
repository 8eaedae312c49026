// gzip, zlib, zstd and xz.
#pragma once

#include "base/byte_buffer.h"

enum compression { COMPRESSION_NONE, COMPRESSION_ZLIB, COMPRESSION_GZIP, COMPRESSION_ZSTD, COMPRESSION_XZ };

// Told from the magic number, which zlib data lacks.
enum compression compression_of(struct bytes data);

// For zlib or zstd data whose size is known. Fails unless that size is exact.
bool decompress_exactly(enum compression compression, struct bytes data, void *output, size_t size);

enum stream_end { STREAM_COMPLETE, STREAM_DAMAGED, STREAM_STOPPED };

// Hands its output to `consume` in pieces until that returns false.
typedef enum stream_end stream_decoder(struct bytes data, bool (*consume)(void *context, struct bytes piece),
                                       void *context);

// For gzip, zstd or xz data.
stream_decoder decompress_stream;

// Appends a decoder's output, and stops once the buffer holds more than `most` bytes.
enum stream_end collect_stream(stream_decoder *decode, struct bytes data, size_t most, byte_buffer *output);

// Returns the result of a call to zstd, unless zstd has run out of memory, which must not pass for damaged data.
size_t zstd_checked(size_t result);
