#include "compat/feed.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

enum { PIECE_SIZE = 1 << 20 };

struct feed feed_of(const string_vector *paths, struct remarks *remarks)
{
    static const char *const standard_input[] = {"-"};
    return (struct feed){paths->count ? paths->items : standard_input, MAX(paths->count, 1), 0, remarks, -1, true};
}

static void remark_on_errno(const struct feed *feed)
{
    add_remark(feed->remarks, "%s: %s", feed->paths[feed->opened - 1], file_problem(errno));
}

static bool open_next(struct feed *feed)
{
    while (feed->descriptor < 0 && feed->opened < feed->count) {
        const char *path = feed->paths[feed->opened++];
        feed->descriptor =
            equal_strings(path, "-") ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0) : open(path, O_RDONLY | O_CLOEXEC);
        if (feed->descriptor < 0)
            remark_on_errno(feed);
    }
    return feed->descriptor >= 0;
}

bool feed_read(struct feed *feed, byte_buffer *buffer, size_t size)
{
    size_t start = buffer->count;
    vector_reserve(buffer, size);
    while (buffer->count < start + size && open_next(feed)) {
        ssize_t got = read(feed->descriptor, buffer->items + buffer->count, start + size - buffer->count);
        if (got > 0) {
            buffer->count += (size_t)got;
            feed->ends_line = *vector_last(buffer) == '\n';
        } else if (got == 0 || errno != EINTR) {
            if (got < 0)
                remark_on_errno(feed);
            close(feed->descriptor);
            feed->descriptor = -1;
            if (!feed->ends_line)
                vector_push(buffer, '\n');
            feed->ends_line = true;
        }
    }
    return buffer->count > start;
}

void feed_load(struct feed *feed, struct file *file)
{
    struct stat status;
    if (feed->count == 1 && open_next(feed) && fstat(feed->descriptor, &status) == 0 && S_ISREG(status.st_mode) &&
        lseek(feed->descriptor, 0, SEEK_CUR) == 0 && file_load(file, feed->descriptor)) {
        close(feed->descriptor);
        return;
    }
    byte_buffer content = {0};
    while (feed_read(feed, &content, PIECE_SIZE))
        continue;
    *file = (struct file){.bytes = bytes_of(&content)};
}
