#include "symbols/store.h"

#include "base/output_file.h"
#include "base/text.h"

#include <errno.h>
#include <ftw.h>
#include <inttypes.h>

char *store_path_of(const char *input)
{
    size_t length = strlen(input);
    while (length > 1 && input[length - 1] == '/')
        length--;
    return format_string("%.*s.symbols", (int)length, input);
}

static uint64_t number_after(const char *text, const char *label)
{
    const char *found = strstr(text, label);
    return found ? strtoull(found + strlen(label), NULL, 10) : 0;
}

enum store_state store_check(const char *store, uint64_t fingerprint)
{
    struct stat status;
    if (stat(store, &status) != 0 || !S_ISDIR(status.st_mode))
        return STORE_ABSENT;
    struct file manifest;
    if (!file_open(&manifest, store, "manifest"))
        return STORE_USABLE;
    char *text = format_string("%.*s", (int)MIN(manifest.bytes.size, 4096), (const char *)manifest.bytes.data);
    uint64_t version = number_after(text, "perflame-symbols "), recording = number_after(text, "recording ");
    free(text);
    file_close(&manifest);
    return version > STORE_VERSION ? STORE_TOO_NEW : recording == fingerprint ? STORE_USABLE : STORE_FOREIGN;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status, (void)type, (void)place;
    return remove(path);
}

bool store_set_aside(const char *input)
{
    char *store = store_path_of(input);
    char *old = format_string("%.*s.old.symbols", (int)(strlen(store) - strlen(".symbols")), store);
    if (store_check(store, 0) != STORE_ABSENT && store_check(old, 0) != STORE_ABSENT)
        nftw(old, remove_entry, 16, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
    bool moved = rename(store, old) == 0;
    free(store);
    free(old);
    return moved;
}

bool store_begin(const char *input, uint64_t fingerprint, struct error *error)
{
    char *store = store_path_of(input);
    char *manifest = format_string("perflame-symbols %d\nrecording %" PRIu64 "\n", STORE_VERSION, fingerprint);
    enum store_state state = store_check(store, fingerprint);
    bool begun = state == STORE_ABSENT || state == STORE_USABLE || store_set_aside(input) ||
                 fail(error, "%s: it is another recording's, and cannot be moved aside: %s", store, strerror(errno));
    begun = begun && store_add(store, "manifest", (struct bytes){(const uint8_t *)manifest, strlen(manifest)}, error);
    free(manifest);
    free(store);
    return begun;
}

bool store_add(const char *store, const char *name, struct bytes content, struct error *error)
{
    char *path = format_string("%s/%s", store, name), *directory = directory_name(path);
    struct output_file output;
    bool added = create_directories(directory) || fail(error, "%s: cannot create it: %s", directory, strerror(errno));
    added = added && output_open_plain(&output, path, error);
    if (added) {
        fwrite(content.data ? content.data : (const uint8_t *)"", 1, content.size, output.stream);
        added = output_commit(&output, error);
    }
    free(directory);
    free(path);
    return added;
}
