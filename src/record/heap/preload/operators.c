// Stands in for C++'s operators new and delete, which jemalloc and mimalloc serve without calling malloc(). Exceptions
// pass through these frames. One leaves `outer_stream` set until the next call, which adds no bias.
#include "record/heap/preload/sampling.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>

// Each operator takes at most three words, and ignores the registers of those that it does not take.
typedef void *new_operator(size_t size, uintptr_t second, uintptr_t third);
typedef void delete_operator(void *block, uintptr_t second, uintptr_t third);

// clang-format off
#define FOR_EACH_NEW(apply) \
    apply(nwm, false) apply(nwmRKSt9nothrow_t, false) \
    apply(nam, false) apply(namRKSt9nothrow_t, false) \
    apply(nwmSt11align_val_t, true) apply(nwmSt11align_val_tRKSt9nothrow_t, true) \
    apply(namSt11align_val_t, true) apply(namSt11align_val_tRKSt9nothrow_t, true)
#define FOR_EACH_DELETE(apply) \
    apply(dlPv) apply(dlPvm) apply(dlPvRKSt9nothrow_t) \
    apply(daPv) apply(daPvm) apply(daPvRKSt9nothrow_t) \
    apply(dlPvSt11align_val_t) apply(dlPvmSt11align_val_t) apply(dlPvSt11align_val_tRKSt9nothrow_t) \
    apply(daPvSt11align_val_t) apply(daPvmSt11align_val_t) apply(daPvSt11align_val_tRKSt9nothrow_t)
// clang-format on

#define DECLARE_NEW(name, is_aligned) new_operator *(name);
#define DECLARE_DELETE(name) delete_operator *(name);
#define LOOK_UP(name, ...) next.name = dlsym(RTLD_NEXT, "_Z" #name);

// These stay NULL in a program that starts without C++. If it loads some later, the operators work as the standard
// library's do.
static struct {
    FOR_EACH_NEW(DECLARE_NEW)
    FOR_EACH_DELETE(DECLARE_DELETE)
} next;

// A program's own malloc() may come before ours. Then its mappings are counted, and no blocks may be.
static bool counts_blocks;

__attribute__((constructor, cold)) static void look_up_operators(void)
{
    static bool has_begun;
    if (has_begun)
        return;
    has_begun = true;
    int error_number = errno;
    // What is allocated here, such as the message of a failed lookup, is not the program's doing.
    thread_sampler.is_muted = true;
    if (dlsym(RTLD_NEXT, "_Znwm")) {
        FOR_EACH_NEW(LOOK_UP)
        FOR_EACH_DELETE(LOOK_UP)
    }
    while (dlerror())
        continue;
    counts_blocks = sampling_sees_malloc();
    thread_sampler.is_muted = false;
    errno = error_number;
}

// Only the caller's own C++ library can run its new handler and throw its bad_alloc.
__attribute__((cold)) static new_operator *operator_of(const void *caller, const char *name, new_operator *ours)
{
    Dl_info module;
    void *handle = dladdr(caller, &module) ? dlopen(module.dli_fname, RTLD_LAZY | RTLD_NOLOAD) : NULL;
    new_operator *found = handle ? dlsym(handle, name) : NULL;
    if (handle)
        dlclose(handle);
    if (found && found != ours)
        return found;
    // A tail call has hidden the caller.
    handle = dlopen("libstdc++.so.6", RTLD_LAZY | RTLD_NOLOAD);
    handle = handle ? handle : dlopen("libc++.so.1", RTLD_LAZY | RTLD_NOLOAD);
    if (!handle || !(found = dlsym(handle, name)))
        abort();
    return found;
}

static void *allocate_plainly(size_t size, size_t alignment)
{
    void *block = NULL;
    if (alignment <= sizeof block)
        return malloc(size ? size : 1);
    return posix_memalign(&block, alignment, size ? size : 1) == 0 ? block : NULL;
}

#define HAS_NEXT(name) (!unlikely(!next.name) || (look_up_operators(), next.name))

#define DEFINE_NEW(name, is_aligned)                                                                                   \
    EXPORTED new_operator operator_##name __asm__("_Z" #name);                                                         \
    void *operator_##name(size_t size, uintptr_t second, uintptr_t third)                                              \
    {                                                                                                                  \
        thread_sampler.outer_stream = CALLERS_STREAM;                                                                  \
        void *block = !HAS_NEXT(name) ? allocate_plainly(size, (is_aligned) ? second : 0)                              \
                      : counts_blocks ? COUNTED(next.name(size, second, third), size)                                  \
                                      : next.name(size, second, third);                                                \
        thread_sampler.outer_stream = NULL;                                                                            \
        return block || next.name ? block : operator_of(CALLER, "_Z" #name, operator_##name)(size, second, third);     \
    }

#define DEFINE_DELETE(name)                                                                                            \
    EXPORTED delete_operator operator_##name __asm__("_Z" #name);                                                      \
    void operator_##name(void *block, uintptr_t second, uintptr_t third)                                               \
    {                                                                                                                  \
        if (sampling_may_hold(block))                                                                                  \
            sampling_release(block);                                                                                   \
        if (HAS_NEXT(name))                                                                                            \
            next.name(block, second, third);                                                                           \
        else                                                                                                           \
            free(block);                                                                                               \
    }

FOR_EACH_NEW(DEFINE_NEW)
FOR_EACH_DELETE(DEFINE_DELETE)
