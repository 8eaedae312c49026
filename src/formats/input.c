#include "formats/input.h"

#include "base/decompress.h"
#include "base/recode.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

// Recordings with copied stacks compress best, to about a hundredth.
enum { MAX_COMPRESSION_RATIO = 1000, ALWAYS_UNPACKED_SIZE = 256 << 20, PIECE_SIZE = 1 << 20 };

struct temporary_copy {
    int descriptor;
    uint64_t size, limit;
    const struct progress *progress;
};

static bool add_to_copy(void *context, struct bytes piece)
{
    struct temporary_copy *copy = context;
    copy->size += piece.size;
    return copy->size <= copy->limit && !progress_is_cancelled(copy->progress) &&
           write_all(copy->descriptor, piece.data, piece.size);
}

// Replaces the file with the copy, if `filled`.
static bool finish_copy(const struct input *input, struct temporary_copy *copy, bool filled, struct file *file,
                        struct error *error)
{
    file_close(file);
    bool loaded = filled && file_load(file, copy->descriptor);
    if (!progress_check(input->progress, error))
        loaded = false;
    else if (copy->size > copy->limit)
        error_set(error, "%s: it unpacks to more than %d times its size. If that is right, unpack it yourself",
                  input->name, MAX_COMPRESSION_RATIO);
    else if (!loaded)
        error_set_as(error, ERROR_CANNOT_WRITE,
                     "%s: cannot keep a temporary copy: %s. Set TMPDIR to a folder with room", input->name,
                     strerror(errno));
    close_if_open(&copy->descriptor);
    return loaded;
}

// Reading takes two passes, so a stream goes to a temporary file.
static bool copy_stream(const struct input *input, int descriptor, struct file *file, struct error *error)
{
    struct temporary_copy copy = {create_temporary_file(), 0, UINT64_MAX, input->progress};
    AUTO_FREE uint8_t *piece = allocate(PIECE_SIZE, 1);
    bool filled = copy.descriptor >= 0;
    for (ssize_t size; filled && (filled = progress_await_input(input->progress, descriptor)) &&
                       (size = read(descriptor, piece, PIECE_SIZE)) != 0;)
        filled = size > 0 ? add_to_copy(&copy, (struct bytes){piece, (size_t)size}) : errno == EINTR;
    return finish_copy(input, &copy, filled, file, error);
}

// Replaces the file with what `decode` makes of it.
static bool unpack(struct input *input, struct file *file, stream_decoder *decode, struct error *error)
{
    struct temporary_copy copy = {create_temporary_file(), 0,
                                  MAX((uint64_t)file->bytes.size * MAX_COMPRESSION_RATIO, ALWAYS_UNPACKED_SIZE),
                                  input->progress};
    enum stream_end end = copy.descriptor < 0 ? STREAM_STOPPED : decode(file->bytes, add_to_copy, &copy);
    input->damaged_compression |= end == STREAM_DAMAGED;
    struct stat status = file->status;
    bool unpacked = finish_copy(input, &copy, end != STREAM_STOPPED, file, error);
    file->status = status;
    return unpacked;
}

static bool load(struct input *input, int descriptor, struct file *file, struct error *error)
{
    struct stat status;
    if (fstat(descriptor, &status) == 0 && S_ISREG(status.st_mode))
        return file_load(file, descriptor) || fail(error, "%s: cannot read it: %s", input->name, strerror(errno));
    input->path = NULL;
    if (S_ISCHR(status.st_mode) || S_ISBLK(status.st_mode))
        return fail_as(error, ERROR_NOT_A_PROFILE, "%s: it is %s. Name a recording, or pipe one in", input->name,
                       isatty(descriptor) ? "a terminal" : "an empty or endless device");
    return copy_stream(input, descriptor, file, error);
}

static bool open_folder(struct input *input, struct file *file, struct error *error)
{
    input->folder = copy_string(input->path);
    if (file_open(file, input->folder, "data") || (errno == ENOENT && file_open(file, input->folder, "metadata")))
        return true;
    if (errno == ENOENT)
        return fail_as(
            error, ERROR_NOT_A_PROFILE,
            "%s: it is a folder, but neither perf's nor a CTF trace: it has no file named perf.data, data or metadata",
            input->name);
    return fail_as(error, error_code_of_errno(errno), "%s/data: %s", input->name, file_problem(errno));
}

static bool holds(const char *folder, const char *name)
{
    AUTO_FREE char *path = format_string("%s/%s", folder, name);
    return access(path, F_OK) == 0;
}

// A folder from `perflame run` stands for its recording. Returns that path as a string to free(), or NULL.
static char *recording_inside(const char *path)
{
    if (!*path || !holds(path, "perf.data") || holds(path, "data") || holds(path, "metadata"))
        return NULL;
    return format_string("%s%sperf.data", path, ends_with(path, "/") ? "" : "/");
}

bool input_open(struct input *input, const char *path, const struct progress *progress, struct error *error)
{
    bool is_standard = equal_strings(path, "-");
    char *inside = is_standard ? NULL : recording_inside(path);
    path = inside ? inside : path;
    *input = (struct input){.name = is_standard ? "standard input" : path,
                            .path = is_standard ? NULL : path,
                            .owned_path = inside,
                            .progress = progress};
    vector_push(&input->files, (struct file){0});
    struct file *file = input->files.items;
    int descriptor = is_standard ? STDIN_FILENO : open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    if (descriptor < 0) {
        const char *remedy =
            errno == ENOENT ? CLI_ONLY(". Name a recording or a folder from `perflame run`, or make one with `perflame "
                                       "record -- COMMAND`")
            : errno == EACCES ? ". If root recorded it, use sudo, or `sudo chown -R $USER` it and its .symbols folder"
                              : "";
        return fail_as(error, error_code_of_errno(errno), "%s: %s%s", path, file_problem(errno), remedy);
    }
    struct stat status;
    bool is_folder = !is_standard && fstat(descriptor, &status) == 0 && S_ISDIR(status.st_mode);
    bool loaded = is_folder ? open_folder(input, file, error) : load(input, descriptor, file, error);
    if (!is_standard)
        close(descriptor);
    return loaded &&
           (compression_of(file->bytes) == COMPRESSION_NONE || unpack(input, file, decompress_stream, error)) &&
           (!recode_problem(file->bytes) ||
            fail_as(error, ERROR_NOT_A_PROFILE, "%s: %s", input->name, recode_problem(file->bytes))) &&
           (!needs_recoding(file->bytes) || unpack(input, file, recode_stream, error));
}

bool input_add_parts(struct input *input, struct error *error)
{
    if (!input->folder && input->path)
        input->folder = directory_name(input->path);
    for (unsigned number = 0; input->folder; number++) {
        AUTO_FREE char *path = format_string("%s/data.%u", input->folder, number);
        struct file file;
        bool opened = file_open(&file, NULL, path), ended = !opened && errno == ENOENT;
        if (opened)
            vector_push(&input->files, file);
        else if (!ended)
            error_set_as(error, error_code_of_errno(errno), "%s: %s", path, file_problem(errno));
        if (!opened)
            return ended;
    }
    return true;
}

void input_close(struct input *input)
{
    for_each (file, &input->files)
        file_close(file);
    vector_free(&input->files);
    free(input->folder);
    free(input->owned_path);
}
