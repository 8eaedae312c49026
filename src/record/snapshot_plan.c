#include "record/snapshot_plan.h"

#include "base/text.h"

#include <unistd.h>

enum { SMALL_SECTION_SIZE = 1 << 20 };

// In the order in which they are taken.
enum section_use { USE_ESSENTIAL, USE_CODE, USE_DEBUG_INFO, USE_NONE };

// Whether it is one of the DWARF sections that give inlined frames and lines.
static bool is_wanted_dwarf(const char *name)
{
    static const char *const prefixes[] = {"info",    "abbrev", "str",      "line",     "addr",
                                           "aranges", "ranges", "rnglists", "cu_index", "sup"};
    const char *kind = starts_with(name, ".debug_")    ? name + strlen(".debug_")
                       : starts_with(name, ".zdebug_") ? name + strlen(".zdebug_")
                                                       : "";
    for (size_t i = 0; i < COUNT_OF(prefixes); i++)
        if (starts_with(kind, prefixes[i]))
            return true;
    return false;
}

static enum section_use use_of(const struct elf_section *section)
{
    static const char *const tables[] = {".eh_frame",         ".eh_frame_hdr", ".debug_frame", ".zdebug_frame",
                                         ".gcc_except_table", ".rela.plt",     ".rel.plt",     ".gnu_debugdata"};
    if (is_wanted_dwarf(section->name))
        return USE_DEBUG_INFO;
    if (section->size <= SMALL_SECTION_SIZE || section->type == SHT_SYMTAB || section->type == SHT_DYNSYM ||
        section->type == SHT_STRTAB || ends_with(section->name, ".gopclntab") ||
        is_one_of(section->name, tables, COUNT_OF(tables)))
        return USE_ESSENTIAL;
    return section->flags & SHF_EXECINSTR ? USE_CODE : USE_NONE;
}

static void add_extent(struct snapshot_plan *plan, const struct elf *elf, uint64_t offset, uint64_t size)
{
    uint64_t page = (uint64_t)getpagesize(), file_size = elf->file.bytes.size;
    if (!size || offset >= file_size)
        return;
    uint64_t end = offset + MIN(size, file_size - offset);
    vector_push(&plan->extents,
                (struct snapshot_extent){offset / page * page, MIN((end + page - 1) / page * page, file_size)});
}

static void add_sections(struct snapshot_plan *plan, const struct elf *elf, uint64_t budget)
{
    uint64_t sizes[USE_NONE + 1] = {0};
    for (size_t i = 0; i < elf->section_count; i++)
        if (elf->sections[i].type != SHT_NOBITS)
            sizes[use_of(&elf->sections[i])] += MIN(elf->sections[i].size, elf->file.bytes.size);
    bool is_kept[USE_NONE + 1] = {[USE_ESSENTIAL] = true};
    uint64_t total = sizes[USE_ESSENTIAL];
    for (enum section_use use = USE_CODE; use < USE_NONE; use++) {
        is_kept[use] = !sizes[use] || total + sizes[use] <= budget;
        total += is_kept[use] ? sizes[use] : 0;
        plan->is_partial |= !is_kept[use];
    }
    for (uint32_t i = 0; i < elf->section_count; i++) {
        const struct elf_section *section = &elf->sections[i];
        if (section->type != SHT_NOBITS && is_kept[use_of(section)])
            add_extent(plan, elf, section->offset, section->size);
        else if (section->type != SHT_NOBITS)
            vector_push(&plan->omitted_sections, i);
    }
}

// Without section headers, the notes and the unwind tables are somewhere in the segments.
static void add_segments(struct snapshot_plan *plan, const struct elf *elf, uint64_t budget)
{
    for (size_t i = 0; i < elf->segment_count; i++) {
        const struct elf_segment *segment = &elf->segments[i];
        bool fits = segment->file_size <= budget;
        plan->is_partial |= !fits;
        budget -= fits ? segment->file_size : 0;
        add_extent(plan, elf, segment->offset, fits ? segment->file_size : 0);
    }
}

static int compare_extents(const void *a, const void *b)
{
    const struct snapshot_extent *first = a, *second = b;
    return COMPARE(first->start, second->start);
}

static void merge_extents(struct snapshot_plan *plan)
{
    vector_sort(&plan->extents, compare_extents);
    size_t count = 0;
    for_each (extent, &plan->extents) {
        if (count && extent->start <= plan->extents.items[count - 1].end)
            plan->extents.items[count - 1].end = MAX(plan->extents.items[count - 1].end, extent->end);
        else
            plan->extents.items[count++] = *extent;
    }
    plan->extents.count = count;
    for_each (extent, &plan->extents)
        plan->size += extent->end - extent->start;
}

void snapshot_plan_init(struct snapshot_plan *plan, const struct elf *elf, uint64_t budget)
{
    *plan = (struct snapshot_plan){0};
    if (elf->file.bytes.size <= SNAPSHOT_BUDGET) {
        add_extent(plan, elf, 0, elf->file.bytes.size);
    } else {
        add_extent(plan, elf, 0, sizeof(Elf64_Ehdr));
        add_extent(plan, elf, elf->start, sizeof(Elf64_Ehdr));
        add_extent(plan, elf, elf->segment_table.offset, elf->segment_count * elf->segment_table.entry_size);
        add_extent(plan, elf, elf->section_table.offset, elf->section_count * elf->section_table.entry_size);
        (elf->section_count ? add_sections : add_segments)(plan, elf, budget);
    }
    merge_extents(plan);
}

void snapshot_plan_free(struct snapshot_plan *plan)
{
    vector_free(&plan->extents);
    vector_free(&plan->omitted_sections);
}
