#include "analysis/call_site.h"

#include "analysis/origin.h"
#include "base/text.h"

// A stack's call site is its innermost frame of the highest rank, so even a program that the user did not build has
// one.
enum rank {
    RANK_MARKER,
    RANK_KERNEL,
    RANK_STANDARD,  // a language's standard library
    RANK_INSTALLED, // a package, or an interpreter
    RANK_BUILT,     // in a file that the user has built, which may include a static C library
    RANK_SOURCE,    // such code that has a source line, or a script
};

static bool starts_with_any(const char *text, const char *const *prefixes, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (starts_with(text, prefixes[i]))
            return true;
    return false;
}

static bool is_standard_library(const struct profile *profile, const struct frame *frame)
{
    static const char *const modules[] = {"libc.",     "libc-",  "libpthread", "librt.",  "ld-",
                                          "libstdc++", "libc++", "libgcc_s",   "libgomp", "[vdso]"};
    static const char *const names[] = {
        "_start",    "std::", "<std::", "core::", "<core::", "alloc::", "<alloc::", "runtime.", "syscall.",
        "internal/", "sync.", "time.",  "os.",    "net.",    "java.",   "jdk.",     "sun."};
    static const char *const files[] = {"/usr/include/", "/rustc/", "/usr/lib/", "node:"};
    const char *name = profile_text(profile, frame->name), *file = profile_text(profile, frame->file);
    const char *module = frame->module == NONE ? "" : profile_text(profile, profile->modules.items[frame->module].name);
    return starts_with_any(module, modules, COUNT_OF(modules)) || starts_with_any(name, names, COUNT_OF(names)) ||
           starts_with_any(file, files, COUNT_OF(files)) || strstr(file, "/lib/python3") ||
           (frame->kind == FRAME_USER && starts_with(name, "__"));
}

static enum rank rank_of(const struct profile *profile, const struct frame *frame)
{
    if (frame->kind == FRAME_MARKER || frame->kind == FRAME_KERNEL)
        return frame->kind == FRAME_MARKER ? RANK_MARKER : RANK_KERNEL;
    if (is_standard_library(profile, frame))
        return RANK_STANDARD;
    if (frame->kind == FRAME_JIT)
        return RANK_SOURCE;
    enum origin origin =
        frame->module == NONE ? ORIGIN_UNKNOWN : origin_of(profile, &profile->modules.items[frame->module]);
    if (origin == ORIGIN_DISTRIBUTION || origin == ORIGIN_PREBUILT || origin == ORIGIN_DOTNET)
        return RANK_INSTALLED;
    return frame->line ? RANK_SOURCE : RANK_BUILT;
}

uint8_t *rank_frames(const struct profile *profile)
{
    uint8_t *ranks = allocate(profile->frames.count, sizeof *ranks);
    for (size_t i = 0; i < profile->frames.count; i++)
        ranks[i] = (uint8_t)rank_of(profile, &profile->frames.items[i]);
    return ranks;
}

// The kernel takes the CPU away on its way back to user mode, and at the points where it offers to.
static bool was_preempted(const struct profile *profile, uint32_t stack)
{
    static const char *const preemptions[] = {"exit_to_user_mode", "irqentry_exit",    "syscall_exit_to_user_mode",
                                              "do_notify_resume",  "preempt_schedule", "__cond_resched"};
    for (; stack != EMPTY_STACK; stack = stack_at(&profile->stacks, stack).caller) {
        const struct frame *frame = profile_top_frame(profile, stack);
        const char *name = profile_text(profile, frame->name);
        // A signal stops a thread on the same way back.
        if (frame->kind != FRAME_KERNEL || equal_strings(name, "get_signal"))
            return false;
        if (starts_with_any(name, preemptions, COUNT_OF(preemptions)))
            return true;
    }
    return false;
}

bool is_heap_profile(const struct profile *profile)
{
    return profile->unit.kind == UNIT_BYTES || profile->unit.kind == UNIT_ALLOCATIONS;
}

struct call_site find_call_site(const struct profile *profile, const uint8_t *ranks, uint32_t stack)
{
    struct call_site site = {NULL, is_heap_profile(profile) ? "[allocator]" : "[unknown]"};
    const char *callee = site.waited_in;
    bool is_in_system_call = false;
    uint8_t best = 0;
    for (uint32_t rest = stack; rest != EMPTY_STACK; rest = stack_at(&profile->stacks, rest).caller) {
        uint32_t number = stack_at(&profile->stacks, rest).frame;
        const struct frame *frame = &profile->frames.items[number];
        if (!site.caller || ranks[number] > best) {
            site = (struct call_site){frame, callee};
            best = ranks[number];
        }
        // For code that enters the kernel itself, the system call's name says more than the entry code's.
        if (frame->kind != FRAME_KERNEL || !is_in_system_call)
            callee = profile_text(profile, frame->name);
        is_in_system_call |= frame->kind == FRAME_KERNEL && strstr(callee, "_sys_");
    }
    if (was_preempted(profile, stack))
        site.waited_in = "[preempted]";
    return site;
}
