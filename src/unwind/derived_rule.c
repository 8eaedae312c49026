#include "unwind/derived_rule.h"

#include "base/sort.h"
#include "base/table.h"
#include "object/plt.h"
#include "unwind/symbolic_path.h"

enum { MOST_INSTRUCTIONS = 16384, MOST_FORKS = 512 };

struct branch {
    uint64_t end;
    struct value stack_pointer;
};

// The state of one search for a rule.
struct search {
    const struct x86_decoder *decoder;
    struct binary *binary;
    struct function_ranges *functions;
    struct function_range entered;        // the function from whose entry the paths start, or zeros
    VECTOR(struct path) forks;            // the branches that were not taken
    TABLE(struct branch) visited;         // the branches that have been met
    bool has_disagreed;                   // Two paths have come to one place with different stack pointers.
    struct usual_depth at_computed_jumps; // whose targets are not known
};

enum progress { PATH_GOES_ON, PATH_RETURNS, PATH_IS_LOST };

static void note_depth(struct usual_depth *usual, struct value stack_pointer)
{
    bool agrees = !usual->is_set || values_equal(usual->stack_pointer, stack_pointer);
    *usual = (struct usual_depth){true, agrees ? stack_pointer : unknown_value};
}

static struct value *find_call(struct path *path)
{
    for (struct value *call = path->calls; call < path->calls + path->call_count; call++)
        if (call->symbol == path->registers[RSP].symbol)
            return call;
    return NULL;
}

// Each new window is much larger than the last, so a file is read only a few times.
static void widen_window(struct function_ranges *functions, uint64_t address)
{
    enum { FIRST_MARGIN = 256 << 10, GROWTH = 8 };
    uint64_t margin = MAX(MIN(functions->size, UINT64_MAX / GROWTH) * GROWTH, FIRST_MARGIN);
    functions->start = address - MIN(address, margin);
    functions->size = address + MIN(margin, UINT64_MAX - address) - functions->start;
}

FLATTENED static void read_functions(struct function_ranges *functions, struct elf *code)
{
    struct function_range before = {0};
    functions->sorted.count = 0;
    struct elf_symbol_table table = elf_symbols(code, SHT_SYMTAB);
    if (!table.count)
        table = elf_symbols(code, SHT_DYNSYM);
    for (size_t i = 0; i < table.count; i++) {
        struct elf_symbol symbol = elf_symbol_at(&table, i);
        if (symbol.address < before.start || symbol.type != STT_FUNC || symbol.section == SHN_UNDEF)
            continue;
        struct function_range function = {symbol.address, symbol.address + symbol.size, symbol.binding != STB_LOCAL};
        if (symbol.address < functions->start)
            before = function;
        else if (symbol.address - functions->start <= functions->size)
            vector_push(&functions->sorted, function);
    }
    if (before.end)
        vector_push(&functions->sorted, before);
    vector_sort_by_number(&functions->sorted);
}

// Returns the last function that starts at or before the address, or zeros.
static struct function_range function_before(struct function_ranges *functions, struct elf *code, uint64_t address)
{
    if (!functions->size || address - functions->start > functions->size) {
        widen_window(functions, address);
        read_functions(functions, code);
    }
    size_t count =
        count_up_to(functions->sorted.items, functions->sorted.count, sizeof(struct function_range), address);
    return count ? functions->sorted.items[count - 1] : (struct function_range){0};
}

// A call that never returns may end its function. Returns false if the path has run into the next one.
static bool pass_call(const struct search *search, struct path *path)
{
    struct function_range function = function_before(search->functions, search->binary->code, path->address);
    struct frame_description next;
    if (path->address == function.start || path->address == function.end ||
        (binary_find_frame(search->binary, path->address, &next) && next.start == path->address))
        return false;
    if (path->address < function.end)
        return true;
    struct value *call = find_call(path);
    if (call)
        call->offset = MAX(call->offset, path->registers[RSP].offset);
    else if (path->call_count < MOST_CALLS)
        path->calls[path->call_count++] = path->registers[RSP];
    else
        return false;
    return true;
}

