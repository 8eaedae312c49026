// Reads the tables of a Firefox profile as columns of numbers, and checks the indexes in them.
#include "formats/firefox/read.h"

#include <math.h>

typedef VECTOR(double) real_vector;

struct firefox_table firefox_table(struct firefox_reader *reader, const struct json_object *owner, const char *name,
                                   bool needed)
{
    struct cursor value = json_get(owner, name);
    if (needed && !json_starts_with(value, '{'))
        exchange_report_damage(reader->exchange, owner->text.next, "this object lacks the table %s", name);
    struct firefox_table table = {name, .members = json_object_of(value, &reader->arena)};
    table.schema = json_object_of(json_get(&table.members, "schema"), &reader->arena);
    return table;
}

// Returns an empty cursor if the row is shorter.
static struct cursor cell_of(struct cursor row, double position)
{
    struct json_items cells = json_items_of(row);
    struct cursor cell = {0};
    for (size_t i = 0; (double)i <= position && json_next_item(&cells, &cell); i++)
        continue;
    return cell;
}

struct firefox_column firefox_column(struct firefox_reader *reader, const struct firefox_table *table, const char *name,
                                     bool needed)
{
    double position = json_number_of(json_get(&table->schema, name));
    bool by_rows = position >= 0;
    struct cursor array = json_get(&table->members, by_rows ? "data" : name);
    if (needed && !json_starts_with(array, '['))
        exchange_report_damage(reader->exchange, table->members.text.next, "%s lacks the column %s", table->name, name);
    real_vector values = {0};
    struct json_items items = json_items_of(array);
    for (struct cursor item; !reader->exchange->failed && json_next_item(&items, &item);) {
        struct cursor cell = by_rows ? cell_of(item, position) : item;
        double value = json_number_of(cell);
        if (isinf(value) || (isnan(value) && cursor_left(&cell) && !json_starts_with(cell, 'n')))
            exchange_report_damage(reader->exchange, cell.next, "%s.%s should have a number here", table->name, name);
        vector_push(&values, value);
    }
    vector_push(&reader->columns, values.items);
    return (struct firefox_column){table->name, name, array.next ? array.next : table->members.text.next, values.items,
                                   values.count};
}

void firefox_forget_columns(struct firefox_reader *reader)
{
    for_each (column, &reader->columns)
        free(*column);
    vector_free(&reader->columns);
}

double firefox_value(const struct firefox_column *column, size_t row)
{
    return row < column->count ? column->values[row] : NAN;
}

uint32_t firefox_small_number(const struct firefox_column *column, size_t row)
{
    double value = firefox_value(column, row);
    return value > 0 && value <= UINT32_MAX ? (uint32_t)value : 0;
}

uint32_t firefox_index(struct firefox_reader *reader, const struct firefox_column *column, size_t row, size_t limit)
{
    double value = firefox_value(column, row);
    if (value >= 0 && value < (double)limit && value == (uint32_t)value)
        return (uint32_t)value;
    if (!isnan(value) && value != -1)
        exchange_report_damage(reader->exchange, column->place,
                               "%s.%s[%zu] is %.15g, and must be a whole number from 0 to below %zu", column->table,
                               column->name, row, value, limit);
    return NONE;
}

uint32_t firefox_needed_index(struct firefox_reader *reader, const struct firefox_column *column, size_t row,
                              size_t limit)
{
    uint32_t index = firefox_index(reader, column, row, limit);
    if (index == NONE)
        exchange_report_damage(reader->exchange, column->place, "%s.%s[%zu] is missing", column->table, column->name,
                               row);
    return index;
}

uint32_t firefox_text(struct firefox_reader *reader, struct cursor value)
{
    return profile_string(reader->exchange->profile, json_text_of(value, &reader->text));
}

void firefox_read_strings(struct firefox_reader *reader, struct cursor array)
{
    reader->strings.count = 0;
    struct json_items items = json_items_of(array);
    for (struct cursor item; json_next_item(&items, &item);)
        vector_push(&reader->strings, firefox_text(reader, item));
}
