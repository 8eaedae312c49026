#include "runtime/hotspot/code_cache.h"

#include "base/hash.h"
#include "base/text.h"

enum { LARGEST_BLOB = 8 << 20, LARGEST_CACHE = 128 << 20, MOST_COPIED_IN_ROUND = 32 << 20 };
enum { MOST_HOPS = 4096, FREE_SEGMENT = 0xff };

// Up to JDK 19 a sweeper frees code too. It needs several passes, and then another method must be compiled there.
#define TRUST_LASTS (15 * NANOSECONDS_PER_MILLISECOND)

bool code_cache_open(struct code_cache *cache, const struct hotspot_vm *vm)
{
    const struct hotspot_layout *layout = &vm->layout;
    uint64_t array = vm_word(vm, layout->statics.heaps), items = vm_word(vm, array + layout->array.data);
    size_t count = vm_u32(vm, array + layout->array.length);
    if (count > MOST_CODE_HEAPS)
        return false;
    for (size_t i = 0; i < count; i++) {
        uint64_t heap = vm_word(vm, items + i * sizeof heap), memory = heap + layout->code_heap.memory;
        struct code_heap found = {
            .start = vm_word(vm, memory + layout->space.low_boundary),
            .end = vm_word(vm, memory + layout->space.high_boundary),
            .segment_map = vm_word(vm, heap + layout->code_heap.segment_map + layout->space.low_boundary),
            .segment_shift = vm_u32(vm, heap + layout->code_heap.segment_shift),
        };
        if (!found.start || found.end - found.start > UINT32_MAX || found.segment_shift > 16)
            return false;
        cache->heaps[i] = found;
    }
    cache->heap_count = count;
    return count > 0;
}

static const struct code_heap *heap_at(const struct code_cache *cache, uint64_t address)
{
    for (const struct code_heap *heap = cache->heaps; heap < cache->heaps + cache->heap_count; heap++)
        if (address >= heap->start && address < heap->end)
            return heap;
    return NULL;
}

bool code_cache_contains(const struct code_cache *cache, uint64_t address)
{
    return heap_at(cache, address);
}

// The map has a byte for each segment, which says how far to go back towards the start of its block. Returns 0 if the
// address is in none.
static uint64_t find_start(const struct code_heap *heap, const struct hotspot_vm *vm, uint64_t address)
{
    uint64_t segment = (address - heap->start) >> heap->segment_shift;
    for (int hops = 0; hops < MOST_HOPS; hops++) {
        uint8_t back = vm_u8(vm, heap->segment_map + segment);
        if (back == FREE_SEGMENT || back > segment)
            break;
        if (!back)
            return heap->start + (segment << heap->segment_shift) + vm->layout.heap_block.size;
        segment -= back;
    }
    return 0;
}

// Returns a hash that no other blob at this address has had, or 0 if none is there.
static uint64_t identify(const struct hotspot_vm *vm, const struct blob *blob)
{
    const struct hotspot_layout *layout = &vm->layout;
    if (vm_u8(vm, blob->start - layout->heap_block.size + layout->heap_block.used) != true)
        return 0;
    bool is_method = blob->kind == BLOB_METHOD || blob->kind == BLOB_NATIVE_METHOD;
    uint64_t parts[] = {
        vm_word(vm, blob->start + layout->blob.name),
        vm_u32(vm, blob->start + layout->blob.size),
        is_method ? vm_u32(vm, blob->start + layout->nmethod.compile_id) : 0,
    };
    return XXH3_64bits(parts, sizeof parts) | 1;
}

// Most names are constants, but the VM also builds some.
static bool read_name(const struct hotspot_vm *vm, struct blob *blob)
{
    uint64_t address = vm_word(vm, blob->start + vm->layout.blob.name);
    const char *constant = hotspot_constant(vm->process, address);
    for (size_t i = 0; i < sizeof blob->name - 1; i++) {
        uint8_t byte = constant ? (uint8_t)constant[i] : vm_u8(vm, address + i);
        if (byte < ' ' || byte > '~')
            return !byte && i > 0;
        blob->name[i] = (char)byte;
    }
    return true;
}

static enum blob_kind kind_of(const char *name)
{
    static const struct {
        const char *name;
        enum blob_kind kind;
    } kinds[] = {
        {"nmethod", BLOB_METHOD},          {"native nmethod", BLOB_NATIVE_METHOD},
        {"Interpreter", BLOB_INTERPRETER}, {"I2C/C2I adapters", BLOB_ADAPTER},
        {"vtable chunks", BLOB_DISPATCH},  {"InlineCacheBuffer", BLOB_DISPATCH},
    };
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if (equal_strings(name, kinds[i].name))
            return kinds[i].kind;
    return BLOB_STUB;
}

