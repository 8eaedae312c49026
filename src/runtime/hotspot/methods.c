#include "runtime/hotspot/methods.h"

#include "base/hash.h"
#include "base/text.h"

enum { HAS_LINE_NUMBERS = 1, LONGEST_NAME = 4096, LARGEST_LINE_TABLE = 1 << 16, LARGEST_CACHE = 32 << 20 };

// Shenandoah may unload classes without counting a collection.
#define TRUST_LASTS (250 * NANOSECONDS_PER_MILLISECOND)

struct method_frame {
    struct method_position {
        uint64_t identity;
        uint32_t index, is_inlined;
    } key;
    uint64_t frame;
};

// The structures that name a method. A symbol's first word holds a random hash, which tells it from an earlier one at
// the same address.
struct method_parts {
    uint64_t method, const_method, pool, pool_cache, holder, class_name, name, class_hash, name_hash;
};

static uint64_t pool_entry(const struct hotspot_vm *vm, uint64_t pool, uint16_t index)
{
    return index ? vm_word(vm, pool + vm->layout.constant_pool.size + index * sizeof(uint64_t)) : 0;
}

// The hash lies beside a reference count, which changes. It swapped places with the length in JDK 15.
static uint64_t symbol_hash(const struct hotspot_vm *vm, uint64_t symbol)
{
    return vm_u16(vm, symbol + (vm->layout.symbol.length < 4 ? 4 : 2));
}

static bool read_parts(const struct hotspot_vm *vm, uint64_t address, struct method_parts *parts)
{
    const struct hotspot_layout *layout = &vm->layout;
    parts->method = address;
    parts->const_method = vm_word(vm, address + layout->method.const_method);
    parts->pool = vm_word(vm, parts->const_method + layout->const_method.constants);
    parts->pool_cache = vm_word(vm, parts->pool + layout->constant_pool.cache);
    parts->holder = vm_word(vm, parts->pool + layout->constant_pool.holder);
    parts->class_name = vm_word(vm, parts->holder + layout->klass.name);
    parts->name = pool_entry(vm, parts->pool, vm_u16(vm, parts->const_method + layout->const_method.name_index));
    parts->class_hash = symbol_hash(vm, parts->class_name);
    parts->name_hash = symbol_hash(vm, parts->name);
    return parts->class_name && parts->name &&
           (address | parts->const_method | parts->pool | parts->holder) % sizeof(uint64_t) == 0;
}

// The VM's modified UTF-8 codes each half of a surrogate pair on its own. Returns the character of the pair with which
// `text` starts, or 0.
static uint32_t join_surrogates(const uint8_t *text, size_t length)
{
    if (length < 6 || text[0] != 0xed || text[1] >> 4 != 0xa || text[3] != 0xed || text[4] >> 4 != 0xb)
        return 0;
    return 0x10000 + ((text[1] & 0xfU) << 16 | (text[2] & 0x3fU) << 10 | (text[4] & 0xfU) << 6 | (text[5] & 0x3fU));
}

// Returns false unless the symbol is text.
static bool add_symbol(const struct hotspot_vm *vm, uint64_t symbol, text_buffer *text)
{
    uint8_t bytes[LONGEST_NAME];
    size_t length = vm_u16(vm, symbol + vm->layout.symbol.length), start = text->count;
    if (!length || length > sizeof bytes ||
        !remote_read(&vm->process->memory, symbol + vm->layout.symbol.body, bytes, length) || memchr(bytes, 0, length))
        return false;
    for (size_t i = 0; i < length;) {
        uint32_t joined = join_surrogates(bytes + i, length - i);
        if (joined)
            text_add_character(text, joined);
        else
            text_append(text, (char *)bytes + i, 1);
        i += joined ? 6 : 1;
    }
    uint32_t code = ' ';
    for (const char *next = text->items + start; *next && code >= ' ' && code != NOT_UTF8;)
        next += decode_utf8(next, &code);
    return code >= ' ' && code != NOT_UTF8;
}

// A hidden class has its address in its name, and up to JDK 20 a lambda has a serial number. Both differ between runs.
static void drop_unstable_suffix(text_buffer *name)
{
    static const char lambda[] = "$$Lambda";
    const char *address = strrchr(name->items, '+');
    if (address && starts_with(address, "+0x"))
        text_cut(name, (size_t)(address - name->items));
    const char *serial = strrchr(name->items, '$');
    if (serial && serial[1] && !serial[1 + strspn(serial + 1, "0123456789")] &&
        (size_t)(serial - name->items) >= strlen(lambda) && starts_with(serial - strlen(lambda), lambda))
        text_cut(name, (size_t)(serial - name->items));
}

// Returns the source file below the folders of the class's package, or NULL.
static const char *read_file(struct method_cache *cache, const struct hotspot_vm *vm, const struct method_parts *parts,
                             const char *class_name)
{
    const struct hotspot_layout *layout = &vm->layout;
    uint16_t index = layout->constant_pool.source_file_index == ABSENT
                         ? vm_u16(vm, parts->holder + layout->klass.source_file_index)
                         : vm_u16(vm, parts->pool + layout->constant_pool.source_file_index);
    AUTO_FREE text_buffer file = {0};
    text_append(&file, class_name, (size_t)(base_name(class_name) - class_name));
    if (!add_symbol(vm, pool_entry(vm, parts->pool, index), &file))
        return NULL;
    cache->size += file.count;
    return arena_copy_string(&cache->arena, file.items);
}

