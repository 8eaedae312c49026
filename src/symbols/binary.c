#include "symbols/binary.h"

#include "base/hash.h"
#include "base/text.h"
#include "symbols/code_file.h"
#include "symbols/debug_file.h"

#include <inttypes.h>

struct elf *binary_code(struct binary *binary)
{
    if (once_begin(&binary->code_sought)) {
        binary->code = find_code_file(binary);
        once_end(&binary->code_sought);
    }
    return binary->code;
}

struct elf *binary_debug(struct binary *binary)
{
    if (binary_code(binary) && once_begin(&binary->debug_sought)) {
        find_debug_files(binary);
        once_end(&binary->debug_sought);
    }
    return binary->debug;
}

bool binary_address_of(struct binary *binary, uint64_t offset, uint64_t *address)
{
    const struct elf *elf = binary_code(binary);
    for (size_t i = 0; elf && i < elf->segment_count; i++) {
        // Only executable segments count: lld's share pages with the others, at different addresses.
        const struct elf_segment *segment = &elf->segments[i];
        if (segment->type != PT_LOAD || !(segment->flags & PF_X))
            continue;
        // A debug file keeps a segment's address but not its offset, which the mapping gives.
        bool hollow = segment->file_size < segment->memory_size && !elf_section(elf, ".text");
        uint64_t start = hollow ? binary->identity.first_offset + segment->address % 4096 : segment->offset;
        if (offset - start < (hollow ? segment->memory_size : segment->file_size)) {
            *address = segment->address + (offset - start);
            return true;
        }
    }
    return false;
}

bool binary_find_frame(struct binary *binary, uint64_t address, struct frame_description *description)
{
    struct elf *code = binary_code(binary);
    return frame_index_find(&binary->eh_frame, code, EH_FRAME, address, description) ||
           frame_index_find(&binary->debug_frame, elf_section(code, ".debug_frame") ? code : binary_debug(binary),
                            DEBUG_FRAME, address, description);
}

char *binary_plain_path(const struct binary_identity *identity)
{
    size_t mark = ends_with(identity->path, " (deleted)") ? strlen(" (deleted)") : 0;
    return format_string("%.*s", (int)(strlen(identity->path) - mark), identity->path);
}

char *binary_store_name(const struct binary *binary, const char *file)
{
    const struct binary_identity *identity = &binary->identity;
    if (identity->build_id.size)
        return format_string("build-id/%.40s/%s", build_id_hex(&identity->build_id).text, file);
    uint64_t path = XXH64(identity->path, strlen(identity->path), 0);
    return format_string("path/%016" PRIx64 "-%" PRIu64 "-%" PRIu64 "/%s", path, identity->inode, identity->generation,
                         file);
}

void binary_free(struct binary *binary)
{
    frame_index_free(&binary->eh_frame);
    frame_index_free(&binary->debug_frame);
    elf_close(binary->mini_debug);
    search_log_free(&binary->log);
}
