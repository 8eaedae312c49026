// Stands in for the malloc family and for mmap. Each call goes on to the function that the program would have called,
// so its blocks are exactly those of its own allocator.
#include "record/heap/preload/redirect.h"
#include "record/heap/preload/sampling.h"

#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <malloc.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/mman.h>

// clang-format off
#define FOR_MALLOC_FAMILY(apply) \
    apply(free) apply(malloc) apply(calloc) apply(realloc) apply(posix_memalign) apply(aligned_alloc) apply(memalign) \
    apply(valloc) apply(pvalloc)
#define FOR_EACH_FUNCTION(apply) FOR_MALLOC_FAMILY(apply) apply(mmap) apply(munmap) apply(mremap) apply(mprotect)
// clang-format on

#define DECLARE(name) __typeof__(name) *(name);
#define LOOK_UP(name) next.name = dlsym(RTLD_NEXT, #name);
#define LIST(name) {#name, &next.name},

static struct {
    FOR_EACH_FUNCTION(DECLARE)
} next;

static const struct wrapper wrappers[] = {FOR_MALLOC_FAMILY(LIST){"reallocarray", NULL}};
enum { WRAPPER_COUNT = sizeof wrappers / sizeof *wrappers };

static bool can_redirect;
static uintptr_t allocator_start, allocator_size; // of its code

static int find_allocator(struct dl_phdr_info *module, size_t size, void *its_malloc)
{
    (void)size;
    for (const ElfW(Phdr) *segment = module->dlpi_phdr; segment < module->dlpi_phdr + module->dlpi_phnum; segment++) {
        uintptr_t start = module->dlpi_addr + segment->p_vaddr;
        if (segment->p_type == PT_LOAD && (uintptr_t)its_malloc - start < segment->p_memsz) {
            allocator_start = start;
            allocator_size = segment->p_memsz;
            return true;
        }
    }
    return false;
}

// The first call comes before there is a second thread. Before glibc 2.34, dlsym() itself calls calloc(), but can do
// without the memory.
__attribute__((cold)) static void look_up_functions(void)
{
    static bool has_begun;
    if (has_begun)
        return;
    has_begun = true;
    int error_number = errno;
    FOR_EACH_FUNCTION(LOOK_UP)
    errno = error_number;
}

#define HAS_NEXT(name) (!unlikely(!next.name) || (look_up_functions(), next.name))
#define ALLOCATE(size, name, ...) (HAS_NEXT(name) ? COUNTED(next.name(__VA_ARGS__), size) : NULL)

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the C library's names are reserved.

// Whether the allocator's malloc() is known to call none of our other functions, which would count its block again.
static _Atomic enum { MALLOC_UNTRIED, MALLOC_PLAIN, MALLOC_NESTS } malloc_kind;

__attribute__((noinline)) static void *malloc_slowly(size_t size, struct gap_stream *stream)
{
    if (!HAS_NEXT(malloc))
        return NULL;
    uint64_t count = thread_sampler.count;
    void *block = next.malloc(size);
    if (thread_sampler.count != count)
        malloc_kind = MALLOC_NESTS;
    else if (malloc_kind == MALLOC_UNTRIED)
        malloc_kind = MALLOC_PLAIN;
    return sampling_count(block, size, count, stream);
}

// A block that cannot be a sample is counted first, so that the call becomes a jump.
EXPORTED void *malloc(size_t size)
{
    struct gap_stream *stream = CALLERS_STREAM;
    if (unlikely(size >= (uint64_t)stream->left || malloc_kind != MALLOC_PLAIN))
        return malloc_slowly(size, stream);
    sampling_advance(stream, size);
    return next.malloc(size);
}

EXPORTED void *calloc(size_t count, size_t size)
{
    return ALLOCATE(count * size, calloc, count, size);
}

EXPORTED void *aligned_alloc(size_t alignment, size_t size)
{
    return ALLOCATE(size, aligned_alloc, alignment, size);
}

EXPORTED void *memalign(size_t alignment, size_t size)
{
    return ALLOCATE(size, memalign, alignment, size);
}

EXPORTED void *valloc(size_t size)
{
    return ALLOCATE(size, valloc, size);
}

EXPORTED void *pvalloc(size_t size)
{
    return ALLOCATE(size, pvalloc, size);
}

EXPORTED int posix_memalign(void **block, size_t alignment, size_t size)
{
    uint64_t count = thread_sampler.count;
    int failure = HAS_NEXT(posix_memalign) ? next.posix_memalign(block, alignment, size) : ENOMEM;
    if (!failure)
        sampling_count(*block, size, count, CALLERS_STREAM);
    return failure;
}

// This is apart from free(), which then needs no frame.
__attribute__((noinline)) static void free_slowly(void *block)
{
    sampling_release(block);
    if (HAS_NEXT(free))
        next.free(block);
}

EXPORTED void free(void *block)
{
    if (sampling_may_hold(block) || unlikely(!next.free))
        free_slowly(block);
    else
        next.free(block);
}

