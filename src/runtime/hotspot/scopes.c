#include "runtime/hotspot/scopes.h"

#include "base/text.h"

enum { DEEPEST_INLINING = 256, MOST_FLAGS = 4096 };

struct pc_descriptor {
    int64_t pc_offset; // of the end of the code that it describes
    uint32_t scope;    // an offset in the blob's scopes, or 0
};

struct scope {
    uint64_t method;
    uint32_t index; // of the bytecode
};

static struct pc_descriptor descriptor_at(const struct hotspot_vm *vm, const struct blob *blob, size_t index)
{
    uint64_t start = index * vm->layout.pc_descriptor.size;
    struct cursor pc = cursor_at(bytes_of(&blob->pc_descriptors), start + vm->layout.pc_descriptor.pc_offset, false);
    struct cursor scope =
        cursor_at(bytes_of(&blob->pc_descriptors), start + vm->layout.pc_descriptor.scope_offset, false);
    return (struct pc_descriptor){(int32_t)read_u32(&pc), read_u32(&scope)};
}

// Returns the index of the first descriptor at or after the address. Past the last one, descriptors are zero.
static size_t find_descriptor(const struct hotspot_vm *vm, const struct blob *blob, uint64_t pc)
{
    size_t low = 0, high = blob->pc_descriptors.count / MAX(vm->layout.pc_descriptor.size, 1);
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (descriptor_at(vm, blob, middle).pc_offset < (int64_t)(pc - blob->code_address))
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

bool scopes_describe(const struct hotspot_vm *vm, const struct blob *blob, uint64_t pc)
{
    struct pc_descriptor descriptor = descriptor_at(vm, blob, find_descriptor(vm, blob, pc));
    return descriptor.scope && (uint64_t)descriptor.pc_offset == pc - blob->code_address;
}

// Reads a scope and its callers, innermost first. Returns how many there are, or 0 if they are unsound.
static size_t read_scopes(const struct hotspot_vm *vm, const struct blob *blob, uint32_t offset,
                          struct scope scopes[DEEPEST_INLINING])
{
    size_t count = 0;
    // A scope is its caller's offset, its method's number from 1, and its bytecode index from -1 for the entry.
    while (offset) {
        struct cursor cursor = cursor_at(bytes_of(&blob->scopes), offset, false);
        uint32_t caller = vm_read_unsigned5(vm, &cursor), number = vm_read_unsigned5(vm, &cursor);
        uint32_t index = vm_read_unsigned5(vm, &cursor);
        struct cursor entry = cursor_at(bytes_of(&blob->metadata), (number - 1) * sizeof(uint64_t), false);
        if (cursor.failed || count == DEEPEST_INLINING)
            return 0;
        scopes[count++] = (struct scope){read_u64(&entry), index ? index - 1 : 0};
        offset = caller;
    }
    return count;
}

// Counts the outer scopes, at least 1, that are the same calls as at another descriptor.
static size_t count_shared(const struct hotspot_vm *vm, const struct blob *blob, const struct scope *scopes,
                           size_t count, struct pc_descriptor other)
{
    struct scope others[DEEPEST_INLINING];
    size_t other_count = read_scopes(vm, blob, other.scope, others), shared = 1;
    while (shared < MIN(count, other_count) && scopes[count - shared].index == others[other_count - shared].index &&
           scopes[count - shared - 1].method == others[other_count - shared - 1].method)
        shared++;
    return shared;
}

void scopes_add_frames(struct method_cache *methods, const struct hotspot_vm *vm, const struct blob *blob,
                       uint64_t address, number_vector *frames)
{
    struct scope scopes[DEEPEST_INLINING];
    size_t position = find_descriptor(vm, blob, address + 1), first = 0;
    struct pc_descriptor next = descriptor_at(vm, blob, position);
    size_t count = address < blob->body ? 0 : read_scopes(vm, blob, next.scope, scopes);
    uint64_t described = blob->code_address + (uint64_t)next.pc_offset;
    // A poll closes the loop that leads up to it. A call says nothing about the code before it, which may be a whole
    // loop of another method, so that code gets only the methods that enclose it on both sides.
    if (count && !vm->has_exact_scopes && described != address + 1 && blob_has_call_before(blob, described))
        first = count - count_shared(vm, blob, scopes, count, descriptor_at(vm, blob, position - !!position));
    if (!count)
        scopes[count++] = (struct scope){blob->method, address < blob->body ? 0 : NO_BYTECODE};
    for (size_t i = first; i < count; i++) {
        const struct java_method *method = method_find_compiled(methods, vm, scopes[i].method, blob->copied_at);
        vector_push(frames, method_frame(methods, vm, method, scopes[i].index, i + 1 < count));
    }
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
