// Puts the lines of a piece of text together into samples.
#include "formats/script/read.h"
#include "formats/text/warnings.h"

enum { MOST_EVENTS = 4096, ENTRY_FRAMES = 3 };

struct sample_parser {
    const struct script_reader *reader;
    struct text_shard *shard;
    struct script_worker *worker;
    bool is_open, is_kept, has_callchain;
    bool frame_is_marked; // The last frame has a tab or a module, which no line of other fields has.
    struct timed_sample sample;
    VECTOR(struct script_location) locations; // leaf first
    text_buffer mended;
};

// perf marks the function itself as inlined too when its symbol and its name in DWARF differ. What is really inlined
// has its caller's address.
static uint32_t push_locations(struct sample_parser *parser)
{
    struct profile *profile = &parser->shard->profile;
    const struct script_location *locations = parser->locations.items;
    uint32_t stack = EMPTY_STACK, function = NONE;
    for (size_t i = parser->locations.count; i-- > 0;) {
        if (!locations[i].inlined || function == NONE || locations[i].address != locations[i + 1].address) {
            function = locations[i].frame;
            stack = stack_push(&profile->stacks, stack, function);
        } else if (parser->reader->options->inlined) {
            struct frame frame = profile->frames.items[locations[i].frame];
            frame.module = profile->frames.items[function].module;
            frame.kind = profile->frames.items[function].kind;
            frame.inlined = true;
            stack = stack_push(&profile->stacks, stack, table_intern(&profile->frames, &frame));
        }
    }
    return stack != EMPTY_STACK ? stack : stack_push(&profile->stacks, stack, profile_marker(profile, NO_STACK_NAME));
}

static enum stack_end end_of_sample(const struct sample_parser *parser)
{
    size_t count = parser->locations.count;
    if (!parser->has_callchain)
        return STACK_ABSENT;
    for (size_t i = 1; i <= MIN(count, ENTRY_FRAMES); i++)
        if (parser->locations.items[count - i].end != STACK_UNVERIFIED)
            return parser->locations.items[count - i].end;
    return STACK_UNVERIFIED;
}

static void close_sample(struct sample_parser *parser)
{
    struct profile *profile = &parser->shard->profile;
    struct timed_sample *sample = &parser->sample;
    if (parser->is_open && parser->is_kept) {
        sample->stack = push_locations(parser);
        sample->end = (uint8_t)end_of_sample(parser);
        struct script_event *event = &parser->worker->events.items[sample->event];
        event->has_frame |= parser->locations.count > 0;
        event->has_callchain |= parser->has_callchain;
        profile_add_sample(profile, (struct sample){{sample->stack, sample->thread, sample->event, sample->end, false},
                                                    {sample->weight, 1}});
        if (parser->reader->options->timeline && (parser->reader->probe.fields & FIELD_TIME))
            vector_push(&profile->timeline.samples, *sample);
    }
    parser->is_open = parser->has_callchain = false;
    parser->locations.count = 0;
}

static uint32_t count_event(struct sample_parser *parser, const struct script_header *header, const uint8_t *place)
{
    struct profile *profile = &parser->shard->profile;
    struct event_key key = {.name = intern_cursor(profile, header->event)};
    uint32_t number = table_intern(&profile->events, &key);
    if (number == parser->worker->events.count)
        vector_push(&parser->worker->events, (struct script_event){place, .name = profile_text(profile, key.name)});
    struct script_event *event = &parser->worker->events.items[number];
    event->count++;
    event->has_period |= header->fields & FIELD_PERIOD;
    return number;
}

static uint32_t count_thread(struct sample_parser *parser, const struct script_header *header, const uint8_t *place)
{
    struct profile *profile = &parser->shard->profile;
    uint32_t name = cursor_left(&header->name) || !header->tid ? intern_cursor(profile, header->name)
                                                               : profile_string(profile, "[unknown]");
    struct thread thread = {header->pid, header->tid, name, name};
    uint32_t number = table_intern(&profile->threads, &thread);
    if (number == parser->worker->thread_places.count)
        vector_push(&parser->worker->thread_places, place);
    parser->worker->thread_places.items[number] = place;
    return number;
}

