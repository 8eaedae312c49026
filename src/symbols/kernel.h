// Finds the symbols of the recorded kernel and its modules, in whichever kallsyms can be shown to be that kernel's.
//
// The kernel's identity has the path "[kernel.kallsyms]SYMBOL", and `first_offset` is the recorded address of that
// symbol. The two tell how far the kernel was moved at boot, which is its slide.
#pragma once

#include "object/symbol_match.h"
#include "symbols/binary.h"
#include "symbols/kallsyms.h"

// The places that may have a kallsyms, in the order of preference.
enum kallsyms_origin {
    KALLSYMS_OPTION,
    KALLSYMS_SYMBOLS_FOLDER,
    KALLSYMS_KCORE_DIR,
    KALLSYMS_PERF_CACHE,
    KALLSYMS_SYMFS,
    KALLSYMS_RUNNING,
    KALLSYMS_ORIGIN_COUNT
};

// The kallsyms from one place. It is loaded and validated on first use.
struct kallsyms_source {
    struct once sought;
    bool usable;
    char *place;
    struct file file;
    struct kallsyms table;
    uint64_t slide; // recorded address minus the one in the table
};

// Set `image`, which is borrowed, and zero the rest. Threads may share it.
struct kernel {
    struct binary *image;
    struct kallsyms_source sources[KALLSYMS_ORIGIN_COUNT];
};

// Returns whether this machine runs the kernel with this build id or, if either id is unknown, this release.
bool is_running_kernel(const struct build_id *id, const char *release);

// The id has no size if it cannot be read.
struct build_id running_kernel_build_id(void);

// Returns the first usable source, or NULL. Reading one is slow, so it pays to call this early on another thread.
const struct kallsyms_source *kernel_kallsyms(struct kernel *kernel);

// Sets `slide` to a recorded address minus the same address in vmlinux. Returns false if no vmlinux is to be used.
bool kernel_image_slide(struct kernel *kernel, uint64_t *slide);

// Opens the memory of the recorded boot: the copy that `perf record --kcore` made, or else /proc/kcore. Returns a
// descriptor and sets the symbols that go with it, or returns -1.
int kernel_open_kcore(struct kernel *kernel, const struct kallsyms **symbols);

// Offers the symbols of the kernel, at their recorded addresses, or those of a module, from RELOCATABLE_BASE on.
// Returns the source that had them, or NULL.
const struct kallsyms_source *kernel_offer_symbols(struct kernel *kernel, const struct binary *binary,
                                                   struct symbol_match *match, struct arena *names);

// Returns "snd_hda" for "/lib/modules/…/snd-hda.ko.xz" and for "[snd_hda]", as a string to free().
char *kernel_module_name(const char *path);

void kernel_free(struct kernel *kernel);