static bool copy_range(const struct hotspot_vm *vm, uint64_t start, uint64_t end, byte_buffer *copy)
{
    return end - start <= LARGEST_BLOB && remote_read_buffer(&vm->process->memory, start, end - start, copy);
}

// Returns the address for which a field of the blob holds an offset.
static uint64_t part_at(const struct hotspot_vm *vm, const struct blob *blob, uint64_t field)
{
    return blob->start + vm_u32(vm, blob->start + field);
}

// Up to JDK 22, the debug information follows the code.
static bool copy_inner_debug_info(const struct hotspot_vm *vm, struct blob *blob)
{
    const struct hotspot_layout *layout = &vm->layout;
    uint64_t scopes = vm_word(vm, blob->start + layout->nmethod.scopes_begin);
    uint64_t descriptors = part_at(vm, blob, layout->nmethod.pcs_offset);
    blob->deopt_handlers[0] = vm_word(vm, blob->start + layout->nmethod.deopt_handler);
    blob->deopt_handlers[1] = vm_word(vm, blob->start + layout->nmethod.deopt_method_handle_handler);
    return copy_range(vm, part_at(vm, blob, layout->nmethod.metadata_offset), scopes, &blob->metadata) &&
           copy_range(vm, scopes, descriptors, &blob->scopes) &&
           copy_range(vm, descriptors, part_at(vm, blob, layout->nmethod.dependencies_offset), &blob->pc_descriptors);
}

// JDK 23 moved the scopes out of the code cache, and JDK 25 the metadata.
static bool copy_outer_debug_info(const struct hotspot_vm *vm, struct blob *blob)
{
    const struct hotspot_layout *layout = &vm->layout;
    uint64_t immutable = vm_word(vm, blob->start + layout->nmethod.immutable_data);
    uint64_t descriptors = immutable + vm_u32(vm, blob->start + layout->nmethod.pcs_offset);
    uint64_t scopes = immutable + vm_u32(vm, blob->start + layout->nmethod.scopes_offset);
    uint64_t metadata, metadata_end = blob->end;
    if (layout->blob.mutable_data == ABSENT) {
        metadata =
            part_at(vm, blob, layout->blob.data_offset) + vm_u16(vm, blob->start + layout->nmethod.metadata_offset);
    } else {
        uint64_t mutable = vm_word(vm, blob->start + layout->blob.mutable_data);
        metadata = mutable + vm_u32(vm, blob->start + layout->blob.relocation_size);
        metadata_end = mutable + vm_u32(vm, blob->start + layout->blob.mutable_size);
    }
    blob->deopt_handlers[0] = part_at(vm, blob, layout->nmethod.deopt_handler);
    blob->deopt_handlers[1] = part_at(vm, blob, layout->nmethod.deopt_method_handle_handler);
    return copy_range(vm, metadata, metadata_end, &blob->metadata) &&
           copy_range(vm, descriptors, scopes, &blob->pc_descriptors) &&
           copy_range(vm, scopes, immutable + vm_u32(vm, blob->start + layout->nmethod.immutable_size), &blob->scopes);
}

static bool read_compiled_method(const struct hotspot_vm *vm, struct blob *blob)
{
    const struct hotspot_layout *layout = &vm->layout;
    int16_t frame_complete = (int16_t)vm_u16(vm, blob->start + layout->blob.frame_complete);
    blob->body = blob->code_address + (uint64_t)MAX(frame_complete, 0);
    blob->call_stubs = part_at(vm, blob, layout->nmethod.stub_offset);
    blob->handlers = part_at(vm, blob, layout->nmethod.exception_offset);
    blob->original_pc_offset = vm_u32(vm, blob->start + layout->nmethod.original_pc);
    return layout->nmethod.immutable_data == ABSENT ? copy_inner_debug_info(vm, blob) : copy_outer_debug_info(vm, blob);
}

