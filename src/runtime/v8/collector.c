#include "runtime/v8/collector.h"

#include "base/clock.h"
#include "base/system.h"
#include "object/x86_encoding.h"

// V8 aligns its pages, and each begins with a header.
enum { PAGE_ALIGNMENT = 256 << 10 };

// The pointers that lead to a heap, and from there to its isolate, lie within this many bytes of their structures.
enum { POINTER_REACH = 16 * V8_WORD };

static struct cursor code_of(struct elf *elf, const char *name)
{
    uint64_t address = elf_symbol_address(elf, SHT_DYNSYM, name);
    address = address ? address : elf_symbol_address(elf, SHT_SYMTAB, name);
    return cursor_over(address ? elf_bytes_at(elf, address) : (struct bytes){0}, false);
}

static bool is_addition(const struct x86_encoding *instruction)
{
    return (instruction->opcode == 0x81 || instruction->opcode == 0x83) && instruction->extension == 0;
}

static bool increments_counter(const struct x86_encoding *instruction)
{
    bool is_inc = instruction->opcode == 0xff && instruction->extension == 0;
    return (is_inc || (is_addition(instruction) && instruction->immediate == 1)) && !instruction->is_wide &&
           instruction->operand == X86_OPERAND_BASED;
}

// Returns the first instruction of a kind before the function's first `ret`, or zeros.
static struct x86_encoding find_instruction(struct cursor code, bool (*is_wanted)(const struct x86_encoding *))
{
    enum { RET = 0xc3, MOST_INSTRUCTIONS = 200 };
    struct x86_encoding instruction;
    for (size_t i = 0; i < MOST_INSTRUCTIONS && x86_split(code, &instruction) && instruction.opcode != RET; i++) {
        if (is_wanted(&instruction))
            return instruction;
        cursor_skip(&code, instruction.length);
    }
    return (struct x86_encoding){0};
}

// Heap::MarkCompact() increments only the count. The other function passes a call on from the isolate to its heap.
void v8_collector_find_layout(struct elf *elf, struct v8_layout *layout)
{
    struct cursor collects = code_of(elf, "_ZN2v88internal4Heap11MarkCompactEv"),
                  passes_on = code_of(elf, "_ZN2v87Isolate24AddNearHeapLimitCallbackEPFmPvmmES1_");
    if (cursor_left(&collects))
        layout->heap.collections = (uint32_t)find_instruction(collects, increments_counter).displacement;
    layout->heap.in_isolate = (uint32_t)find_instruction(passes_on, is_addition).immediate;
}

// Returns the heap to which one of a structure's first words points, or 0. A heap points back to its isolate.
static uint64_t heap_among(const struct v8_heap *heap, uint64_t structure)
{
    for (uint64_t field = structure; field < structure + POINTER_REACH; field += V8_WORD) {
        uint64_t candidate = remote_word(heap->memory, field), isolate = candidate - heap->layout->heap.in_isolate;
        for (uint64_t offset = 0; candidate % V8_WORD == 0 && offset < POINTER_REACH; offset += V8_WORD)
            if (remote_word(heap->memory, candidate + offset) == isolate && isolate)
                return candidate;
    }
    return 0;
}

// A page's header points to its heap, or since V8 12 to metadata that does so.
static uint64_t find_heap(const struct v8_heap *heap, uint64_t object)
{
    uint64_t page = object - object % PAGE_ALIGNMENT, found = heap_among(heap, page);
    return found ? found : heap_among(heap, remote_word(heap->memory, page + V8_WORD));
}

// The count is read past the cache, so that it is newer than all that the caller has read.
static void update(struct v8_collector *collector, struct v8_isolate *isolate)
{
    const struct v8_heap *heap = collector->heap;
    uint32_t count;
    if (!remote_read_afresh(heap->memory, isolate->heap + heap->layout->heap.collections, &count, sizeof count))
        count = NONE;
    if (count != isolate->collections) {
        *isolate = (struct v8_isolate){isolate->heap, count, clock_now(CLOCK_MONOTONIC)};
        collector->era++;
    }
}

void v8_collector_poll(struct v8_collector *collector)
{
    enum { MOST_ISOLATES = 256 }; // A thread has one, unless its memory misleads us.
    if (collector->isolates.count > MOST_ISOLATES)
        v8_collector_clear(collector);
    for_each (isolate, &collector->isolates)
        update(collector, isolate);
    collector->polled_era = collector->era;
}

bool v8_is_as_sampled(struct v8_collector *collector, uint64_t object)
{
    uint64_t heap = find_heap(collector->heap, object);
    if (!heap)
        return false;
    struct v8_isolate *isolate = table_entry(&collector->isolates, &heap);
    update(collector, isolate);
    collector->settled_at = isolate->settled_at;
    // The heap of a thread that has ended may be another's by now.
    return collector->process->sample_time >= isolate->settled_at &&
           thread_exists(collector->process->pid, collector->process->sample_tid);
}

bool v8_last_sight_stands(const struct v8_collector *collector, uint64_t object)
{
    return !collector->has_reused_address && remote_has_ended(collector->heap->memory, v8_address(object, 0));
}

void v8_collector_clear(struct v8_collector *collector)
{
    table_free(&collector->isolates);
    collector->era++;
}
