#include "unwind/derived_rule.h"

#include "base/byte_buffer.h"
#include "base/sort.h"
#include "base/table.h"
#include "object/plt.h"

// Registers go by their DWARF numbers.
enum { RBX = 3, RBP = 6, RSP = 7, R12 = 12, RETURN_ADDRESS = 16, WORD = 8 };
enum { CALLEE_SAVED = 1 << RBX | 1 << RBP | 15 << R12 };
enum { MOST_INSTRUCTIONS = 16384, MOST_FORKS = 512, MOST_SYMBOLS = 64, MOST_STORES = 24, UNKNOWN = MOST_SYMBOLS };
enum { MOST_CALLS = 8 };

// This symbol is the address of the function from whose entry a path starts.
enum { ENTRY = UNKNOWN + 1 };

// A value is a symbol plus an offset. The first symbols are what the registers held at the start of the path.
struct value {
    uint32_t symbol;
    int32_t offset;
};

struct store {
    struct value address, value;
};

struct path {
    uint64_t address;
    bool follows_call, follows_pop;
    struct value registers[X86_REGISTER_COUNT];
    // Each later symbol is the word that lay at this address at the start. If that is UNKNOWN, so is its meaning.
    struct value origins[MOST_SYMBOLS];
    struct store stores[MOST_STORES];
    // The highest stack pointer, for each symbol, at the calls that may have been the end of their function.
    struct value calls[MOST_CALLS];
    uint32_t symbol_count, store_count, call_count;
};

static const struct value unknown = {UNKNOWN, 0};

static struct value plus(struct value value, int64_t offset)
{
    int32_t sum;
    return value.symbol == UNKNOWN || __builtin_add_overflow(value.offset, offset, &sum)
               ? unknown
               : (struct value){value.symbol, sum};
}

static bool is_same(struct value a, struct value b)
{
    return a.symbol == b.symbol && a.offset == b.offset;
}

static struct value new_symbol(struct path *path, struct value origin)
{
    if (path->symbol_count == MOST_SYMBOLS)
        return unknown;
    path->origins[path->symbol_count] = origin;
    return (struct value){path->symbol_count++, 0};
}

static struct store *find_store(struct path *path, struct value address)
{
    for (struct store *store = path->stores; store < path->stores + path->store_count; store++)
        if (is_same(store->address, address))
            return store;
    return NULL;
}

// A long function loads many words that do not matter, so a symbol that nothing refers to any more is used again.
static bool is_in_use(const struct path *path, uint32_t symbol)
{
    bool is_used = false;
    for (size_t i = 0; i < X86_REGISTER_COUNT; i++)
        is_used |= path->registers[i].symbol == symbol;
    for (size_t i = 0; i < path->store_count; i++)
        is_used |= path->stores[i].address.symbol == symbol || path->stores[i].value.symbol == symbol;
    for (size_t i = 0; i < path->call_count; i++)
        is_used |= path->calls[i].symbol == symbol;
    for (size_t i = symbol + 1; i < path->symbol_count; i++)
        is_used |= path->origins[i].symbol == symbol;
    return is_used;
}

static struct value load(struct path *path, struct value address)
{
    const struct store *store = find_store(path, address);
    if (store || address.symbol == UNKNOWN)
        return store ? store->value : unknown;
    for (uint32_t symbol = X86_REGISTER_COUNT; symbol < path->symbol_count; symbol++) {
        if (symbol > address.symbol && !is_in_use(path, symbol)) {
            path->origins[symbol] = address;
            return (struct value){symbol, 0};
        }
    }
    return new_symbol(path, address);
}

// A store that finds no room is one of many locals. Registers are saved before those.
static void store(struct path *path, struct value address, struct value value)
{
    struct store *known = find_store(path, address);
    if (known)
        known->value = value;
    else if (address.symbol != UNKNOWN && path->store_count < MOST_STORES)
        path->stores[path->store_count++] = (struct store){address, value};
}

static void apply(struct path *path, const struct x86_effect *effect)
{
    struct value *registers = path->registers;
    struct value source = effect->source == X86_NO_REGISTER ? unknown : registers[effect->source], result = unknown;
    if (effect->kind == X86_COPY) {
        result = plus(source, effect->offset);
    } else if (effect->kind == X86_LOAD) {
        result = load(path, plus(source, effect->offset));
    } else if (effect->kind == X86_STORE && (effect->target == RSP || effect->target == RBP)) {
        store(path, plus(registers[effect->target], effect->offset), source);
    } else if (effect->kind == X86_PUSH) {
        store(path, registers[RSP] = plus(registers[RSP], -WORD), source);
    } else if (effect->kind == X86_POP) {
        result = load(path, source);
        registers[RSP] = plus(source, WORD);
    }
    for (size_t i = 0; i < X86_REGISTER_COUNT; i++)
        if (effect->clobbers >> i & 1)
            registers[i] = i == RSP ? new_symbol(path, unknown) : unknown;
    if (effect->kind != X86_STORE && effect->target != X86_NO_REGISTER)
        registers[effect->target] = result;
}