// The old block is released, and the new one is allocated with its whole size, whether or not it has moved.
EXPORTED void *realloc(void *old, size_t size)
{
    if (!sampling_may_hold(old) || !sampling_forget(old))
        return ALLOCATE(size, realloc, old, size);
    uint64_t time = sender_now(), count = thread_sampler.count;
    void *block = next.realloc(old, size);
    if (block || !size)
        sender_send((struct heap_event){MESSAGE_FREED, .time = time, .address = (uintptr_t)old});
    else
        sampling_remember(old);
    return sampling_count(block, size, count, CALLERS_STREAM);
}

// mimalloc has its own, which would bypass realloc().
EXPORTED void *reallocarray(void *old, size_t count, size_t size)
{
    if (!__builtin_mul_overflow(count, size, &size))
        return realloc(old, size);
    errno = ENOMEM;
    return NULL;
}

// What the allocator maps, it hands out as blocks, which are counted instead.
static bool is_reported(const void *caller)
{
    if (!sender_connect())
        return false;
    if (!allocator_size) {
        can_redirect = redirect_is_possible(wrappers, WRAPPER_COUNT);
        dl_iterate_phdr(find_allocator, can_redirect ? redirect_own_malloc() : (void *)next.malloc);
    }
    return (uintptr_t)caller - allocator_start >= allocator_size;
}

// The search for the allocator takes a lock, so it is done before the program has threads or signal handlers.
__attribute__((constructor)) static void prepare(void)
{
    look_up_functions();
    is_reported(NULL);
    if (!sender_connect() || !redirect_own_malloc())
        return;
    int error_number = errno;
    if (!can_redirect || !redirect(wrappers, WRAPPER_COUNT)) {
        dl_iterate_phdr(find_allocator, (void *)next.malloc);
        if (!sampling_sees_malloc())
            sender_send((struct heap_event){.kind = MESSAGE_BYPASSED});
    }
    errno = error_number;
}

// A mapping can be released in parts, which only the recorder keeps track of. So it hears of the unsampled ones too.
static void report_mapping(struct gap_stream *stream, struct heap_event event)
{
    event.is_sample = sampling_advance(stream, event.size) && sampling_renew(stream);
    sender_send(event);
}

EXPORTED void *mmap(void *address, size_t size, int protection, int flags, int descriptor, off_t offset)
{
    if (!HAS_NEXT(mmap))
        return MAP_FAILED;
    void *memory = next.mmap(address, size, protection, flags, descriptor, offset);
    if (memory == MAP_FAILED || !is_reported(CALLER))
        return memory;
    if (flags & MAP_ANONYMOUS && protection != PROT_NONE)
        report_mapping(CALLERS_STREAM, (struct heap_event){MESSAGE_MAPPED, .address = (uintptr_t)memory, .size = size});
    else if (flags & MAP_ANONYMOUS)
        sender_send((struct heap_event){MESSAGE_RESERVED, .address = (uintptr_t)memory, .size = size});
    else if (flags & MAP_FIXED)
        sender_send((struct heap_event){MESSAGE_UNMAPPED, .address = (uintptr_t)memory, .size = size});
    return memory;
}

EXPORTED __typeof__(mmap) mmap64 __attribute__((alias("mmap")));

EXPORTED int munmap(void *memory, size_t size)
{
    if (!HAS_NEXT(munmap))
        return -1;
    // A tail call hides the caller, so the allocator's own are reported too. The recorder ignores those.
    uint64_t time = sender_connect() ? sender_now() : 0;
    int result = next.munmap(memory, size);
    if (time && result == 0)
        sender_send((struct heap_event){MESSAGE_UNMAPPED, .time = time, .address = (uintptr_t)memory, .size = size});
    return result;
}

// Runtimes such as V8 reserve addresses first, and obtain the memory by making it accessible.
EXPORTED int mprotect(void *memory, size_t size, int protection)
{
    int result = HAS_NEXT(mprotect) ? next.mprotect(memory, size, protection) : -1;
    if (result != 0 || !is_reported(CALLER))
        return result;
    if (protection != PROT_NONE)
        report_mapping(CALLERS_STREAM,
                       (struct heap_event){MESSAGE_PROTECTED, .address = (uintptr_t)memory, .size = size});
    else
        sender_send((struct heap_event){MESSAGE_BARRED, .address = (uintptr_t)memory, .size = size});
    return result;
}

EXPORTED void *mremap(void *old, size_t old_size, size_t size, int flags, ...)
{
    va_list arguments;
    va_start(arguments, flags);
    void *wanted = flags & ~MREMAP_MAYMOVE ? va_arg(arguments, void *) : NULL;
    va_end(arguments);
    if (!HAS_NEXT(mremap))
        return MAP_FAILED;
    uint64_t time = is_reported(CALLER) ? sender_now() : 0;
    void *memory = next.mremap(old, old_size, size, flags, wanted);
    if (time && memory != MAP_FAILED)
        report_mapping(CALLERS_STREAM,
                       (struct heap_event){MESSAGE_REMAPPED, .address = (uintptr_t)memory, .size = size,
                                           .old_address = (uintptr_t)old, .old_size = old_size, .old_time = time});
    return memory;
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