// Without symbols, the next function shows by its return: it takes the word that was on top of the stack at the call.
// The ABI's alignment lets no function make a call with its return address there.
static enum progress leave_function(struct path *path)
{
    const struct value *call = find_call(path);
    return call && call->offset >= path->registers[RSP].offset ? PATH_IS_LOST : PATH_RETURNS;
}

static enum progress take_branch(struct search *search, struct path *path, struct x86_instruction instruction)
{
    size_t known = search->visited.count;
    struct branch *branch = table_entry(&search->visited, &path->address);
    if (search->visited.count == known) {
        search->has_disagreed |= !values_equal(branch->stack_pointer, path->registers[RSP]);
        return PATH_IS_LOST;
    }
    branch->stack_pointer = path->registers[RSP];
    // Loops jump backwards and exits lie ahead, so the further address is tried first.
    uint64_t near = MIN(path->address, instruction.target), far = MAX(path->address, instruction.target);
    if (instruction.flow == X86_CONDITIONAL && search->forks.count < MOST_FORKS) {
        vector_push(&search->forks, *path);
        vector_last(&search->forks)->address = near;
    }
    path->address = instruction.flow == X86_JUMP ? instruction.target : far;
    // A jump to the PLT, or to the start of code that has CFI, is a tail call.
    struct frame_description other;
    if (plt_section_at(search->binary->code, path->address) && instruction.flow == X86_JUMP)
        return leave_function(path);
    if (binary_find_frame(search->binary, path->address, &other))
        return other.start == path->address && path->address == instruction.target ? leave_function(path)
                                                                                   : PATH_IS_LOST;
    return PATH_GOES_ON;
}

// An indirect jump may belong to a switch. It leaves its function if it ends an epilogue, or is all that there is.
static bool is_tail_call(const struct search *search, const struct path *path, struct x86_instruction instruction)
{
    if (instruction.flow != X86_INDIRECT_JUMP)
        return false;
    uint64_t address = path->address - instruction.length;
    return path->follows_pop || function_before(search->functions, search->binary->code, address).start == address;
}

// Takes an instruction after which the next address is not known.
static enum progress end_path(struct search *search, struct path *path, struct x86_instruction instruction,
                              const struct x86_effect *effect)
{
    if (instruction.flow == X86_RETURN || effect->jumps_through_got || is_tail_call(search, path, instruction))
        return leave_function(path);
    if (instruction.flow == X86_INDIRECT_JUMP)
        note_depth(&search->at_computed_jumps, path->registers[RSP]);
    return PATH_IS_LOST;
}

static enum progress advance(struct search *search, struct path *path)
{
    struct x86_effect effect;
    struct x86_instruction instruction =
        x86_decode_effect(search->decoder, elf_bytes_at(search->binary->code, path->address), path->address, &effect);
    if (path->follows_call && !pass_call(search, path))
        return PATH_IS_LOST;
    if (path->follows_call)
        note_depth(&path->after_calls, path->registers[RSP]);
    path->address += instruction.length;
    path->follows_call = instruction.flow == X86_CALL || instruction.flow == X86_INDIRECT_CALL;
    if (instruction.flow == X86_INDIRECT_JUMP && effect.source != X86_NO_REGISTER &&
        path->registers[effect.source].symbol == ENTRY)
        instruction = (struct x86_instruction){
            .flow = X86_JUMP, .target = search->entered.start + (uint64_t)path->registers[effect.source].offset};
    if (instruction.flow == X86_JUMP || instruction.flow == X86_CONDITIONAL) {
        path_apply(path, &effect);
        return take_branch(search, path, instruction);
    }
    if (path->follows_call || instruction.flow == X86_FAR_CALL)
        effect = (struct x86_effect){.target = X86_NO_REGISTER,
                                     .source = X86_NO_REGISTER,
                                     .clobbers =
                                         path->follows_call ? (uint16_t) ~(CALLEE_SAVED | 1 << RSP) : effect.clobbers,
                                     .traps = effect.traps};
    else if (instruction.flow != X86_NO_BRANCH)
        return end_path(search, path, instruction, &effect);
    path->follows_pop = effect.kind == X86_POP;
    path_apply(path, &effect);
    // A later jump may go to this label.
    if (effect.takes_address && effect.fixed_address >= search->entered.start &&
        effect.fixed_address < search->entered.end)
        path->registers[__builtin_ctz(effect.clobbers)] =
            value_plus((struct value){ENTRY, 0}, (int64_t)(effect.fixed_address - search->entered.start));
    return effect.traps ? PATH_IS_LOST : PATH_GOES_ON;
}

