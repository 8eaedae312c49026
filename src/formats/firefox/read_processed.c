// The frames of the Processed format. Its tables moved from each thread to `shared` by version 60, and have had flags
// in place of nulls since 71 and 75.
#include "formats/firefox/read.h"

enum { NEWEST_VERSION = 75, LIBRARY_RESOURCE = 1 };
enum { FRAME_IS_INLINED = 1, FRAME_HAS_ADDRESS = 2, FRAME_HAS_CATEGORY = 4, FRAME_HAS_SYMBOL = 8 };
enum { FUNCTION_HAS_RESOURCE = 4, FUNCTION_HAS_SOURCE = 8 };

struct origin {
    uint32_t library, module; // either may be NONE
};

struct processed_function {
    uint32_t name, file;
    struct origin origin;
};

struct processed {
    struct firefox_reader *reader;
    index_vector libraries; // the exchange's
    index_vector files;
    VECTOR(struct origin) resources;
    VECTOR(struct processed_function) functions;
};

static const struct origin nowhere = {NONE, NONE};

static bool has_flag(const struct firefox_column *flags, size_t row, uint32_t flag)
{
    return !flags->count || firefox_small_number(flags, row) & flag;
}

static uint32_t string_in_row(struct processed *processed, const struct firefox_column *column, size_t row)
{
    uint32_t index = firefox_index(processed->reader, column, row, processed->reader->strings.count);
    return index < processed->reader->strings.count ? processed->reader->strings.items[index] : 0;
}

static struct origin library_in_row(struct processed *processed, const struct firefox_column *column, size_t row)
{
    uint32_t index = firefox_index(processed->reader, column, row, processed->libraries.count);
    if (index >= processed->libraries.count)
        return nowhere;
    uint32_t library = processed->libraries.items[index];
    return (struct origin){library, processed->reader->exchange->libraries.items[library].module};
}

// Takes those of the lists that the object has, wherever this version keeps them.
static void read_lists(struct processed *processed, const struct json_object *owner)
{
    struct firefox_reader *reader = processed->reader;
    struct json_items libraries = json_items_of(json_get(owner, "libs"));
    if (json_starts_with(json_get(owner, "libs"), '['))
        processed->libraries.count = 0;
    for (struct cursor item; json_next_item(&libraries, &item);) {
        struct json_object library = json_object_of(item, &reader->arena);
        vector_push(&processed->libraries, firefox_read_library(reader, &library));
    }
    if (json_starts_with(json_get(owner, "stringArray"), '['))
        firefox_read_strings(reader, json_get(owner, "stringArray"));
    struct firefox_table sources = firefox_table(reader, owner, "sources", false);
    struct firefox_column names = firefox_column(reader, &sources, "filename", false);
    for (size_t row = 0; row < names.count; row++)
        vector_push(&processed->files, string_in_row(processed, &names, row));
}

static void read_resources(struct processed *processed, const struct json_object *owner)
{
    struct firefox_reader *reader = processed->reader;
    struct firefox_table table = firefox_table(reader, owner, "resourceTable", false);
    struct firefox_column types = firefox_column(reader, &table, "type", false),
                          names = firefox_column(reader, &table, "name", false),
                          libraries = firefox_column(reader, &table, "lib", false);
    processed->resources.count = 0;
    for (size_t row = 0; row < types.count; row++) {
        struct origin origin = library_in_row(processed, &libraries, row);
        uint32_t name = string_in_row(processed, &names, row);
        if (origin.module == NONE && name && firefox_value(&types, row) == LIBRARY_RESOURCE)
            origin.module = exchange_module(reader->exchange, name, 0);
        vector_push(&processed->resources, origin);
    }
}

static void read_functions(struct processed *processed, const struct json_object *owner)
{
    struct firefox_reader *reader = processed->reader;
    struct firefox_table table = firefox_table(reader, owner, "funcTable", true);
    struct firefox_column names = firefox_column(reader, &table, "name", true),
                          flags = firefox_column(reader, &table, "flags", false),
                          resources = firefox_column(reader, &table, "resource", false),
                          files = firefox_column(reader, &table, "fileName", false),
                          sources = firefox_column(reader, &table, "source", false);
    processed->functions.count = 0;
    for (size_t row = 0; row < names.count; row++) {
        uint32_t resource = has_flag(&flags, row, FUNCTION_HAS_RESOURCE)
                                ? firefox_index(reader, &resources, row, processed->resources.count)
                                : NONE;
        uint32_t source = has_flag(&flags, row, FUNCTION_HAS_SOURCE)
                              ? firefox_index(reader, &sources, row, processed->files.count)
                              : NONE;
        uint32_t name = string_in_row(processed, &names, row);
        vector_push(&processed->functions,
                    (struct processed_function){
                        reader->is_ours ? name : exchange_demangle(reader->exchange, name),
                        source < processed->files.count ? processed->files.items[source]
                                                        : string_in_row(processed, &files, row),
                        resource < processed->resources.count ? processed->resources.items[resource] : nowhere,
                    });
    }
}

