#include "record/kernel_symbols.h"

#include "base/lines.h"
#include "base/sort.h"
#include "base/system.h"
#include "record/user_cache.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#define KALLSYMS "/proc/kallsyms"

// Returns the start of the line that holds `position`. For memrchr(), a sanitizer would check all the text before it.
static const uint8_t *line_start(struct bytes text, const uint8_t *position)
{
    while (position > text.data && position[-1] != '\n')
        position--;
    return position;
}

// Returns the rest of the line from `position` on, with its newline.
static struct bytes line_at(struct bytes text, const uint8_t *position)
{
    size_t left = text.size - (size_t)(position - text.data);
    const uint8_t *newline = memchr(position, '\n', left);
    return (struct bytes){position, newline ? (size_t)(newline + 1 - position) : left};
}

static uint64_t address_of(struct bytes line)
{
    struct cursor cursor = cursor_over(line, false);
    return read_hex_field(&cursor);
}

// `ending` is a space, a name and a newline. Returns 0 if no line ends so.
static uint64_t find_address(struct bytes text, const char *ending)
{
    const uint8_t *found = text.size ? memmem(text.data, text.size, ending, strlen(ending)) : NULL;
    return found ? address_of(line_at(text, line_start(text, found))) : 0;
}

// Only the lines of modules and the like have a tab.
static struct bytes image_part(struct bytes text)
{
    const uint8_t *tab = text.size ? memchr(text.data, '\t', text.size) : NULL;
    return (struct bytes){text.data, tab ? (size_t)(line_start(text, tab) - text.data) : text.size};
}

static void sort_lines(struct bytes text, byte_buffer *sorted)
{
    AUTO_FREE VECTOR(struct listed_line {
        uint64_t address;
        struct bytes text;
    }) lines = {0};
    for (size_t done = 0; done < text.size; done += vector_last(&lines)->text.size) {
        struct bytes line = line_at(text, text.data + done);
        vector_push(&lines, (struct listed_line){address_of(line), line});
    }
    vector_sort_by_number(&lines);
    for_each (line, &lines)
        put_bytes(sorted, line->text.data, line->text.size);
}

struct bytes kernel_symbols_read_all(struct kernel_symbols *symbols)
{
    if (once_begin(&symbols->read)) {
        if (file_open(&symbols->whole, NULL, KALLSYMS) && symbols->whole.bytes.size) {
            struct bytes text = symbols->whole.bytes, image = image_part(text);
            sort_lines((struct bytes){text.data + image.size, text.size - image.size}, &symbols->modules);
        }
        once_end(&symbols->read);
    }
    return symbols->whole.bytes;
}

// `end` is the address of _etext. Returns whether the lines show where the kernel's code is.
static bool adopt_image(struct kernel_symbols *symbols, struct bytes image, uint64_t end)
{
    uint64_t text = find_address(image, " _text\n"), start = text ? text : find_address(image, " _stext\n");
    if (!start || end <= start)
        return false;
    symbols->start_name = text ? "_text" : "_stext";
    symbols->text_start = start;
    symbols->text_end = end;
    symbols->last_address = address_of(line_at(image, line_start(image, image.data + image.size - 1)));
    symbols->image = image;
    return true;
}

// The user may have lost the right to see addresses since the cache was written.
static bool starts_like_kallsyms(struct bytes image)
{
    uint8_t head[2048];
    AUTO_CLOSE int descriptor = open_regular_file(NULL, KALLSYMS);
    ssize_t size = descriptor < 0 ? 0 : read(descriptor, head, sizeof head);
    return size > 0 && (size_t)size <= image.size && memcmp(head, image.data, (size_t)size) == 0;
}

