// Names for the recorded kernel and its modules, from whichever kallsyms is known to be that kernel's.
//
// The kernel's identity has the path "[kernel.kallsyms]SYMBOL", and `first_offset` is where that symbol lay. That tells
// how far the kernel was moved at boot.
#pragma once

#include "object/symbol_match.h"
#include "symbols/binary.h"
#include "symbols/kallsyms.h"

enum kallsyms_origin {
    KALLSYMS_OPTION,
    KALLSYMS_STORE,
    KALLSYMS_FOLDER,
    KALLSYMS_PERF_CACHE,
    KALLSYMS_SYMFS,
    KALLSYMS_RUNNING,
    KALLSYMS_ORIGIN_COUNT
};

// Filled on first use.
struct kallsyms_source {
    struct once sought;
    bool usable;
    char *place;
    struct file file;
    struct kallsyms table;
    uint64_t slide; // recorded address minus the one in the table
};

struct kernel {
    struct binary *image;
    struct kallsyms_source sources[KALLSYMS_ORIGIN_COUNT];
};

// Whether this machine runs the kernel with this build id or, if there is none, this release.
bool is_running_kernel(const struct build_id *id, const char *release);
struct build_id running_kernel_build_id(void);

// The first usable source, or NULL. Reading one takes a while, so it pays to call this early, on a thread of its own.
const struct kallsyms_source *kernel_kallsyms(struct kernel *kernel);

// Recorded address minus the one in vmlinux. Fails if there is no vmlinux to be used.
bool kernel_image_slide(struct kernel *kernel, uint64_t *slide);

// Offers the symbols of the kernel, at their recorded addresses, or those of a module, from RELOCATABLE_BASE on.
// Returns the source that had them, or NULL.
const struct kallsyms_source *kernel_offer_symbols(struct kernel *kernel, const struct binary *binary,
                                                   struct symbol_match *match, struct arena *names);

// "snd_hda" for "/lib/modules/…/snd-hda.ko.xz" and "[snd_hda]", as a string to free().
char *kernel_module_name(const char *path);

void kernel_free(struct kernel *kernel);