// Sets the CFA to a register plus an offset, or to a word that was saved at such an address plus an offset.
static bool describe_cfa(const struct path *path, struct value cfa, struct register_rule *rule, struct arena *arena)
{
    enum { DW_OP_DEREF = 0x06, DW_OP_CONST4S = 0x0d, DW_OP_PLUS = 0x22, DW_OP_BREG0 = 0x70 };
    if (cfa.symbol < X86_REGISTER_COUNT) {
        *rule = (struct register_rule){NULL, cfa.offset, REGISTER_RULE_IS_OFFSET, (uint8_t)cfa.symbol};
        return true;
    }
    struct value origin = cfa.symbol == UNKNOWN ? unknown : path->origins[cfa.symbol];
    if (origin.symbol >= X86_REGISTER_COUNT)
        return false;
    AUTO_FREE byte_buffer code = {0};
    put_bytes(&code, (uint8_t[]){(uint8_t)(DW_OP_BREG0 + origin.symbol), 0, DW_OP_CONST4S}, 3);
    put_u32(&code, (uint32_t)origin.offset);
    put_bytes(&code, (uint8_t[]){DW_OP_PLUS, DW_OP_DEREF, DW_OP_CONST4S}, 3);
    put_u32(&code, (uint32_t)cfa.offset);
    put_bytes(&code, (uint8_t[]){DW_OP_PLUS}, 1);
    *rule = (struct register_rule){arena_copy(arena, code.items, code.count), (int32_t)code.count,
                                   .kind = REGISTER_RULE_IS_EXPRESSION};
    return true;
}

static struct register_rule describe_register(const struct path *path, uint8_t number, struct value cfa)
{
    struct value value = path->registers[number];
    if (value.symbol < X86_REGISTER_COUNT && !value.offset)
        return (struct register_rule){NULL, (int32_t)value.symbol, REGISTER_RULE_IN_REGISTER, number};
    struct value place = value.symbol < X86_REGISTER_COUNT || value.symbol == UNKNOWN || value.offset
                             ? unknown
                             : plus(path->origins[value.symbol], -(int64_t)cfa.offset);
    return (struct register_rule){
        NULL, place.offset, place.symbol == cfa.symbol ? REGISTER_RULE_AT_OFFSET : REGISTER_RULE_UNDEFINED, number};
}

// `registers` has a rule for each register, of which only the callee-saved ones matter to the caller.
static const struct unwind_rule *new_rule(struct register_rule cfa, const struct register_rule *registers,
                                          struct arena *arena)
{
    struct register_rule saved[X86_REGISTER_COUNT] = {{NULL, -WORD, REGISTER_RULE_AT_OFFSET, RETURN_ADDRESS}};
    struct unwind_rule rule = {.kind = RULE_CFI, .return_register = RETURN_ADDRESS, .saved_count = 1, .cfa = cfa};
    for (unsigned number = 0; number < X86_REGISTER_COUNT; number++)
        if (CALLEE_SAVED >> number & 1)
            saved[rule.saved_count++] = registers[number];
    rule.saved = arena_copy(arena, saved, rule.saved_count * sizeof *saved);
    return arena_copy(arena, &rule, sizeof rule);
}

// Returns the rule that a path shows once it is about to return, or NULL.
static const struct unwind_rule *rule_at_return(struct path *path, struct arena *arena)
{
    struct value returned = load(path, path->registers[RSP]);
    if (returned.symbol < X86_REGISTER_COUNT || returned.symbol == UNKNOWN || returned.offset)
        return NULL;
    struct value cfa = plus(path->origins[returned.symbol], WORD);
    struct register_rule cfa_rule, saved[X86_REGISTER_COUNT];
    if (!describe_cfa(path, cfa, &cfa_rule, arena))
        return NULL;
    for (unsigned number = 0; number < X86_REGISTER_COUNT; number++)
        saved[number] = describe_register(path, (uint8_t)number, cfa);
    return new_rule(cfa_rule, saved, arena);
}

// Says where the value lies that a register held at the function's entry.
static struct register_rule find_entry_value(const struct path *path, uint8_t number)
{
    if (path->registers[number].symbol == number && !path->registers[number].offset)
        return (struct register_rule){NULL, number, REGISTER_RULE_IN_REGISTER, number};
    for (const struct store *store = path->stores; store < path->stores + path->store_count; store++) {
        struct value place = plus(store->address, -WORD);
        if (place.symbol == RSP && store->value.symbol == number && !store->value.offset)
            return (struct register_rule){NULL, place.offset, REGISTER_RULE_AT_OFFSET, number};
    }
    return (struct register_rule){NULL, 0, REGISTER_RULE_UNDEFINED, number};
}

