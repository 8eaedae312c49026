// Has a running .NET process write its perf map and its jitdump, through the diagnostic socket of .NET 8 and later.
// Only the jitdump names precompiled code.
#pragma once

#include <stdbool.h>
#include <stdint.h>

// A process that writes those files because we have asked it to.
struct dotnet_request {
    uint32_t pid, inner_pid;
    int socket_file; // an O_PATH descriptor
    int directory;   // where the files are
    bool is_saved;   // A recording has taken what they hold.
    // The process empties its jitdump and writes it anew at each renewal.
    uint32_t renewals;        // that it has finished
    int renewal;              // the connection on which one is under way, or -1
    uint32_t dump_descriptor; // the process's own, when last seen
    uint64_t next_renewal, pause;
};

// Returns whether a mapping of this path shows that its process runs .NET.
bool is_dotnet_mapping(const char *path);

// Asks the process, unless it runs no .NET or already writes such a file. Returns whether the request must be ended
// with dotnet_request_end(). `problem` becomes NULL, or a constant string that says why its code will lack names.
bool dotnet_request_begin(struct dotnet_request *request, uint32_t pid, const char **problem);

// Asks again if the process has given up its jitdump, as .NET 10 does at each block of stubs that it reserves. The new
// file has all the code that is loaded, dated now. Unless `waits`, this does not block, and asks ever more seldom.
void dotnet_request_renew(struct dotnet_request *request, bool waits);

// Tells the process to stop, if it still runs, and frees the request.
void dotnet_request_end(struct dotnet_request *request, bool deletes_files);
