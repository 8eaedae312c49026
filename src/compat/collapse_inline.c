#include "compat/collapse_inline.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

// Replaces `output` with the program's. Returns 0 or an errno.
static int run_program(const char *const *arguments, text_buffer *output)
{
    int ends[2];
    text_cut(output, 0);
    if (pipe2(ends, O_CLOEXEC) != 0)
        return errno;
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
    pid_t child;
    int error = posix_spawnp(&child, arguments[0], &actions, NULL, (char *const *)arguments, environ);
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    char piece[1 << 14];
    for (ssize_t size; (size = read(ends[0], piece, sizeof piece)) > 0 || (size < 0 && errno == EINTR);)
        text_append(output, piece, (size_t)MAX(size, 0));
    close(ends[0]);
    if (!error)
        waitpid(child, NULL, 0);
    return error;
}

// Gives what follows the line that repeats the address: a function and its place, innermost first.
static struct cursor ask_addr2line(const char *address, const char *path, text_buffer *output, int *error)
{
    *error =
        run_program((const char *[]){"addr2line", "-a", address, "-e", path, "-i", "-f", "-s", "-C", NULL}, output);
    struct cursor answer = span_of_text(output->items, output->count), echo;
    next_piece(&answer, '\n', &echo);
    return answer;
}

// Lines of nm are "ADDRESS T NAME".
static bool find_symbol(const char *path, struct cursor name, uint64_t *address)
{
    AUTO_FREE text_buffer output = {0};
    run_program((const char *[]){"nm", path, NULL}, &output);
    bool found = false;
    for (struct cursor rest = span_of_text(output.items, output.count), line;
         !found && next_piece(&rest, '\n', &line);) {
        *address = read_hex_field(&line);
        found = cursor_skip(&line, strlen("T ")) && !line.failed && compare_spans(line, name) == 0;
    }
    return found;
}

static void add_answer(text_buffer *text, struct cursor answer, bool with_context)
{
    AUTO_FREE VECTOR(struct cursor) lines = {0};
    for (struct cursor line; next_piece(&answer, '\n', &line);) {
        const uint8_t *remark = find_in(line, " (discriminator ");
        vector_push(&lines, span_of(line.next, remark ? remark : line.end));
    }
    for (size_t pair = lines.count / 2; pair-- > 0;) {
        text_add(text, ";");
        add_span(text, lines.items[2 * pair]);
        if (with_context) {
            text_add(text, ":");
            add_span(text, lines.items[2 * pair + 1]);
        }
    }
}

static bool is_file(struct cursor module)
{
    const uint8_t *open = find_in(module, "["), *close = open ? find_in(span_of(open, module.end), "]") : NULL;
    return !(close && close > open + 1) && !find_in(module, "kernel.") && !has_numbered(module, "perf-", "?map");
}

bool add_inlined_names(text_buffer *text, const struct collapse_frame *frame, bool with_context, int *error)
{
    if (!is_file(frame->module))
        return false;
    // binutils take a name that begins with - or @ for options.
    bool looks_like_option = line_starts_with(frame->module, "-") || line_starts_with(frame->module, "@");
    AUTO_FREE char *path = format_string("%s%.*s", looks_like_option ? "./" : "", (int)cursor_left(&frame->module),
                                         (const char *)frame->module.next);
    AUTO_FREE char *address =
        format_string("%.*s", (int)cursor_left(&frame->address), (const char *)frame->address.next);
    AUTO_FREE text_buffer output = {0};
    struct cursor answer = ask_addr2line(address, path, &output, error), name = bare_symbol(frame->symbol);
    uint64_t start;
    // perf prints offsets in the file, which are addresses only in some binaries.
    if (line_starts_with(answer, "??\n??:0\n") && name.end < frame->symbol.end && find_symbol(path, name, &start)) {
        free(address);
        address = format_string("0x%" PRIx64, start + (uint64_t)strtoull((const char *)name.end + 1, NULL, 16));
        answer = ask_addr2line(address, path, &output, error);
    }
    size_t before = text->count;
    text_cut(text, before);
    add_answer(text, answer, with_context);
    static const char *const nothing[] = {"", ";??", ";??:??:0"};
    if (is_one_of(text->items + before, nothing, COUNT_OF(nothing)))
        text_cut(text, before);
    return text->count > before;
}
