#include "symbols/binary.h"

#include "symbols/code_file.h"
#include "symbols/debug_file.h"

static struct search_target target_of(struct binary *binary)
{
    return (struct search_target){&binary->identity, binary->search, &binary->log, binary->code};
}

struct elf *binary_code(struct binary *binary)
{
    if (once_begin(&binary->code_sought)) {
        struct search_target target = target_of(binary);
        binary->code = code_file_find(&target, &binary->is_unverified);
        if (binary->code)
            binary->go = go_table_of(binary->code);
        once_end(&binary->code_sought);
    }
    return binary->code;
}

void binary_set_code(struct binary *binary, struct elf *code)
{
    if (once_begin(&binary->code_sought)) {
        binary->code = code;
        binary->go = go_table_of(code);
        once_end(&binary->code_sought);
    }
}

struct elf *binary_debug(struct binary *binary)
{
    if (binary_code(binary) && once_begin(&binary->debug_sought)) {
        struct search_target target = target_of(binary);
        binary->debug = elf_section(binary->code, ".debug_info") ? binary->code : debug_file_find(&target);
        if (binary->debug) {
            binary->supplement = debug_file_find_supplement(&target, binary->debug);
            binary->package = debug_file_find_package(&target, binary->debug);
        } else {
            binary->mini_debug = debug_file_unpack_mini(binary->code);
        }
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
        bool is_debug_only = segment->file_size < segment->memory_size && !elf_section(elf, ".text");
        uint64_t start = is_debug_only ? binary->identity.first_offset + segment->address % 4096 : segment->offset;
        if (offset - start < (is_debug_only ? segment->memory_size : segment->file_size)) {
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

struct dwarf_unit *binary_find_split_unit(struct binary *binary, struct dwarf_unit *skeleton)
{
    struct search_target target = target_of(binary);
    return debug_file_find_split_unit(&target, binary->debug, binary->package, skeleton);
}

void binary_free(struct binary *binary)
{
    frame_index_free(&binary->eh_frame);
    frame_index_free(&binary->debug_frame);
    elf_close(binary->mini_debug);
    search_log_free(&binary->log);
}
