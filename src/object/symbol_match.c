#include "object/symbol_match.h"

static size_t slice_of(const struct symbol_match *match, uint64_t address)
{
    return (address - match->lowest) >> match->shift;
}

// Most slices hold no address, so most symbols need no search.
static void cut_slices(struct symbol_match *match)
{
    enum { SLICES_PER_ADDRESS = 16, MOST_SLICES = 1 << 16 };
    // The segments of a damaged file can put the addresses out of order.
    for (size_t i = 0; i < match->count; i++) {
        match->lowest = MIN(match->lowest, match->addresses[i]);
        match->highest = MAX(match->highest, match->addresses[i]);
    }
    while (slice_of(match, match->highest) >= MIN(match->count * SLICES_PER_ADDRESS, MOST_SLICES))
        match->shift++;
    size_t slice_count = slice_of(match, match->highest) + 1;
    match->slices = allocate(slice_count + 1, sizeof *match->slices);
    for (size_t i = 0; i < match->count; i++)
        match->slices[slice_of(match, match->addresses[i]) + 1]++;
    for (size_t i = 0; i < slice_count; i++)
        match->slices[i + 1] += match->slices[i];
}

void symbol_match_init(struct symbol_match *match, const uint64_t *addresses, size_t count)
{
    *match = (struct symbol_match){.addresses = addresses,
                                   .count = count,
                                   .lowest = UINT64_MAX,
                                   .nearest = allocate(count, sizeof *match->nearest),
                                   .farthest = allocate(count, sizeof *match->farthest)};
    if (count)
        cut_slices(match);
}

// name@VERSION serves only old programs; name@@VERSION is current.
static bool is_obsolete(const char *name)
{
    const char *at = strchr(name, '@');
    return at && at[1] != '@';
}

static bool is_better_alias(const struct code_symbol *a, const struct code_symbol *b)
{
    int order = COMPARE(a->start == a->end, b->start == b->end);
    order = order ? order : COMPARE(a->is_local, b->is_local);
    order = order ? order : COMPARE(is_obsolete(a->name), is_obsolete(b->name));
    order = order ? order : COMPARE(strspn(a->name, "_"), strspn(b->name, "_"));
    order = order ? order : COMPARE(strcspn(a->name, "@"), strcspn(b->name, "@"));
    return (order ? order : strcmp(a->name, b->name)) < 0;
}

static bool ends_later(const struct code_symbol *a, const struct code_symbol *b)
{
    if (!b->name || a->end != b->end)
        return !b->name || a->end > b->end;
    return a->start != b->start ? a->start > b->start : is_better_alias(a, b);
}

// The number of the first address from `start` on.
static size_t locate(const struct symbol_match *match, uint64_t start)
{
    if (start > match->highest)
        return match->count;
    if (start <= match->lowest)
        return 0;
    const uint32_t *slice = &match->slices[slice_of(match, start)];
    return slice[0] + count_below(match->addresses + slice[0], slice[1] - slice[0], sizeof *match->addresses, start);
}

bool symbol_match_wants_unsized(const struct symbol_match *match, uint64_t start)
{
    size_t index = locate(match, start);
    return index < match->count && start >= match->nearest[index].start;
}

// Few symbols start where another does, so this stays out of the loop over a table.
__attribute__((noinline)) static void offer_alias(struct symbol_match *match, size_t index, struct code_symbol symbol)
{
    struct code_symbol *nearest = &match->nearest[index];
    bool is_better = is_better_alias(&symbol, nearest);
    if (match->twins && symbol.end == nearest->end && symbol.end > match->addresses[index])
        vector_push(match->twins, is_better ? *nearest : symbol);
    if (is_better)
        *nearest = symbol;
}

void symbol_match_offer(struct symbol_match *match, struct code_symbol symbol)
{
    size_t index = locate(match, symbol.start);
    if (index == match->count)
        return;
    struct code_symbol *nearest = &match->nearest[index];
    if (!nearest->name || symbol.start > nearest->start)
        *nearest = symbol;
    else if (symbol.start == nearest->start)
        offer_alias(match, index, symbol);
    if (symbol.end > match->addresses[index] && ends_later(&symbol, &match->farthest[index]))
        match->farthest[index] = symbol;
}

const char *code_symbol_name(struct elf *elf, const struct elf_symbol_table *table, struct elf_symbol symbol)
{
    bool in_code = symbol.section < elf->section_count && elf->sections[symbol.section].flags & SHF_EXECINSTR;
    bool is_function = symbol.type == STT_FUNC || symbol.type == STT_GNU_IFUNC;
    if (symbol.section == SHN_UNDEF || !(is_function || (in_code && symbol.type == STT_NOTYPE)))
        return NULL;
    const char *name = string_in(table->strings, symbol.name);
    if (!name)
        elf_note_damage(elf, "its symbol table is damaged");
    return name && symbol.name && (is_function || (*name != '$' && *name != '.')) ? name : NULL; // assemblers' labels
}

// Rules out most symbols of a large table. Their order is random, so this has no branches to mispredict.
static bool may_matter(const struct symbol_match *match, struct elf_symbol symbol)
{
    const uint32_t *slice = &match->slices[slice_of(match, MIN(MAX(symbol.address, match->lowest), match->highest))];
    bool is_near = (slice[0] != slice[1]) & (symbol.address >= match->lowest);
    return (symbol.address <= match->highest) & (is_near | (symbol.address >= match->nearest[slice[0]].start) |
                                                 (symbol.address + symbol.size > match->addresses[slice[0]]));
}

FLATTENED bool symbol_match_offer_table(struct symbol_match *match, struct elf *elf, uint32_t type)
{
    struct elf_symbol_table table = elf_symbols(elf, type);
    for (size_t i = 1; match->count && i < table.count; i++) {
        struct elf_symbol symbol = elf_symbol_at(&table, i);
        const char *name = may_matter(match, symbol) ? code_symbol_name(elf, &table, symbol) : NULL;
        if (name)
            symbol_match_offer(match, (struct code_symbol){symbol.address, symbol.address + symbol.size, name,
                                                           symbol.binding == STB_LOCAL, symbol.binding == STB_WEAK});
    }
    return table.count > 1;
}

struct code_symbol *symbol_match_finish(struct symbol_match *match)
{
    struct code_symbol nearest = {0}, farthest = {0}, *symbols = match->nearest;
    for (size_t i = 0; i < match->count; i++) {
        if (match->nearest[i].name)
            nearest = match->nearest[i];
        if (match->farthest[i].name && ends_later(&match->farthest[i], &farthest))
            farthest = match->farthest[i];
        uint64_t address = match->addresses[i];
        symbols[i] = nearest.end > address          ? nearest
                     : farthest.end > address       ? farthest
                     : nearest.start == nearest.end ? nearest
                                                    : (struct code_symbol){0};
    }
    free(match->farthest);
    free(match->slices);
    *match = (struct symbol_match){0};
    return symbols;
}