// Returns the rule that a path from a function's entry shows at its end, or NULL.
static const struct unwind_rule *rule_after_entry(const struct path *path, struct arena *arena)
{
    struct value cfa = plus((struct value){RSP, WORD}, -(int64_t)path->registers[RSP].offset);
    // A function that keeps a frame pointer may move the stack pointer in ways that no path has shown.
    if (path->registers[RSP].symbol != RSP || path->registers[RBP].symbol == RSP || cfa.symbol == UNKNOWN)
        return NULL;
    struct register_rule saved[X86_REGISTER_COUNT];
    for (unsigned number = 0; number < X86_REGISTER_COUNT; number++)
        saved[number] = find_entry_value(path, (uint8_t)number);
    return new_rule((struct register_rule){NULL, cfa.offset, REGISTER_RULE_IS_OFFSET, RSP}, saved, arena);
}

struct branch {
    uint64_t end;
    struct value stack_pointer;
};

// The state of one search for a rule.
struct search {
    const struct x86_decoder *decoder;
    struct binary *binary;
    struct function_ranges *functions;
    struct function_range entered; // the function from whose entry the paths start, or zeros
    VECTOR(struct path) forks;     // the branches that were not taken
    TABLE(struct branch) visited;  // the branches that have been met
    bool has_disagreed;            // Two paths have come to one place with different stack pointers.
};

enum progress { PATH_GOES_ON, PATH_RETURNS, PATH_IS_LOST };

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
        search->has_disagreed |= !is_same(branch->stack_pointer, path->registers[RSP]);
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

static enum progress advance(struct search *search, struct path *path)
{
    struct x86_effect effect;
    struct x86_instruction instruction =
        x86_decode_effect(search->decoder, elf_bytes_at(search->binary->code, path->address), path->address, &effect);
    if (path->follows_call && !pass_call(search, path))
        return PATH_IS_LOST;
    path->address += instruction.length;
    path->follows_call = instruction.flow == X86_CALL || instruction.flow == X86_INDIRECT_CALL;
    if (instruction.flow == X86_INDIRECT_JUMP && effect.source != X86_NO_REGISTER &&
        path->registers[effect.source].symbol == ENTRY)
        instruction = (struct x86_instruction){
            .flow = X86_JUMP, .target = search->entered.start + (uint64_t)path->registers[effect.source].offset};
    if (instruction.flow == X86_JUMP || instruction.flow == X86_CONDITIONAL) {
        apply(path, &effect);
        return take_branch(search, path, instruction);
    }
    if (path->follows_call || instruction.flow == X86_FAR_CALL)
        effect = (struct x86_effect){.target = X86_NO_REGISTER,
                                     .source = X86_NO_REGISTER,
                                     .clobbers =
                                         path->follows_call ? (uint16_t) ~(CALLEE_SAVED | 1 << RSP) : effect.clobbers,
                                     .traps = effect.traps};
    else if (instruction.flow != X86_NO_BRANCH)
        return instruction.flow == X86_RETURN || effect.jumps_through_got || is_tail_call(search, path, instruction)
                   ? leave_function(path)
                   : PATH_IS_LOST;
    path->follows_pop = effect.kind == X86_POP;
    apply(path, &effect);
    // A later jump may go to this label.
    if (effect.takes_address && effect.fixed_address >= search->entered.start &&
        effect.fixed_address < search->entered.end)
        path->registers[__builtin_ctz(effect.clobbers)] =
            plus((struct value){ENTRY, 0}, (int64_t)(effect.fixed_address - search->entered.start));
    return effect.traps ? PATH_IS_LOST : PATH_GOES_ON;
}

static struct path path_from(uint64_t address, bool follows_call)
{
    struct path path = {.address = address, .follows_call = follows_call, .symbol_count = X86_REGISTER_COUNT};
    for (uint32_t i = 0; i < X86_REGISTER_COUNT; i++)
        path.registers[i].symbol = i;
    return path;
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
            return rule_at_return(&path, arena);
        if (progress == PATH_IS_LOST && !backtrack(search, &path))
            break;
    }
    return NULL;
}

// Follows all paths from the function's entry. They must agree on the stack pointer wherever they meet, which they do
// not after alloca() or a loop of pushes.
static const struct unwind_rule *search_from_entry(struct search *search, uint64_t goal, struct arena *arena)
{
    struct path path = path_from(search->entered.start, false), found = {.registers[RSP] = unknown};
    for (size_t i = 0; i < MOST_INSTRUCTIONS && !search->has_disagreed; i++) {
        if (path.address == goal && found.address == goal)
            search->has_disagreed = !is_same(path.registers[RSP], found.registers[RSP]);
        else if (path.address == goal)
            found = path;
        if (advance(search, &path) != PATH_GOES_ON && !backtrack(search, &path))
            return search->has_disagreed ? NULL : rule_after_entry(&found, arena);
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
               ? search_from_entry(&way_in, address, arena)
               : NULL;
}
