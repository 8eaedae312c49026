#include "compat/script_input.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

enum { PIECE_SIZE = 1 << 20 };

struct script_input script_input_of(const string_vector *paths, struct remarks *remarks)
{
    static const char *const standard_input[] = {"-"};
    return (struct script_input){
        paths->count ? paths->items : standard_input, MAX(paths->count, 1), 0, remarks, -1, true};
}

static void remark_on_errno(const struct script_input *input)
{
    add_remark(input->remarks, "%s: %s", input->paths[input->opened - 1], file_problem(errno));
}

static bool open_next(struct script_input *input)
{
    while (input->descriptor < 0 && input->opened < input->count) {
        const char *path = input->paths[input->opened++];
        input->descriptor =
            equal_strings(path, "-") ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0) : open(path, O_RDONLY | O_CLOEXEC);
        if (input->descriptor < 0)
            remark_on_errno(input);
    }
    return input->descriptor >= 0;
}

bool script_input_read(struct script_input *input, byte_buffer *buffer, size_t size)
{
    size_t start = buffer->count;
    vector_reserve(buffer, size);
    while (buffer->count < start + size && open_next(input)) {
        ssize_t got = read(input->descriptor, buffer->items + buffer->count, start + size - buffer->count);
        if (got > 0) {
            buffer->count += (size_t)got;
            input->ends_line = *vector_last(buffer) == '\n';
        } else if (got == 0 || errno != EINTR) {
            if (got < 0)
                remark_on_errno(input);
            close(input->descriptor);
            input->descriptor = -1;
            if (!input->ends_line)
                vector_push(buffer, '\n');
            input->ends_line = true;
        }
    }
    return buffer->count > start;
}

void script_input_load(struct script_input *input, struct file *file)
{
    struct stat status;
    if (input->count == 1 && open_next(input) && fstat(input->descriptor, &status) == 0 && S_ISREG(status.st_mode) &&
        lseek(input->descriptor, 0, SEEK_CUR) == 0 && file_load(file, input->descriptor)) {
        close(input->descriptor);
        return;
    }
    byte_buffer content = {0};
    while (script_input_read(input, &content, PIECE_SIZE))
        continue;
    *file = (struct file){.bytes = bytes_of(&content)};
}
