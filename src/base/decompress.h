// Decompresses gzip, zlib, zstd and xz data, whole or as a stream of pieces.
#pragma once

#include "base/byte_buffer.h"

enum compression { COMPRESSION_NONE, COMPRESSION_ZLIB, COMPRESSION_GZIP, COMPRESSION_ZSTD, COMPRESSION_XZ };

// Recognises a format by its magic number. zlib data has none, and gives COMPRESSION_NONE.
enum compression compression_of(struct bytes data);

// Decompresses zlib or zstd data into `output`. Fails unless the result has exactly `size` bytes.
bool decompress_exactly(enum compression compression, struct bytes data, void *output, size_t size);

enum stream_end { STREAM_COMPLETE, STREAM_DAMAGED, STREAM_STOPPED };

// A decoder hands its output to `consume` in pieces until that returns false. A piece is valid only during the call.
typedef enum stream_end stream_decoder(struct bytes data, bool (*consume)(void *context, struct bytes piece),
                                       void *context);

// Decodes gzip, zstd or xz data.
stream_decoder decompress_stream;

// Appends a decoder's output, and stops once the buffer holds more than `most` bytes.
enum stream_end collect_stream(stream_decoder *decode, struct bytes data, size_t most, byte_buffer *output);

// Returns the result of a call to zstd, unless zstd has run out of memory, which must not pass for damaged data.
size_t zstd_checked(size_t result);