// Returns false if no branch is left to try.
static bool backtrack(struct search *search, struct path *path)
{
    if (!search->forks.count)
        return false;
    *path = search->forks.items[--search->forks.count];
    return true;
}

static void search_free(struct search *search)
{
    vector_free(&search->forks);
    table_free(&search->visited);
}

// Tries one path after another, until one is about to return.
static const struct unwind_rule *search_to_return(struct search *search, struct path path, struct arena *arena)
{
    for (size_t i = 0; i < MOST_INSTRUCTIONS; i++) {
        enum progress progress = advance(search, &path);
        if (progress == PATH_RETURNS)
            return path_rule_at_return(&path, arena);
        if (progress == PATH_IS_LOST && !backtrack(search, &path))
            break;
    }
    return NULL;
}

// A call may never return, and what follows it is then the target of a computed jump. The frame must fit both.
static bool may_be_jump_target(const struct search *search, const struct path *path)
{
    struct usual_depth calls = path->after_calls, jumps = search->at_computed_jumps;
    return calls.is_set && jumps.is_set &&
           (calls.stack_pointer.symbol == UNKNOWN || !values_equal(calls.stack_pointer, jumps.stack_pointer));
}

// A return address shows that its call is under way. An instruction that runs shows only that something led there.
static struct path arrive(struct path path, bool is_return_address)
{
    if (path.follows_call && !is_return_address)
        note_depth(&path.after_calls, path.registers[RSP]);
    return path;
}

// Follows all paths from the function's entry. They must agree on the stack pointer wherever they meet, which they do
// not after alloca() or a loop of pushes.
static const struct unwind_rule *search_from_entry(struct search *search, uint64_t goal, bool follows_call,
                                                   struct arena *arena)
{
    struct path path = path_from(search->entered.start, false), found = {.registers[RSP] = unknown_value};
    for (size_t i = 0; i < MOST_INSTRUCTIONS && !search->has_disagreed; i++) {
        if (path.address == goal && found.address == goal)
            search->has_disagreed = !values_equal(path.registers[RSP], found.registers[RSP]);
        else if (path.address == goal)
            found = arrive(path, follows_call);
        if (advance(search, &path) != PATH_GOES_ON && !backtrack(search, &path))
            return search->has_disagreed || may_be_jump_target(search, &found) ? NULL
                                                                               : path_rule_after_entry(&found, arena);
    }
    return NULL;
}

const struct unwind_rule *derive_rule(const struct x86_decoder *decoder, struct binary *binary,
                                      struct function_ranges *functions, uint64_t address, bool follows_call,
                                      struct arena *arena)
{
    CLEANUP(search_free) struct search way_out = {.decoder = decoder, .binary = binary, .functions = functions};
    CLEANUP(search_free) struct search way_in = way_out;
    const struct unwind_rule *rule = search_to_return(&way_out, path_from(address, follows_call), arena);
    if (rule)
        return rule;
    // A local symbol may be a part of a function, such as `main.cold`, which is entered with its frame in place.
    way_in.entered = function_before(functions, binary->code, address - follows_call);
    return way_in.entered.is_global && address - follows_call < way_in.entered.end
               ? search_from_entry(&way_in, address, follows_call, arena)
               : NULL;
}
