// Decides which probes each mapped file needs for --trace, whichever process maps it.
#pragma once

#include "base/string_table.h"
#include "base/system.h"
#include "record/logger.h"
#include "record/trace/probe_sites.h"
#include "record/trace/selector.h"

enum probe_role {
    // These belong to a traced function.
    SEES_ENTRY,
    SEES_EXIT,
    SEES_BOTH,       // of a function that is too short for two probes
    SEES_RETURN,     // in a caller
    SEES_OWN_RETURN, // in a caller, in place of the exits
    // An exception or a longjmp has arrived.
    SEES_CATCH,
    // At these gates a thread waits, so that we can probe the code that it is about to run.
    SEES_LOAD,
    SEES_FORK,
    SEES_EXEC,
    SEES_NOTHING, // It is there to measure the cost.
};

struct planned_probe {
    uint32_t function; // or NONE
    enum probe_role role;
    struct probe_site site;
    bool is_go, may_tail_call, loops_to_entry;
    // Of an entry: its function's address, and how many probes after it are exits that may move to the callers.
    uint64_t start;
    size_t movable_exits;
};

typedef VECTOR(struct planned_probe) planned_vector;

struct probed_file {
    char *path;
    int descriptor;
    struct stat status;
    struct elf *elf; // NULL unless it is x86-64 code, and then the rest is empty
    struct binary binary;
    planned_vector gates;
    bool is_loader;
    // These are filled in by probe_plan_find_functions().
    bool is_searched;
    planned_vector catches;
    planned_vector probes; // those of one function are neighbours
    bool may_load_code;    // It can load a library or run a program.
};

struct traced_function {
    struct traced_function_key {
        uint32_t name, module;
    } key;
    // The rest is the user's to keep.
    bool is_stopped;
    uint64_t calls, recent_cost;
};

// A zeroed plan may be freed. It must not move.
struct probe_plan {
    const struct logger *logger;
    selector_vector selectors;
    struct x86_decoder *decoder;
    struct search_options no_options;
    struct search_context search;
    VECTOR(struct probed_file *) files;
    struct string_table strings;
    TABLE(struct traced_function) functions;
    struct error refusal; // Its message is empty unless a file has had too many matches, of which none is probed.
};

// `lists` are the values of --trace.
bool probe_plan_init(struct probe_plan *plan, const string_vector *lists, const struct logger *logger,
                     struct error *error);

// Returns the file behind a mapping of a thread's, with its gates; or NULL if it cannot be opened.
struct probed_file *probe_plan_file(struct probe_plan *plan, uint32_t tid, const struct listed_mapping *mapping);

// Plans the probes of the file's traced functions, once. Warns of those that cannot be probed. May set `refusal`.
void probe_plan_find_functions(struct probe_plan *plan, struct probed_file *file);

typedef void symbol_visitor(void *context, const char *name, uint64_t start, uint64_t end, bool is_indirect);

// Visits the file's functions, and any of them several times under its aliases.
void probed_file_visit_symbols(struct probed_file *file, symbol_visitor *visit, void *context);

void probe_plan_free(struct probe_plan *plan);
