#include "unwind/symbolic_path.h"

#include "base/byte_buffer.h"

struct path path_from(uint64_t address, bool follows_call)
{
    struct path path = {.address = address, .follows_call = follows_call, .symbol_count = X86_REGISTER_COUNT};
    for (uint32_t i = 0; i < X86_REGISTER_COUNT; i++)
        path.registers[i].symbol = i;
    return path;
}

static struct value new_symbol(struct path *path, struct value origin)
{
    if (path->symbol_count == MOST_SYMBOLS)
        return unknown_value;
    path->origins[path->symbol_count] = origin;
    return (struct value){path->symbol_count++, 0};
}

static struct store *find_store(struct path *path, struct value address)
{
    for (struct store *store = path->stores; store < path->stores + path->store_count; store++)
        if (values_equal(store->address, address))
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
        return store ? store->value : unknown_value;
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

void path_apply(struct path *path, const struct x86_effect *effect)
{
    struct value *registers = path->registers;
    struct value source = effect->source == X86_NO_REGISTER ? unknown_value : registers[effect->source],
                 result = unknown_value;
    if (effect->kind == X86_COPY) {
        result = value_plus(source, effect->offset);
    } else if (effect->kind == X86_LOAD) {
        result = load(path, value_plus(source, effect->offset));
    } else if (effect->kind == X86_STORE && (effect->target == RSP || effect->target == RBP)) {
        store(path, value_plus(registers[effect->target], effect->offset), source);
    } else if (effect->kind == X86_PUSH) {
        store(path, registers[RSP] = value_plus(registers[RSP], -WORD), source);
    } else if (effect->kind == X86_POP) {
        result = load(path, source);
        registers[RSP] = value_plus(source, WORD);
    }
    for (size_t i = 0; i < X86_REGISTER_COUNT; i++)
        if (effect->clobbers >> i & 1)
            registers[i] = i == RSP ? new_symbol(path, unknown_value) : unknown_value;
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
    struct value origin = cfa.symbol == UNKNOWN ? unknown_value : path->origins[cfa.symbol];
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
                             ? unknown_value
                             : value_plus(path->origins[value.symbol], -(int64_t)cfa.offset);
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

const struct unwind_rule *path_rule_at_return(struct path *path, struct arena *arena)
{
    struct value returned = load(path, path->registers[RSP]);
    if (returned.symbol < X86_REGISTER_COUNT || returned.symbol == UNKNOWN || returned.offset)
        return NULL;
    struct value cfa = value_plus(path->origins[returned.symbol], WORD);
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
        struct value place = value_plus(store->address, -WORD);
        if (place.symbol == RSP && store->value.symbol == number && !store->value.offset)
            return (struct register_rule){NULL, place.offset, REGISTER_RULE_AT_OFFSET, number};
    }
    return (struct register_rule){NULL, 0, REGISTER_RULE_UNDEFINED, number};
}

const struct unwind_rule *path_rule_after_entry(const struct path *path, struct arena *arena)
{
    struct value cfa = value_plus((struct value){RSP, WORD}, -(int64_t)path->registers[RSP].offset);
    // A function that keeps a frame pointer may move the stack pointer in ways that no path has shown.
    if (path->registers[RSP].symbol != RSP || path->registers[RBP].symbol == RSP || cfa.symbol == UNKNOWN)
        return NULL;
    struct register_rule saved[X86_REGISTER_COUNT];
    for (unsigned number = 0; number < X86_REGISTER_COUNT; number++)
        saved[number] = find_entry_value(path, (uint8_t)number);
    return new_rule((struct register_rule){NULL, cfa.offset, REGISTER_RULE_IS_OFFSET, RSP}, saved, arena);
}
