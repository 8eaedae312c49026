#include "compat/source.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

enum { PIECE_SIZE = 1 << 20 };

struct source source_of(const string_vector *paths, struct remarks *remarks)
{
    static const char *const standard_input[] = {"-"};
    return (struct source){paths->count ? paths->items : standard_input, MAX(paths->count, 1), 0, remarks, -1, true};
}

static void remark_on_errno(const struct source *source)
{
    add_remark(source->remarks, "%s: %s", source->paths[source->opened - 1], file_problem(errno));
}

static bool open_next(struct source *source)
{
    while (source->descriptor < 0 && source->opened < source->count) {
        const char *path = source->paths[source->opened++];
        source->descriptor =
            equal_strings(path, "-") ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0) : open(path, O_RDONLY | O_CLOEXEC);
        if (source->descriptor < 0)
            remark_on_errno(source);
    }
    return source->descriptor >= 0;
}

bool source_read(struct source *source, byte_buffer *buffer, size_t size)
{
    size_t start = buffer->count;
    vector_reserve(buffer, size);
    while (buffer->count < start + size && open_next(source)) {
        ssize_t got = read(source->descriptor, buffer->items + buffer->count, start + size - buffer->count);
        if (got > 0) {
            buffer->count += (size_t)got;
            source->ends_line = *vector_last(buffer) == '\n';
        } else if (got == 0 || errno != EINTR) {
            if (got < 0)
                remark_on_errno(source);
            close(source->descriptor);
            source->descriptor = -1;
            if (!source->ends_line)
                vector_push(buffer, '\n');
            source->ends_line = true;
        }
    }
    return buffer->count > start;
}

void source_load(struct source *source, struct file *file)
{
    struct stat status;
    if (source->count == 1 && open_next(source) && fstat(source->descriptor, &status) == 0 && S_ISREG(status.st_mode) &&
        lseek(source->descriptor, 0, SEEK_CUR) == 0 && file_load(file, source->descriptor)) {
        close(source->descriptor);
        return;
    }
    byte_buffer content = {0};
    while (source_read(source, &content, PIECE_SIZE))
        continue;
    *file = (struct file){.bytes = bytes_of(&content)};
}
