#include "formats/ctf/salvage.h"

#include "base/file.h"
#include "base/lines.h"
#include "base/text.h"
#include "formats/ctf/layout.h"

#include <fcntl.h>
#include <unistd.h>

// The offset of a packet's content size and packet size, which count bits. perf's packets have a UUID before those.
enum { OUR_SIZES = 24, PERFS_SIZES = 40, REST_OF_HEAD = 28 };

// Writes `content` into the scratch folder, and then `patch` over it at `offset`.
static bool write_copy(const struct ctf_salvage *salvage, const char *name, struct bytes content, struct bytes patch,
                       size_t offset)
{
    AUTO_FREE char *path = format_string("%s/%s", salvage->folder.path, name);
    AUTO_CLOSE int descriptor = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    return descriptor >= 0 && write_all(descriptor, content.data, content.size) &&
           lseek(descriptor, (off_t)offset, SEEK_SET) >= 0 && write_all(descriptor, patch.data, patch.size);
}

static void note_fault(struct ctf_salvage *salvage, const char *name, const char *fault)
{
    if (!*salvage->cause.message)
        error_set_as(&salvage->cause, ERROR_DAMAGED, "its file %s %s", name, fault);
}

static bool salvage_stream(struct ctf_salvage *salvage, const char *path, struct bytes stream, size_t sizes_offset)
{
    const char *name = base_name(path);
    bool swap = read_u32(&(struct cursor){stream.data, stream.data + stream.size, false, false}) != CTF_MAGIC;
    size_t whole = 0;
    struct cursor packet;
    bool is_packet;
    for (uint64_t size = 0;; whole += size) {
        packet = cursor_at(stream, whole, swap);
        is_packet = read_u32(&packet) == CTF_MAGIC && cursor_skip(&packet, sizes_offset + 4);
        size = read_u64(&packet) / 8;
        is_packet &= size >= sizes_offset + REST_OF_HEAD && stream.size - whole > sizes_offset + REST_OF_HEAD;
        if (!is_packet || size > stream.size - whole)
            break;
    }
    if (whole == stream.size) {
        AUTO_FREE char *link = format_string("%s/%s", salvage->folder.path, name);
        bool linked = symlink(path, link) == 0;
        return linked;
    }
    note_fault(salvage, name, whole || is_packet ? "is cut short or damaged" : "is no stream of events");
    if (!is_packet)
        return !whole || write_copy(salvage, name, bytes_slice(stream, 0, whole), (struct bytes){0}, 0);
    // The last packet is made to end where the file does.
    packet = cursor_at(stream, whole + sizes_offset, swap);
    uint64_t content = read_u64(&packet), left = 8 * (stream.size - whole), sizes[] = {MIN(content, left), left};
    for (size_t i = 0; i < COUNT_OF(sizes) && swap; i++)
        sizes[i] = __builtin_bswap64(sizes[i]);
    return write_copy(salvage, name, stream, (struct bytes){(const uint8_t *)sizes, sizeof sizes},
                      whole + sizes_offset);
}

static bool salvage_files(struct ctf_salvage *salvage, const char *trace, struct bytes metadata)
{
    struct cursor text = lines_of(metadata);
    if (text.next != metadata.data)
        note_fault(salvage, "metadata", "starts with a byte order mark");
    size_t sizes_offset = ctf_is_own_metadata(metadata) ? OUR_SIZES : PERFS_SIZES;
    bool done = write_copy(salvage, "metadata", read_bytes(&text, cursor_left(&text)), (struct bytes){0}, 0);
    AUTO_FREE string_vector paths = {0};
    CLEANUP(arena_free) struct arena arena = {0};
    list_folder(&paths, &arena, trace, "[!.]*");
    for_each (path, &paths) {
        struct file stream;
        if (done && !equal_strings(base_name(*path), "metadata") && file_open(&stream, NULL, *path)) {
            done = !stream.bytes.size || salvage_stream(salvage, *path, stream.bytes, sizes_offset);
            file_close(&stream);
        }
    }
    return done;
}

bool ctf_salvage_trace(struct ctf_salvage *salvage, const char *trace)
{
    *salvage = (struct ctf_salvage){0};
    AUTO_FREE char *absolute = realpath(trace, NULL), *path = format_string("%s/metadata", trace);
    struct file metadata = {0};
    bool done = absolute && scratch_folder_create(&salvage->folder, temporary_directory()) &&
                file_open(&metadata, NULL, path) && salvage_files(salvage, absolute, metadata.bytes);
    file_close(&metadata);
    return done && *salvage->cause.message;
}
