#include "pt/stream.h"

#include "pt/packet.h"

enum { PIECE_ALIGNMENT = 8 };

static struct bytes bytes_from(struct bytes bytes, size_t offset)
{
    return bytes_slice(bytes, offset, bytes.size - offset);
}

static size_t count_padding(struct bytes bytes)
{
    size_t count = 0;
    while (count < MIN(bytes.size, PIECE_ALIGNMENT - 1) && bytes.data[bytes.size - 1 - count] == 0)
        count++;
    return count;
}

static struct bytes from_last_psb(struct bytes bytes)
{
    struct bytes last = {0};
    for (size_t offset; (offset = find_psb(bytes)) < bytes.size; bytes = bytes_from(last, PSB_SIZE))
        last = bytes_from(bytes, offset);
    return last;
}

// `piece` is what remains of the snapshot `earlier`. If the next snapshot repeats its end, the two are one trace.
static void join_snapshots(struct pt_piece *piece, struct bytes earlier, struct pt_piece *next)
{
    struct bytes end = from_last_psb(earlier);
    size_t padding = MIN(count_padding(end), piece->bytes.size);
    const uint8_t *repeat = end.size ? memmem(next->bytes.data, next->bytes.size, end.data, end.size - padding) : NULL;
    file_release(piece->file, earlier);
    piece->joint = repeat ? JOINT_SEAMLESS : JOINT_SNAPSHOT;
    if (!repeat)
        return;
    piece->bytes.size -= padding;
    next->bytes = bytes_from(next->bytes, (size_t)(repeat - next->bytes.data) + end.size - padding);
}

// The next piece's offset tells padding from a packet that goes on there.
static void join_neighbours(struct pt_piece *piece, const struct pt_piece *next, bool is_damaged)
{
    uint64_t length = next->offset - piece->offset;
    if (length < piece->bytes.size && piece->bytes.size - length <= count_padding(piece->bytes))
        piece->bytes.size = length;
    else if (is_damaged && next->offset > piece->offset + piece->bytes.size)
        piece->joint = JOINT_LOSS;
    file_release(piece->file, piece->bytes);
}

void stream_join_pieces(struct pt_stream *stream, bool is_snapshot, bool is_damaged)
{
    struct bytes whole = stream->pieces.items[0].bytes;
    for (struct pt_piece *piece = stream->pieces.items; piece < vector_last(&stream->pieces); piece++) {
        struct bytes earlier = whole;
        whole = piece[1].bytes;
        if (is_snapshot)
            join_snapshots(piece, earlier, piece + 1);
        else
            join_neighbours(piece, piece + 1, is_damaged);
    }
    vector_last(&stream->pieces)->joint = JOINT_END;
}

bool stream_mark_loss(struct pt_stream *stream, uint64_t offset)
{
    size_t count = count_below(stream->pieces.items, stream->pieces.count, sizeof(struct pt_piece), offset);
    if (!count)
        return false;
    vector_reserve(&stream->pieces, 1);
    struct pt_piece *piece = &stream->pieces.items[count - 1];
    uint64_t kept = offset - piece->offset;
    if (kept >= piece->bytes.size + PIECE_ALIGNMENT)
        return false;
    if (kept < piece->bytes.size) {
        memmove(piece + 1, piece, (stream->pieces.count++ - count + 1) * sizeof *piece);
        piece[1].offset = offset;
        piece[1].bytes = bytes_from(piece->bytes, kept);
        piece->bytes.size = kept;
    }
    piece->joint = JOINT_LOSS;
    return true;
}
