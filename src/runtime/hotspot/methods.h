// Names Java methods, and finds their lines. A method is known by the address of its Method structure. The VM reuses
// that address after it has unloaded the class, so what is cached is checked again after each garbage collection.
#pragma once

#include "runtime/hotspot/vm.h"

// A bytecode index that lies in no method.
#define NO_BYTECODE UINT32_MAX

struct java_method {
    uint64_t address;
    uint64_t identity; // a hash of the structures that name it; 0 if no method is there
    uint64_t checked_at;
    uint64_t disputed_at; // the round in which it took the place of a method that had just been running
    uint32_t code_size;
    uint64_t code;       // the address of its bytecodes
    uint64_t pool_cache; // its class's ConstantPoolCache, to which its interpreted frames point too
    const char *name, *file;
    struct bytes lines; // as the VM has compressed them
};

// A zeroed cache is empty.
struct method_cache {
    TABLE(struct java_method) methods;
    TABLE(struct method_frame) frames;
    struct arena arena;
    size_t size; // roughly, in bytes
};

// These return the method at an address, which is valid until the next call, or NULL if none can be proven. A method
// that an interpreted frame points to must have the frame's `pool_cache`, unless that is 0. One that compiled code
// points to lives as long as that code, which was there at `copied_at`.
const struct java_method *method_find_interpreted(struct method_cache *cache, const struct hotspot_vm *vm,
                                                  uint64_t address, uint64_t pool_cache);
const struct java_method *method_find_compiled(struct method_cache *cache, const struct hotspot_vm *vm,
                                               uint64_t address, uint64_t copied_at);

// Returns the frame of a method at a bytecode index. If `method` is NULL, the frame is unnamed.
uint64_t method_frame(struct method_cache *cache, const struct hotspot_vm *vm, const struct java_method *method,
                      uint32_t index, bool is_inlined);

void method_cache_free(struct method_cache *cache);