// Also cuts a stretch off the CPU to the selected times.
static bool select_sample(struct sample_parser *parser, const struct script_header *header)
{
    const struct profile *profile = &parser->shard->profile;
    const struct script_reader *reader = parser->reader;
    const struct sample_selection *selection = &reader->options->selection;
    struct timed_sample *sample = &parser->sample;
    const char *name = profile_text(profile, profile->threads.items[sample->thread].name);
    bool is_stretch = selection->by_time && (header->fields & FIELD_PERIOD) &&
                      reader->options->weighting != WEIGHT_SAMPLES &&
                      is_off_cpu_name(parser->worker->events.items[sample->event].name);
    return (!is_stretch || cut_to_range(reader->times, &sample->time, &sample->weight)) &&
           sample->time >= reader->times.first && sample->time <= reader->times.last &&
           ranges_hold(&selection->cpus, header->cpu) &&
           selection_has_thread(selection, header->pid, header->tid, name);
}

static struct script_location frame_of_line(struct sample_parser *parser, struct cursor line)
{
    return script_location_of_line(&parser->worker->cache, &parser->shard->profile, line,
                                   parser->reader->options->addresses);
}

// The lines of --show-lost-events and its like are no samples.
static bool take_record(struct sample_parser *parser, struct cursor details)
{
    uint64_t lost;
    if (line_starts_with(details, "PERF_RECORD_LOST lost ") && parse_decimal(take_last_word(&details), &lost))
        parser->shard->profile.lost_samples += lost;
    return line_starts_with(details, "PERF_RECORD_");
}

// In "a: b 28473", what follows the seeming event is a thread's id. Only a tracepoint has so short a number there.
static bool has_id_after_event(const struct script_header *header)
{
    enum { ADDRESS_DIGITS = 16 };
    struct cursor rest = header->details, last = take_last_word(&rest);
    return cursor_left(&rest) && last.end - rest.end < ADDRESS_DIGITS && parse_decimal(last, &(uint64_t){0}) &&
           !is_tracepoint_name(header->event);
}

static void add_evidence(struct header_evidence *evidence, const struct script_header *header)
{
    bool has_event = header->fields & FIELD_EVENT;
    evidence->named += (header->fields & FIELD_NAME) != 0;
    evidence->without_number += (header->fields & (FIELD_NAME | FIELD_THREAD)) == FIELD_NAME;
    evidence->with_event += has_event;
    evidence->without_event += !has_event || (!header->is_event_sure && has_id_after_event(header));
    evidence->has_sure_id |= header->is_thread_sure;
    evidence->has_unpadded_number |= header->thread_width && header->thread_width < THREAD_WIDTH;
    evidence->has_sure_event |= header->is_event_sure;
}

static bool open_sample(struct sample_parser *parser, const struct script_header *header, const uint8_t *place)
{
    struct profile *profile = &parser->shard->profile;
    struct script_worker *worker = parser->worker;
    close_sample(parser);
    if (take_record(parser, header->details))
        return true;
    if (profile->events.count == MOST_EVENTS)
        return false;
    parser->sample = (struct timed_sample){
        .time = header->time,
        .weight = header->period,
        .thread = count_thread(parser, header, place),
        .cpu = header->cpu,
        .event = (uint16_t)count_event(parser, header, place),
    };
    add_evidence(&worker->evidence, header);
    worker->first_time = MIN(worker->first_time, header->time);
    worker->last_time = MAX(worker->last_time, header->time);
    parser->is_open = true;
    parser->is_kept = select_sample(parser, header);
    if (cursor_left(&header->frame)) {
        struct script_location location = frame_of_line(parser, header->frame);
        if (location.frame != NONE)
            vector_push(&parser->locations, location);
    }
    if (parser->reader->options->timeline && parser->is_kept && header->time && is_tracepoint_name(header->event))
        vector_push(&profile->timeline.marks,
                    (struct mark){header->time, parser->sample.thread, header->cpu,
                                  intern_cursor(profile, header->event), intern_cursor(profile, header->details)});
    return true;
}

