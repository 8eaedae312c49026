#include "runtime/hotspot/scopes.h"

#include "base/text.h"

enum { DEEPEST_INLINING = 256, MOST_FLAGS = 4096 };

struct pc_descriptor {
    int64_t pc_offset; // of the end of the code that it describes
    uint32_t scope;    // an offset in the blob's scopes, or 0
};

static struct pc_descriptor descriptor_at(const struct hotspot_vm *vm, const struct blob *blob, size_t index)
{
    uint64_t start = index * vm->layout.pc_descriptor.size;
    struct cursor pc = cursor_at(bytes_of(&blob->pc_descriptors), start + vm->layout.pc_descriptor.pc_offset, false);
    struct cursor scope =
        cursor_at(bytes_of(&blob->pc_descriptors), start + vm->layout.pc_descriptor.scope_offset, false);
    return (struct pc_descriptor){(int32_t)read_u32(&pc), read_u32(&scope)};
}

// Returns the first descriptor at or after the address. Past the last one it is zero.
static struct pc_descriptor find_descriptor(const struct hotspot_vm *vm, const struct blob *blob, uint64_t pc)
{
    size_t low = 0, high = blob->pc_descriptors.count / MAX(vm->layout.pc_descriptor.size, 1);
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (descriptor_at(vm, blob, middle).pc_offset < (int64_t)(pc - blob->code_address))
            low = middle + 1;
        else
            high = middle;
    }
    return descriptor_at(vm, blob, low);
}

bool scopes_describe(const struct hotspot_vm *vm, const struct blob *blob, uint64_t pc)
{
    struct pc_descriptor descriptor = find_descriptor(vm, blob, pc);
    return descriptor.scope && (uint64_t)descriptor.pc_offset == pc - blob->code_address;
}

void scopes_add_frames(struct method_cache *methods, const struct hotspot_vm *vm, const struct blob *blob,
                       uint64_t address, number_vector *frames)
{
    size_t first = frames->count;
    uint32_t scope = address < blob->body ? 0 : find_descriptor(vm, blob, address + 1).scope;
    // A scope is its caller's offset, its method's number from 1, and its bytecode index from -1 for the entry.
    while (scope && frames->count - first < DEEPEST_INLINING) {
        struct cursor cursor = cursor_at(bytes_of(&blob->scopes), scope, false);
        uint32_t caller = vm_read_unsigned5(vm, &cursor), number = vm_read_unsigned5(vm, &cursor);
        uint32_t index = vm_read_unsigned5(vm, &cursor);
        struct cursor entry = cursor_at(bytes_of(&blob->metadata), (number - 1) * sizeof(uint64_t), false);
        uint64_t method = read_u64(&entry);
        if (cursor.failed || caller >= scope)
            break;
        vector_push(frames, method_frame(methods, vm, method_find(methods, vm, method, 0), index - !!index, caller));
        if (!caller)
            return;
        scope = caller;
    }
    frames->count = first;
    vector_push(frames, method_frame(methods, vm, method_find(methods, vm, blob->method, 0),
                                     address < blob->body ? 0 : NO_BYTECODE, false));
}

bool scopes_are_exact(const struct hotspot_vm *vm)
{
    const struct hotspot_layout *layout = &vm->layout;
    uint64_t flag = vm_word(vm, layout->statics.flags), count = vm_word(vm, layout->statics.flag_count);
    for (size_t i = 0; i < MIN(count, MOST_FLAGS); i++, flag += layout->flag.size) {
        const char *name = hotspot_constant(vm->process, vm_word(vm, flag + layout->flag.name));
        if (name && equal_strings(name, "DebugNonSafepoints"))
            return vm_u8(vm, vm_word(vm, flag + layout->flag.address));
    }
    return false;
}