// The cache's first line has the address of _etext, which takes long to find, and the boot's id. The image follows.
static bool load_cache(struct kernel_symbols *symbols, const char *path, const char *boot)
{
    if (!file_open(&symbols->cached, NULL, path) || !symbols->cached.bytes.size)
        return false;
    struct bytes whole = symbols->cached.bytes, first = line_at(whole, whole.data),
                 image = {whole.data + first.size, whole.size - first.size};
    return line_ends_with(cursor_over(first, false), boot) && starts_like_kallsyms(image) &&
           adopt_image(symbols, image, address_of(first)) && symbols->last_address >= symbols->text_end;
}

// Other recorders may have the old file mapped, so it is replaced and never overwritten.
static void store_cache(const struct kernel_symbols *symbols, const char *path, const char *boot)
{
    AUTO_FREE char *staging = format_string("%s.XXXXXX", path),
                   *first = format_string("%" PRIx64 " %s", symbols->text_end, boot);
    AUTO_CLOSE int descriptor = mkostemp(staging, O_CLOEXEC);
    if (descriptor >= 0 &&
        !(write_all(descriptor, first, strlen(first)) &&
          write_all(descriptor, symbols->image.data, symbols->image.size) && rename(staging, path) == 0))
        unlink(staging);
}

void kernel_symbols_open(struct kernel_symbols *symbols)
{
    AUTO_FREE char *boot = read_text_file("/proc/sys/kernel/random/boot_id"),
                   *folder = boot && *boot ? user_cache_folder("kernel", NULL) : NULL,
                   *path = folder ? format_string("%s/kallsyms", folder) : NULL;
    if (path && load_cache(symbols, path, boot))
        return;
    struct bytes image = image_part(kernel_symbols_read_all(symbols));
    if (adopt_image(symbols, image, find_address(image, " _etext\n")) && path)
        store_cache(symbols, path, boot);
}

// Returns the start of the first of the sorted lines whose address is above this one, or else their end.
static const uint8_t *first_line_above(struct bytes text, uint64_t address)
{
    const uint8_t *low = text.data, *high = text.data + text.size;
    while (low < high) {
        struct bytes line = line_at(text, line_start(text, low + (high - low) / 2));
        if (address_of(line) <= address)
            low = line.data + line.size;
        else
            high = line.data;
    }
    return low;
}

static void put_end_mark(byte_buffer *lines, struct bytes line)
{
    const uint8_t *space = memchr(line.data, ' ', line.size);
    if (!space || space + 1 == line.data + line.size)
        return;
    put_bytes(lines, line.data, line.size);
    lines->items[lines->count - line.size + (size_t)(space + 1 - line.data)] = '?';
}

// Both the text and the addresses are sorted. All names of a function are kept, since the reader chooses among them.
static void select_lines(struct bytes text, const number_vector *addresses, byte_buffer *lines)
{
    const uint8_t *done = text.data;
    for_each (address, addresses) {
        const uint8_t *end = first_line_above(text, *address);
        if (end == done)
            continue;
        uint64_t function = address_of(line_at(text, line_start(text, end - 1)));
        const uint8_t *start = function ? first_line_above(text, function - 1) : text.data;
        if (done != text.data && start != done)
            put_end_mark(lines, line_at(text, done));
        put_bytes(lines, start, (size_t)(end - start));
        done = end;
    }
    if (done != text.data)
        put_end_mark(lines, line_at(text, done));
}

void kernel_symbols_select(struct kernel_symbols *symbols, number_vector *addresses, byte_buffer *lines)
{
    AUTO_FREE number_vector inside = {0}, outside = {0};
    vector_push(addresses, symbols->text_start);
    vector_push(addresses, symbols->text_end);
    vector_sort_by_number(addresses);
    for_each (address, addresses)
        vector_push(kernel_image_covers(symbols, *address) ? &inside : &outside, *address);
    select_lines(symbols->image, &inside, lines);
    if (outside.count && kernel_symbols_read_all(symbols).size && symbols->modules.count)
        select_lines(bytes_of(&symbols->modules), &outside, lines);
}

void kernel_symbols_close(struct kernel_symbols *symbols)
{
    file_close(&symbols->cached);
    file_close(&symbols->whole);
    vector_free(&symbols->modules);
}