static bool take_frame(struct sample_parser *parser, const struct script_line *line)
{
    if (!parser->is_open)
        return false;
    struct script_location location = frame_of_line(parser, line->text);
    if (location.frame == NONE || !(line->indent || location.has_module))
        return false;
    // What looked like an address in the header was one of its other fields.
    if (!parser->has_callchain)
        parser->locations.count = 0;
    parser->has_callchain = true;
    parser->frame_is_marked = line->has_tab || location.has_module;
    vector_push(&parser->locations, location);
    return true;
}

static bool take_source(struct sample_parser *parser, const struct script_line *line)
{
    struct script_source source;
    if (!parser->locations.count || !line->indent || !parse_script_source(line->text, &source))
        return false;
    struct profile *profile = &parser->shard->profile;
    struct script_location *location = vector_last(&parser->locations);
    location->inlined |= source.inlined;
    if (parser->reader->options->lines && cursor_left(&source.file)) {
        struct frame frame = profile->frames.items[location->frame];
        frame.file = intern_cursor(profile, source.file);
        frame.line = source.line;
        location->frame = table_intern(&profile->frames, &frame);
    }
    return true;
}

// `place` is where the line stands in the text.
static void take_line(struct sample_parser *parser, const struct script_line *line, struct cursor rest,
                      const uint8_t *place)
{
    enum script_layout layout = parser->reader->probe.layout;
    struct script_header header;
    if (layout == LAYOUT_CALLCHAINS && line->has_tab && (line->follows_blank || !parser->is_open))
        open_sample(parser, &(struct script_header){.cpu = NONE, .period = 1}, place);
    if (line->has_tab && take_frame(parser, line))
        return;
    if (parser->has_callchain && parser->frame_is_marked && line->indent && !line->follows_blank &&
        is_script_field_line(line->text))
        return;
    if (script_begins_sample(layout, parser->reader->probe.absent, line, rest, &header)
            ? open_sample(parser, &header, place)
            : is_comment_line(line->text) || is_script_trailer(line->text) || take_frame(parser, line) ||
                  take_source(parser, line))
        return;
    text_count_unreadable(parser->shard, place);
    // If this was a header, the frames that follow are not the last sample's.
    if (line->follows_blank)
        close_sample(parser);
}

// Joins the two halves of a line that warnings broke into at `warning`.
static void mend_line(struct sample_parser *parser, struct script_line *line, const uint8_t *warning,
                      struct cursor *rest)
{
    text_buffer *mended = &parser->mended;
    text_cut(mended, 0);
    text_append(mended, (const char *)line->text.next, (size_t)(warning - line->text.next));
    struct cursor after = *rest;
    for (struct script_line next; next_script_line(&after, &next);) {
        const uint8_t *start = next.text.next - next.indent, *another = find_perf_warning(next.text);
        // If only the line's end was missing, this is the next line.
        if (!another && (next.has_tab || parse_script_header(next.text, next.indent, 0, &(struct script_header){0})) &&
            (line->has_tab || next.has_tab))
            break;
        *rest = after;
        if (!another) {
            text_append(mended, (const char *)start, (size_t)(next.text.end - start));
            break;
        }
        text_count_unreadable(parser->shard, another);
    }
    line->text = cursor_over((struct bytes){(const uint8_t *)mended->items, mended->count}, false);
    trim_end(&line->text);
}

void read_script_piece(void *context, struct cursor piece, struct text_shard *shard, unsigned job)
{
    const struct script_reader *reader = context;
    struct sample_parser parser = {.reader = reader, .shard = shard, .worker = &reader->workers[job]};
    bool has_tab = false; // the start of a frame's line, before a warning
    for (struct script_line line; next_script_line(&piece, &line);) {
        const uint8_t *place = line.text.next;
        const uint8_t *warning = line.text.end[-1] == ')' ? NULL : find_perf_warning(line.text);
        line.has_tab |= has_tab;
        line.indent += has_tab;
        has_tab = warning == place && line.has_tab;
        if (warning)
            text_count_unreadable(parser.shard, warning);
        if (warning == place)
            continue;
        if (warning)
            mend_line(&parser, &line, warning, &piece);
        take_line(&parser, &line, piece, place);
    }
    close_sample(&parser);
    vector_free(&parser.locations);
    vector_free(&parser.mended);
}