// The table follows the bytecodes. Only its own terminator marks its end, so this takes the rest of the ConstMethod.
static void read_lines(struct method_cache *cache, const struct hotspot_vm *vm, uint64_t const_method,
                       struct java_method *method)
{
    uint64_t start = method->code + method->code_size;
    uint64_t end = const_method + vm_u32(vm, const_method + vm->layout.const_method.total_size) * sizeof(uint64_t);
    if (!(vm_u8(vm, const_method + vm->layout.const_method.flags) & HAS_LINE_NUMBERS) || end <= start)
        return;
    size_t size = MIN(end - start, LARGEST_LINE_TABLE);
    uint8_t *table = arena_allocate(&cache->arena, size);
    remote_read(&vm->process->memory, start, table, size);
    method->lines = (struct bytes){table, size};
    cache->size += size;
}

static bool read_method(struct method_cache *cache, const struct hotspot_vm *vm, const struct method_parts *parts,
                        struct java_method *method)
{
    AUTO_FREE text_buffer name = {0};
    if (!add_symbol(vm, parts->class_name, &name))
        return false;
    drop_unstable_suffix(&name);
    method->file = read_file(cache, vm, parts, name.items);
    for (char *slash = name.items; (slash = strchr(slash, '/'));)
        *slash = '.';
    text_add(&name, ".");
    if (!add_symbol(vm, parts->name, &name))
        return false;
    method->name = arena_copy_string(&cache->arena, name.items);
    cache->size += name.count;
    method->pool_cache = parts->pool_cache;
    method->code = parts->const_method + vm->layout.const_method.size;
    method->code_size = vm_u16(vm, parts->const_method + vm->layout.const_method.code_size);
    read_lines(cache, vm, parts->const_method, method);
    return true;
}

static void check(struct method_cache *cache, const struct hotspot_vm *vm, struct java_method *method)
{
    struct method_parts parts;
    // Where nothing is found, the class has gone since the sample, and nothing has taken its place.
    if (read_parts(vm, method->address, &parts)) {
        struct java_method found = {.address = method->address, .identity = XXH3_64bits(&parts, sizeof parts) | 1};
        if (method->identity && vm_may_have_run(vm, method->checked_at))
            found.disputed_at = vm->now;
        if (found.identity != method->identity && read_method(cache, vm, &parts, &found))
            *method = found;
    }
    method->checked_at = vm->now;
}

static struct java_method *entry_of(struct method_cache *cache, uint64_t address)
{
    size_t tables =
        cache->methods.count * sizeof(struct java_method) + cache->frames.count * sizeof(struct method_frame);
    if (cache->size + tables > LARGEST_CACHE)
        method_cache_free(cache);
    return table_entry(&cache->methods, &address);
}

const struct java_method *method_find_interpreted(struct method_cache *cache, const struct hotspot_vm *vm,
                                                  uint64_t address, uint64_t pool_cache)
{
    struct java_method *method = entry_of(cache, address);
    bool fits = method->identity && (!pool_cache || pool_cache == method->pool_cache);
    if (!vm_trusts(vm, method->checked_at, fits ? TRUST_LASTS : 0))
        check(cache, vm, method);
    fits = method->identity && (!pool_cache || pool_cache == method->pool_cache);
    return fits && method->disputed_at != vm->now ? method : NULL;
}

const struct java_method *method_find_compiled(struct method_cache *cache, const struct hotspot_vm *vm,
                                               uint64_t address, uint64_t copied_at)
{
    struct java_method *method = entry_of(cache, address);
    if (method->checked_at < copied_at && !vm->has_ended)
        check(cache, vm, method);
    return method->identity ? method : NULL;
}

static uint32_t read_difference(const struct hotspot_vm *vm, struct cursor *cursor)
{
    uint32_t coded = vm_read_unsigned5(vm, cursor);
    return coded >> 1 ^ -(coded & 1);
}

// Each entry says where a line starts, as differences from the one before. They need not be in order.
static uint32_t line_at(const struct hotspot_vm *vm, const struct java_method *method, uint32_t index)
{
    enum { LONG_ENTRY = 0xff };
    struct cursor table = cursor_over(method->lines, false);
    uint32_t start = 0, line = 0, best_start = 0, best_line = 0;
    for (uint8_t entry; index < method->code_size && (entry = read_u8(&table));) {
        start += entry == LONG_ENTRY ? read_difference(vm, &table) : entry >> 3U;
        line += entry == LONG_ENTRY ? read_difference(vm, &table) : entry & 7U;
        if (start == index)
            return line;
        if (start < index && start >= best_start) {
            best_start = start;
            best_line = line;
        }
    }
    return best_line;
}

uint64_t method_frame(struct method_cache *cache, const struct hotspot_vm *vm, const struct java_method *method,
                      uint32_t index, bool is_inlined)
{
    if (!method)
        return runtime_frame(vm->process, (struct runtime_name){.is_inlined = is_inlined});
    struct method_position position = {method->identity, index, is_inlined};
    struct method_frame *known = table_entry(&cache->frames, &position);
    if (!known->frame)
        known->frame = runtime_frame(
            vm->process, (struct runtime_name){method->name, method->file, line_at(vm, method, index), is_inlined});
    return known->frame;
}

void method_cache_free(struct method_cache *cache)
{
    table_free(&cache->methods);
    table_free(&cache->frames);
    arena_free(&cache->arena);
    *cache = (struct method_cache){0};
}