// Fills in the blob at `start`. Returns false unless it is sound, and its code holds the address.
static bool read_blob(const struct hotspot_vm *vm, uint64_t address, struct blob *blob)
{
    const struct hotspot_layout *layout = &vm->layout;
    uint64_t code_end = part_at(vm, blob, layout->blob.data_offset);
    blob->end = part_at(vm, blob, layout->blob.size);
    blob->code_address = layout->blob.code_begin == ABSENT ? part_at(vm, blob, layout->blob.code_offset)
                                                           : vm_word(vm, blob->start + layout->blob.code_begin);
    if (blob->code_address < blob->start || address < blob->code_address || address >= code_end ||
        code_end > blob->end || !read_name(vm, blob))
        return false;
    blob->kind = kind_of(blob->name);
    blob->identity = identify(vm, blob);
    blob->copied_at = blob->checked_at = vm->now;
    int32_t frame_words = (int32_t)vm_u32(vm, blob->start + layout->blob.frame_size);
    blob->frame_size = (uint64_t)MAX(frame_words, 0) * sizeof(uint64_t);
    if (blob->kind == BLOB_METHOD || blob->kind == BLOB_NATIVE_METHOD)
        blob->method = vm_word(vm, blob->start + layout->nmethod.method);
    return blob->identity && (blob->kind != BLOB_METHOD || read_compiled_method(vm, blob)) &&
           copy_range(vm, blob->code_address, code_end, &blob->code);
}

static void free_blob(struct blob *blob)
{
    vector_free(&blob->code);
    vector_free(&blob->pc_descriptors);
    vector_free(&blob->scopes);
    vector_free(&blob->metadata);
    table_free(&blob->sites);
    vector_free(&blob->frames);
    free(blob);
}

static size_t size_of(const struct blob *blob)
{
    return sizeof *blob + blob->code.capacity + blob->pc_descriptors.capacity + blob->scopes.capacity +
           blob->metadata.capacity;
}

static size_t count_blobs_up_to(const struct code_cache *cache, uint64_t address)
{
    return count_up_to(cache->blobs.items, cache->blobs.count, sizeof *cache->blobs.items, address);
}

static void insert(struct code_cache *cache, const struct hotspot_vm *vm, struct blob *blob)
{
    size_t end = count_blobs_up_to(cache, blob->end - 1), first = end;
    for (; first > 0 && cache->blobs.items[first - 1].blob->end > blob->start; first--) {
        struct blob *old = cache->blobs.items[first - 1].blob;
        if (vm_may_have_run(vm, old->checked_at))
            blob->disputed_at = vm->now;
        vector_push(&cache->replaced, old);
    }
    vector_reserve(&cache->blobs, 1);
    memmove(cache->blobs.items + first + 1, cache->blobs.items + end,
            (cache->blobs.count - end) * sizeof *cache->blobs.items);
    cache->blobs.items[first] = (struct placed_blob){blob->start, blob};
    cache->blobs.count = cache->blobs.count - (end - first) + 1;
    cache->size += size_of(blob);
}

static struct blob *load(struct code_cache *cache, const struct hotspot_vm *vm, uint64_t address)
{
    if (cache->round != vm->now)
        cache->copied = 0;
    cache->round = vm->now;
    const struct code_heap *heap = heap_at(cache, address);
    if (!heap || cache->copied > MOST_COPIED_IN_ROUND)
        return NULL;
    struct blob *blob = allocate(1, sizeof *blob);
    blob->start = find_start(heap, vm, address);
    bool is_sound = blob->start && read_blob(vm, address, blob);
    cache->copied += size_of(blob);
    if (!is_sound) {
        free_blob(blob);
        return NULL;
    }
    insert(cache, vm, blob);
    return blob;
}

struct blob *code_cache_find(struct code_cache *cache, const struct hotspot_vm *vm, uint64_t address)
{
    size_t count = count_blobs_up_to(cache, address);
    struct blob *blob = count ? cache->blobs.items[count - 1].blob : NULL;
    if (blob && address >= blob->end)
        blob = NULL;
    if (blob && !vm_trusts(vm, blob->checked_at, TRUST_LASTS)) {
        if (identify(vm, blob) == blob->identity) {
            blob->checked_at = vm->now;
        } else {
            // If nothing has taken its place, a blob that has just been running was freed after the sample.
            struct blob *successor = load(cache, vm, address);
            blob = successor || !vm_may_have_run(vm, blob->checked_at) ? successor : blob;
        }
    } else if (!blob && !vm->has_ended) {
        blob = load(cache, vm, address);
    }
    return blob && blob->disputed_at != vm->now && address - blob->code_address < blob->code.count ? blob : NULL;
}

static void free_blobs(struct code_cache *cache)
{
    for_each (placed, &cache->blobs)
        free_blob(placed->blob);
    cache->blobs.count = cache->size = 0;
}

void code_cache_trim(struct code_cache *cache)
{
    for_each (blob, &cache->replaced)
        free_blob(*blob);
    cache->replaced.count = 0;
    if (cache->size > LARGEST_CACHE)
        free_blobs(cache);
}

void code_cache_free(struct code_cache *cache)
{
    code_cache_trim(cache);
    free_blobs(cache);
    vector_free(&cache->blobs);
    vector_free(&cache->replaced);
}
