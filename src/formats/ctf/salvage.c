#include "formats/ctf/salvage.h"

#include "base/file.h"
#include "base/lines.h"
#include "base/text.h"
#include "formats/ctf/layout.h"

#include <dirent.h>
#include <fcntl.h>
#include <unistd.h>

// Where a packet has its content's size and its own, in bits. perf's packets have a UUID before those.
enum { OUR_SIZES = 24, PERFS_SIZES = 40, REST_OF_HEAD = 28 };

// `patch` replaces as many of the content's bytes, from `offset` on.
static bool write_copy(const struct salvage *salvage, const char *name, struct bytes content, struct bytes patch,
                       size_t offset)
{
    char *path = format_string("%s/%s", salvage->folder.path, name);
    int descriptor = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    free(path);
    bool written = descriptor >= 0 && write_all(descriptor, content.data, content.size) &&
                   lseek(descriptor, (off_t)offset, SEEK_SET) >= 0 && write_all(descriptor, patch.data, patch.size);
    if (descriptor >= 0)
        close(descriptor);
    return written;
}

static void note_fault(struct salvage *salvage, const char *name, const char *fault)
{
    if (!*salvage->cause.message)
        error_set(&salvage->cause, "its file %s %s", name, fault);
}

static bool salvage_stream(struct salvage *salvage, const char *trace, const char *name, struct bytes stream,
                           size_t sizes_offset)
{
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
        char *original = format_string("%s/%s", trace, name),
             *link = format_string("%s/%s", salvage->folder.path, name);
        bool linked = symlink(original, link) == 0;
        free(link);
        free(original);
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

static bool salvage_files(struct salvage *salvage, const char *trace, struct bytes metadata)
{
    struct cursor text = lines_of(metadata);
    if (text.next != metadata.data)
        note_fault(salvage, "metadata", "starts with a byte order mark");
    size_t sizes_offset = is_own_metadata(metadata) ? OUR_SIZES : PERFS_SIZES;
    bool done = write_copy(salvage, "metadata", read_bytes(&text, cursor_left(&text)), (struct bytes){0}, 0);
    struct dirent **entries = NULL;
    int count = scandir(trace, &entries, NULL, alphasort);
    for (int i = 0; i < count; i++) {
        const char *name = entries[i]->d_name;
        char *path = format_string("%s/%s", trace, name);
        struct file stream;
        if (done && *name != '.' && !equal_strings(name, "metadata") && file_open(&stream, NULL, path)) {
            done = !stream.bytes.size || salvage_stream(salvage, trace, name, stream.bytes, sizes_offset);
            file_close(&stream);
        }
        free(path);
        free(entries[i]);
    }
    free(entries);
    return done;
}

bool salvage_trace(struct salvage *salvage, const char *trace)
{
    *salvage = (struct salvage){0};
    char *absolute = realpath(trace, NULL), *path = format_string("%s/metadata", trace);
    struct file metadata = {0};
    bool done = absolute && scratch_folder_create(&salvage->folder, temporary_directory()) &&
                file_open(&metadata, NULL, path) && salvage_files(salvage, absolute, metadata.bytes);
    file_close(&metadata);
    free(absolute);
    free(path);
    return done && *salvage->cause.message;
}
