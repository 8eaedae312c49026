#include "render/text/annotation.h"

#include <inttypes.h>

static void put_field(FILE *stream, const char *text)
{
    AUTO_FREE text_buffer printable = {0};
    text_add_printable(&printable, text ? text : "");
    fprintf(stream, "\t%s", text_string(&printable));
}

// `address` is "" for a line of source, whose text then stands in the place of the instruction.
static void write_tsv_row(FILE *stream, const struct profile *profile, const struct annotated_function *function,
                          const char *address, const char *text, struct annotated_line row)
{
    unsigned decimals = profile->unit.decimals;
    fprintf(stream, "%s\t%s\t%s", address, as_decimal(row.cost.self.weight, decimals).text,
            as_decimal(row.cost.total.weight, decimals).text);
    put_field(stream, text);
    put_field(stream, profile_text(profile, row.key.function ? row.key.function : function->key.name));
    put_field(stream, profile_text(profile, row.key.file));
    fprintf(stream, "\t%" PRIu32 "\t%" PRIu64 "\t%" PRIu64, row.key.line, row.cost.self.count, row.cost.total.count);
    put_field(stream, profile_text(profile, function->key.name));
    put_field(stream, module_name_of(profile, function));
    fputc('\n', stream);
}

static struct short_text as_address(uint64_t address)
{
    struct short_text result;
    snprintf(result.text, sizeof result.text, "%" PRIx64, address);
    return result;
}

static const char *source_of(const struct annotation_page *page, struct line_key key)
{
    return sources_line(page->sources, profile_text(page->profile, key.file), key.line);
}

static struct line_key innermost_line(const struct profile *profile, const struct listing *listing, uint32_t chain)
{
    if (chain == EMPTY_STACK)
        return (struct line_key){0};
    const struct frame *frame = &profile->frames.items[stack_at(&listing->chains, chain).frame];
    return (struct line_key){frame->name, frame->file, frame->line};
}

void write_annotation_tsv(FILE *stream, const struct annotation_page *page)
{
    const struct profile *profile = page->profile;
    fprintf(stream, "address\tself\ttotal\t%s\tfunction\tfile\tline\tself_samples\ttotal_samples\tsymbol\tmodule\n",
            page->has_only_source ? "source" : "instruction");
    for (const struct annotation *one = page->annotations; one < page->annotations + page->count; one++) {
        const struct listing *listing = &one->listing;
        for (size_t i = 0; i < listing->instructions.count; i++) {
            const struct listed_instruction *instruction = &listing->instructions.items[i];
            write_tsv_row(
                stream, profile, one->function, as_address(instruction->address).text,
                profile_text(profile, instruction->text),
                (struct annotated_line){innermost_line(profile, listing, instruction->chain), one->costs.each[i]});
        }
        for (size_t i = 0; i < one->lines.count && !listing->instructions.count; i++)
            write_tsv_row(stream, profile, one->function, "",
                          page->has_only_source ? source_of(page, one->lines.items[i].key) : NULL, one->lines.items[i]);
    }
}

static void begin_weighed(struct json *json, const struct profile *profile, struct cost cost)
{
    json_open(json_new_line(json, 4), '{');
    json_decimal(json_key(json, "self"), cost.self.weight, profile->unit.decimals);
    json_decimal(json_key(json, "total"), cost.total.weight, profile->unit.decimals);
}

static void write_place(struct json *json, const struct profile *profile, struct line_key place)
{
    json_string(json_key(json, "function"), place.function ? profile_text(profile, place.function) : NULL);
    json_string(json_key(json, "file"), place.file ? profile_text(profile, place.file) : NULL);
    json_index(json_key(json, "line"), place.line ? place.line : NONE);
}

static void write_instructions(struct json *json, const struct profile *profile, const struct annotation *annotation)
{
    const struct listing *listing = &annotation->listing;
    json_open(json_key(json, "instructions"), '[');
    for_each (instruction, &listing->instructions) {
        begin_weighed(json, profile, annotation->costs.each[instruction - listing->instructions.items]);
        json_string(json_key(json, "address"), as_address(instruction->address).text);
        json_string(json_key(json, "instruction"), instruction->text ? profile_text(profile, instruction->text) : NULL);
        json_open(json_key(json, "frames"), '[');
        for (uint32_t chain = instruction->chain; chain; chain = stack_at(&listing->chains, chain).caller) {
            json_open(json, '{');
            write_place(json, profile, innermost_line(profile, listing, chain));
            json_close(json, '}');
        }
        json_close(json, ']');
        json_close(json, '}');
    }
    json_close(json, ']');
    json_open(json_key(json, "loops"), '[');
    for_each (loop, &annotation->loops) {
        begin_weighed(json, profile, loop->cost);
        json_string(json_key(json, "first"), as_address(listing->instructions.items[loop->first].address).text);
        json_string(json_key(json, "last"), as_address(listing->instructions.items[loop->last].address).text);
        json_close(json, '}');
    }
    json_close(json, ']');
}

void write_annotation_json(FILE *stream, const struct annotation_page *page)
{
    const struct profile *profile = page->profile;
    struct json *json = JSON_FOR_REPORTS(stream);
    begin_json_table(json, profile, page->quality, "function");
    for (const struct annotation *one = page->annotations; one < page->annotations + page->count; one++) {
        begin_json_row(json, profile, profile_text(profile, one->function->key.name), one->function->cost);
        json_string(json_key(json, "module"), module_name_of(profile, one->function));
        json_open(json_key(json, "lines"), '[');
        for_each (line, &one->lines) {
            begin_weighed(json, profile, line->cost);
            write_place(json, profile, line->key);
            json_string(json_key(json, "source"), source_of(page, line->key));
            json_close(json, '}');
        }
        json_close(json, ']');
        write_instructions(json, profile, one);
        json_close(json, '}');
    }
    end_json_table(json);
}
