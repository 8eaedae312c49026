// V8's builtins: the interpreter, inline caches, Array.prototype.sort and the like. They are generated code that is
// embedded in the binary, and V8 may run them from a second mapping or a copy near the code that it generates.
#pragma once

#include "base/table.h"
#include "runtime/v8/frame_shape.h"

enum v8_role {
    V8_ROLE_NONE,        // It is ordinary native code.
    V8_ROLE_VISIBLE,     // It has a frame of its own in the profile.
    V8_ROLE_PLUMBING,    // It runs, enters or leaves an unoptimized function, which is shown in its place.
    V8_ROLE_HANDLER,     // It is plumbing that works in a finished interpreted frame, or in a stub's frame above one.
    V8_ROLE_DEOPTIMIZER, // It is visible, and works in the frame of the optimized function that called it.
    V8_ROLE_UNKNOWN,     // The binary is stripped.
};

// What is known of one instruction.
struct v8_site {
    uint64_t address;
    enum v8_role role;
    struct v8_shape shape;
};

struct v8_builtin {
    uint64_t start, end;
    enum v8_role role;
};

// Addresses are those of the ELF file.
struct v8_builtins {
    struct binary *binary;
    VECTOR(struct v8_builtin) sorted; // empty if the binary is stripped
    uint64_t start, end;              // All builtins lie within these.
    TABLE(struct v8_site) sites;
};

// The binary's code must have been found, and the binary must outlive the result.
void v8_builtins_init(struct v8_builtins *builtins, struct binary *binary);
void v8_builtins_free(struct v8_builtins *builtins);

// Describes an instruction of the binary. The result is cached.
struct v8_site v8_builtins_site(struct v8_builtins *builtins, uint64_t address);

// Whether this is the address to which bytecode handlers return.
bool v8_builtins_is_dispatch(const struct v8_builtins *builtins, uint64_t address);

// The pages of one process that have been compared with the builtins. A zeroed table is empty.
struct v8_copied_page {
    uint64_t page, original; // `original` is 0 if the page is no copy.
};

typedef TABLE(struct v8_copied_page) v8_copied_pages;

// Returns the address in the ELF file of which the process has a copy at `address`, or 0.
uint64_t v8_builtins_original(const struct v8_builtins *builtins, v8_copied_pages *pages, const struct remote *memory,
                              uint64_t address);