struct frame_columns {
    struct firefox_column functions, flags, addresses, libraries, depths, categories, lines, symbols, symbol_libraries;
};

static uint32_t read_frame(struct processed *processed, const struct frame_columns *columns, size_t row)
{
    struct firefox_reader *reader = processed->reader;
    struct exchange *exchange = reader->exchange;
    uint32_t index = firefox_needed_index(reader, &columns->functions, row, processed->functions.count);
    if (index >= processed->functions.count)
        return NONE;
    const struct processed_function *function = &processed->functions.items[index];
    bool has_address = has_flag(&columns->flags, row, FRAME_HAS_ADDRESS);
    struct origin origin = has_address ? library_in_row(processed, &columns->libraries, row) : nowhere;
    if (origin.module == NONE && has_flag(&columns->flags, row, FRAME_HAS_SYMBOL))
        origin = library_in_row(processed, &columns->symbol_libraries,
                                firefox_index(reader, &columns->symbols, row, columns->symbol_libraries.count));
    origin = origin.module == NONE ? function->origin : origin;
    double address = firefox_value(&columns->addresses, row);
    if (!reader->is_ours && starts_with(profile_text(exchange->profile, function->name), "0x")) {
        has_address &= address >= 0 && address < 0x1p63;
        return exchange_address_location(exchange, has_address ? origin.library : NONE,
                                         has_address ? (uint64_t)address : 0);
    }
    struct frame frame = {function->name, origin.module, function->file, firefox_small_number(&columns->lines, row),
                          .inlined = firefox_small_number(&columns->depths, row) ||
                                     firefox_small_number(&columns->flags, row) & FRAME_IS_INLINED};
    if (has_flag(&columns->flags, row, FRAME_HAS_CATEGORY))
        frame.kind = (uint8_t)firefox_kind(reader, firefox_value(&columns->categories, row));
    return exchange_named_location(exchange, &frame, 1);
}

static void read_tables(struct processed *processed, const struct json_object *owner)
{
    struct firefox_reader *reader = processed->reader;
    read_resources(processed, owner);
    read_functions(processed, owner);
    struct firefox_table table = firefox_table(reader, owner, "frameTable", true),
                         symbols = firefox_table(reader, owner, "nativeSymbols", false);
    struct frame_columns columns = {
        firefox_column(reader, &table, "func", true),         firefox_column(reader, &table, "flags", false),
        firefox_column(reader, &table, "address", false),     firefox_column(reader, &table, "lib", false),
        firefox_column(reader, &table, "inlineDepth", false), firefox_column(reader, &table, "category", false),
        firefox_column(reader, &table, "line", false),        firefox_column(reader, &table, "nativeSymbol", false),
        firefox_column(reader, &symbols, "libIndex", false),
    };
    reader->frames.count = 0;
    for (size_t row = 0; row < columns.functions.count && !reader->exchange->failed; row++) {
        uint32_t location = read_frame(processed, &columns, row);
        vector_push(&reader->frames, (struct firefox_reference){location, location});
    }
    firefox_read_stacks(reader, owner);
}

void firefox_read_processed(struct firefox_reader *reader, const struct json_object *root, double version)
{
    if (version > NEWEST_VERSION)
        profile_note(
            reader->exchange->profile, NOTE_WARNING,
            "%s: it is of version %g of the Processed format, and we know those up to %d, so it may be misread",
            reader->exchange->input->name, version, NEWEST_VERSION);
    struct processed processed = {.reader = reader};
    struct json_object shared = json_object_of(json_get(root, "shared"), &reader->arena);
    bool shares_tables = json_starts_with(json_get(&shared, "stackTable"), '{');
    read_lists(&processed, root);
    read_lists(&processed, &shared);
    if (shares_tables)
        read_tables(&processed, &shared);
    struct json_items threads = json_items_of(json_get(root, "threads"));
    for (struct cursor item; !reader->exchange->failed && json_next_item(&threads, &item);) {
        firefox_forget_columns(reader);
        struct json_object thread = json_object_of(item, &reader->arena);
        if (!shares_tables) {
            read_lists(&processed, &thread);
            read_tables(&processed, &thread);
        }
        firefox_read_thread(reader, &thread, 0);
    }
    vector_free(&processed.libraries);
    vector_free(&processed.files);
    vector_free(&processed.resources);
    vector_free(&processed.functions);
}
