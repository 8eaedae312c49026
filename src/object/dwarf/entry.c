#include "object/dwarf/entry.h"

#include "base/sort.h"

// Compilers use a few dozen. Attributes can take no space, so without a limit a small file could take hours.
enum { MAX_ATTRIBUTES = 256 };

static const uint8_t field_of_attribute[] = {
    [DW_AT_sibling] = FIELD_SIBLING,
    [DW_AT_name] = FIELD_NAME,
    [DW_AT_linkage_name] = FIELD_LINKAGE_NAME,
    [DW_AT_MIPS_linkage_name] = FIELD_LINKAGE_NAME,
    [DW_AT_abstract_origin] = FIELD_ORIGIN,
    [DW_AT_specification] = FIELD_ORIGIN,
    [DW_AT_call_origin] = FIELD_ORIGIN,
    [DW_AT_call_return_pc] = FIELD_LOW_PC,
    [DW_AT_low_pc] = FIELD_LOW_PC,
    [DW_AT_high_pc] = FIELD_HIGH_PC,
    [DW_AT_ranges] = FIELD_RANGES,
    [DW_AT_call_file] = FIELD_CALL_FILE,
    [DW_AT_call_line] = FIELD_CALL_LINE,
    [DW_AT_decl_line] = FIELD_DECLARATION_LINE,
    [DW_AT_stmt_list] = FIELD_LINE_TABLE,
    [DW_AT_language] = FIELD_LANGUAGE,
    [DW_AT_comp_dir] = FIELD_DIRECTORY,
    [DW_AT_str_offsets_base] = FIELD_STRING_OFFSETS_BASE,
    [DW_AT_addr_base] = FIELD_ADDRESS_BASE,
    [DW_AT_GNU_addr_base] = FIELD_ADDRESS_BASE,
    [DW_AT_rnglists_base] = FIELD_RANGE_LISTS_BASE,
    [DW_AT_GNU_ranges_base] = FIELD_SPLIT_RANGES_BASE,
    [DW_AT_dwo_name] = FIELD_SPLIT_NAME,
    [DW_AT_GNU_dwo_name] = FIELD_SPLIT_NAME,
    [DW_AT_GNU_dwo_id] = FIELD_SPLIT_ID,
};

static void read_specification(struct abbreviation_table *table, struct cursor *cursor,
                               struct abbreviation *abbreviation)
{
    abbreviation->first_step = (uint32_t)table->steps.count;
    uint32_t skip = 0;
    for (unsigned count = 0;; count++) {
        uint64_t attribute = read_uleb(cursor), form = read_uleb(cursor);
        if (!form)
            break;
        if (form > UINT16_MAX || count == MAX_ATTRIBUTES)
            cursor_fail(cursor);
        int64_t constant = form == DW_FORM_implicit_const ? read_sleb(cursor) : 0;
        enum field field = attribute < COUNT_OF(field_of_attribute) ? field_of_attribute[attribute] : FIELD_NONE;
        int size = dwarf_form_size((uint32_t)form, table->format);
        bool fixed = size != VARIABLE_SIZE && abbreviation->size != VARIABLE_SIZE;
        abbreviation->size = fixed ? abbreviation->size + size : VARIABLE_SIZE;
        if (field == FIELD_NONE && size != VARIABLE_SIZE) {
            skip += (uint32_t)size;
            continue;
        }
        abbreviation->fields |= field == FIELD_NONE ? 0 : 1U << field;
        vector_push(&table->steps, (struct attribute_step){constant, skip, (uint16_t)form, (uint8_t)field});
        skip = 0;
    }
    if (skip)
        vector_push(&table->steps, (struct attribute_step){.skip = skip});
    abbreviation->step_count = (uint32_t)table->steps.count - abbreviation->first_step;
}

void abbreviation_table_load(struct abbreviation_table *table, struct bytes section, atomic_size_t *item_count)
{
    if (!once_begin(&table->loaded))
        return;
    // Each item takes two bytes or more. Only tables that overlap exceed this, and those would take quadratic time.
    bool is_affordable = *item_count <= 2 * section.size;
    struct cursor cursor = cursor_at(section, is_affordable ? table->offset : section.size, false);
    for (uint64_t code; (code = read_uleb(&cursor));) {
        struct abbreviation abbreviation = {.code = code, .tag = (uint32_t)read_uleb(&cursor)};
        abbreviation.has_children = read_u8(&cursor);
        read_specification(table, &cursor, &abbreviation);
        if (!cursor.failed)
            vector_push(&table->abbreviations, abbreviation);
    }
    vector_sort_by_number(&table->abbreviations);
    *item_count += table->abbreviations.count + table->steps.count;
    once_end(&table->loaded);
}

void abbreviation_table_free(struct abbreviation_table *table)
{
    vector_free(&table->abbreviations);
    vector_free(&table->steps);
}

const struct abbreviation *abbreviation_search(const struct abbreviation_table *table, uint64_t code)
{
    const struct abbreviation *all = table->abbreviations.items;
    size_t index = count_below(all, table->abbreviations.count, sizeof *all, code);
    return index < table->abbreviations.count && all[index].code == code ? &all[index] : NULL;
}

void dwarf_read_attributes(const struct abbreviation_table *table, const struct abbreviation *abbreviation,
                           struct cursor *cursor, struct dwarf_entry *entry)
{
    entry->fields = abbreviation->fields;
    for (uint32_t i = 0; i < abbreviation->step_count; i++) {
        const struct attribute_step *step = &table->steps.items[abbreviation->first_step + i];
        cursor_skip(cursor, step->skip);
        if (!step->form)
            break;
        struct dwarf_value value = dwarf_read_value(cursor, step->form, table->format);
        if (step->form == DW_FORM_implicit_const)
            value.number = (uint64_t)step->constant;
        if (step->field != FIELD_NONE)
            entry->values[step->field] = value;
    }
}
