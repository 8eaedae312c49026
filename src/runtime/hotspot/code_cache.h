// Finds the blob of generated code at an address, and keeps a copy of it. The copies spare most reads, and serve the
// samples that are unwound after the process has ended. The VM frees blobs and reuses their memory, so a copy that has
// not been checked lately is compared with the blob's header before it is used.
#pragma once

#include "object/x86_encoding.h"
#include "runtime/hotspot/vm.h"

enum blob_kind {
    BLOB_METHOD,        // a compiled Java method
    BLOB_NATIVE_METHOD, // the wrapper of a native method, or an intrinsic of method handles
    BLOB_INTERPRETER,
    BLOB_ADAPTER,  // between the calling conventions of interpreted and compiled code
    BLOB_DISPATCH, // vtable, itable and inline cache stubs, which only pass a call on
    BLOB_STUB,
};

// The frames that one address in a blob stands for.
struct blob_site {
    uint32_t key;
    uint32_t first, count; // in the blob's `frames`
};

struct blob {
    uint64_t start, end, identity, copied_at, checked_at;
    uint64_t disputed_at; // the round in which it took the place of a blob that had just been running
    enum blob_kind kind;
    char name[64];
    uint64_t code_address;
    byte_buffer code;
    uint64_t frame_size; // in bytes, with the return address; 0 if the VM does not know it

    // These are for methods. The addresses are those at which each part begins.
    uint64_t method, body, call_stubs, handlers, deopt_handlers[2];
    uint64_t original_pc_offset; // where a deoptimised frame keeps its program counter
    byte_buffer pc_descriptors, scopes, metadata;

    TABLE(struct blob_site) sites;
    number_vector frames;
};

// The VM has up to three heaps of code.
enum { MOST_CODE_HEAPS = 8 };

// A zeroed cache is empty, and contains no address.
struct code_cache {
    struct code_heap {
        uint64_t start, end, segment_map;
        unsigned segment_shift;
    } heaps[MOST_CODE_HEAPS];
    size_t heap_count;
    VECTOR(struct placed_blob {
        uint64_t start;
        struct blob *blob;
    }) blobs; // in order, and without overlaps
    VECTOR(struct blob *) replaced;
    size_t size; // roughly, in bytes
    uint64_t round;
    size_t copied; // in that round, which bounds the time that garbage can take
};

// Finds the heaps. Returns false if there are none, or they are unsound.
bool code_cache_open(struct code_cache *cache, const struct hotspot_vm *vm);

bool code_cache_contains(const struct code_cache *cache, uint64_t address);

// Returns the blob whose code holds the address, or NULL if that cannot be proven. It lasts until code_cache_trim().
struct blob *code_cache_find(struct code_cache *cache, const struct hotspot_vm *vm, uint64_t address);

static inline bool blob_has_call_before(const struct blob *blob, uint64_t pc)
{
    return x86_has_call_before(bytes_of(&blob->code), pc - blob->code_address);
}

// Frees the blobs that have been replaced, or all if they take too much memory.
void code_cache_trim(struct code_cache *cache);

void code_cache_free(struct code_cache *cache);
