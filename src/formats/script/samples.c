// Putting the lines of a piece of text together into samples.
#include "formats/script/read.h"
#include "formats/text/warnings.h"

enum { MOST_EVENTS = 4096, ENTRY_FRAMES = 3 };

struct gatherer {
    const struct script_reader *reader;
    struct part *part;
    struct script_worker *worker;
    bool is_open, is_kept, has_callchain;
    struct timed_sample sample;
    VECTOR(struct script_location) locations; // leaf first
    text_buffer mended;
};

// perf marks the function itself as inlined too when its symbol and its name in DWARF differ. What is really inlined
// has its caller's address.
static uint32_t push_locations(struct gatherer *gatherer)
{
    struct profile *profile = &gatherer->part->profile;
    const struct script_location *locations = gatherer->locations.items;
    uint32_t stack = EMPTY_STACK, function = NONE;
    for (size_t i = gatherer->locations.count; i-- > 0;) {
        if (!locations[i].inlined || function == NONE || locations[i].address != locations[i + 1].address) {
            function = locations[i].frame;
            stack = stack_push(&profile->stacks, stack, function);
        } else if (gatherer->reader->options->inlined) {
            struct frame frame = profile->frames.items[locations[i].frame];
            frame.module = profile->frames.items[function].module;
            frame.kind = profile->frames.items[function].kind;
            frame.inlined = true;
            stack = stack_push(&profile->stacks, stack, table_intern(&profile->frames, &frame));
        }
    }
    return stack != EMPTY_STACK ? stack : stack_push(&profile->stacks, stack, profile_marker(profile, NO_STACK_NAME));
}

static enum stack_end end_of_sample(const struct gatherer *gatherer)
{
    size_t count = gatherer->locations.count;
    if (!gatherer->has_callchain)
        return STACK_ABSENT;
    for (size_t i = 1; i <= MIN(count, ENTRY_FRAMES); i++)
        if (gatherer->locations.items[count - i].end != STACK_UNVERIFIED)
            return gatherer->locations.items[count - i].end;
    return STACK_UNVERIFIED;
}

static void close_sample(struct gatherer *gatherer)
{
    struct profile *profile = &gatherer->part->profile;
    struct timed_sample *sample = &gatherer->sample;
    if (gatherer->is_open && gatherer->is_kept) {
        sample->stack = push_locations(gatherer);
        sample->end = (uint8_t)end_of_sample(gatherer);
        struct script_event *event = &gatherer->worker->events.items[sample->event];
        event->has_frame |= gatherer->locations.count > 0;
        event->has_callchain |= gatherer->has_callchain;
        profile_add_sample(profile, (struct sample){{sample->stack, sample->thread, sample->event, sample->end, false},
                                                    {sample->weight, 1}});
        if (gatherer->reader->options->timeline && (gatherer->reader->survey.fields & FIELD_TIME))
            vector_push(&profile->timeline.samples, *sample);
    }
    gatherer->is_open = gatherer->has_callchain = false;
    gatherer->locations.count = 0;
}

static uint32_t count_event(struct gatherer *gatherer, const struct script_header *header, const uint8_t *place)
{
    struct profile *profile = &gatherer->part->profile;
    struct event_key key = {.name = intern_cursor(profile, header->event)};
    uint32_t number = table_intern(&profile->events, &key);
    if (number == gatherer->worker->events.count)
        vector_push(&gatherer->worker->events, (struct script_event){place, .name = profile_text(profile, key.name)});
    struct script_event *event = &gatherer->worker->events.items[number];
    event->count++;
    event->has_period |= header->fields & FIELD_PERIOD;
    return number;
}

static uint32_t count_thread(struct gatherer *gatherer, const struct script_header *header, const uint8_t *place)
{
    struct profile *profile = &gatherer->part->profile;
    uint32_t name = cursor_left(&header->name) || !header->tid ? intern_cursor(profile, header->name)
                                                               : profile_string(profile, "[unknown]");
    struct thread thread = {header->pid, header->tid, name, name};
    uint32_t number = table_intern(&profile->threads, &thread);
    if (number == gatherer->worker->thread_places.count)
        vector_push(&gatherer->worker->thread_places, place);
    gatherer->worker->thread_places.items[number] = place;
    return number;
}

static bool is_selected(const struct gatherer *gatherer, const struct script_header *header)
{
    const struct profile *profile = &gatherer->part->profile;
    const struct script_reader *reader = gatherer->reader;
    const struct sample_selection *selection = &reader->options->selection;
    const char *name = profile_text(profile, profile->threads.items[gatherer->sample.thread].name);
    return header->time >= reader->times.first && header->time <= reader->times.last &&
           ranges_hold(&selection->cpus, header->cpu) &&
           selection_has_thread(selection, header->pid, header->tid, name);
}

static struct script_location frame_of_line(struct gatherer *gatherer, struct cursor line)
{
    return location_of_line(&gatherer->worker->cache, &gatherer->part->profile, line,
                            gatherer->reader->options->addresses);
}

// The lines of --show-lost-events and its like are no samples.
static bool take_record(struct gatherer *gatherer, struct cursor details)
{
    uint64_t lost;
    if (line_starts_with(details, "PERF_RECORD_LOST lost ") && parse_decimal(take_last_word(&details), &lost))
        gatherer->part->profile.lost_samples += lost;
    return line_starts_with(details, "PERF_RECORD_");
}

static bool open_sample(struct gatherer *gatherer, const struct script_header *header, const uint8_t *place)
{
    struct profile *profile = &gatherer->part->profile;
    struct script_worker *worker = gatherer->worker;
    close_sample(gatherer);
    if (take_record(gatherer, header->details))
        return true;
    if (profile->events.count == MOST_EVENTS)
        return false;
    gatherer->sample = (struct timed_sample){
        .time = header->time,
        .weight = header->period,
        .thread = count_thread(gatherer, header, place),
        .cpu = header->cpu,
        .event = (uint16_t)count_event(gatherer, header, place),
    };
    worker->first_time = MIN(worker->first_time, header->time);
    worker->last_time = MAX(worker->last_time, header->time);
    gatherer->is_open = true;
    gatherer->is_kept = is_selected(gatherer, header);
    if (cursor_left(&header->frame)) {
        struct script_location location = frame_of_line(gatherer, header->frame);
        if (location.frame != NONE)
            vector_push(&gatherer->locations, location);
    }
    if (gatherer->reader->options->timeline && gatherer->is_kept && header->time && is_tracepoint_name(header->event))
        vector_push(&profile->timeline.marks,
                    (struct mark){header->time, gatherer->sample.thread, header->cpu,
                                  intern_cursor(profile, header->event), intern_cursor(profile, header->details)});
    return true;
}

static bool take_frame(struct gatherer *gatherer, const struct script_line *line)
{
    if (!gatherer->is_open)
        return false;
    struct script_location location = frame_of_line(gatherer, line->text);
    if (location.frame == NONE || !(line->indent || location.has_module))
        return false;
    // What looked like an address in the header was one of its other fields.
    if (!gatherer->has_callchain)
        gatherer->locations.count = 0;
    gatherer->has_callchain = true;
    vector_push(&gatherer->locations, location);
    return true;
}

static bool take_source(struct gatherer *gatherer, const struct script_line *line)
{
    struct script_source source;
    if (!gatherer->locations.count || !line->indent || !parse_script_source(line->text, &source))
        return false;
    struct profile *profile = &gatherer->part->profile;
    struct script_location *location = vector_last(&gatherer->locations);
    location->inlined |= source.inlined;
    if (gatherer->reader->options->lines && cursor_left(&source.file)) {
        struct frame frame = profile->frames.items[location->frame];
        frame.file = intern_cursor(profile, source.file);
        frame.line = source.line;
        location->frame = table_intern(&profile->frames, &frame);
    }
    return true;
}

// `place` is where the line stands in the text.
static void take_line(struct gatherer *gatherer, const struct script_line *line, struct cursor rest,
                      const uint8_t *place)
{
    enum script_layout layout = gatherer->reader->survey.layout;
    struct script_header header;
    if (layout == LAYOUT_CALLCHAINS && line->has_tab && (line->follows_blank || !gatherer->is_open))
        open_sample(gatherer, &(struct script_header){.cpu = NONE, .period = 1}, place);
    if (line->has_tab && take_frame(gatherer, line))
        return;
    if (begins_sample(layout, line, rest, &header) ? open_sample(gatherer, &header, place)
                                                   : is_comment(line->text) || is_script_trailer(line->text) ||
                                                         take_frame(gatherer, line) || take_source(gatherer, line))
        return;
    count_unreadable(gatherer->part, place);
    // If this was a header, the frames that follow are not the last sample's.
    if (line->follows_blank)
        close_sample(gatherer);
}

// Joins the two halves of a line that warnings broke into at `warning`.
static void mend_line(struct gatherer *gatherer, struct script_line *line, const uint8_t *warning, struct cursor *rest)
{
    text_buffer *mended = &gatherer->mended;
    text_cut(mended, 0);
    text_append(mended, (const char *)line->text.next, (size_t)(warning - line->text.next));
    struct cursor after = *rest;
    for (struct script_line next; next_script_line(&after, &next);) {
        const uint8_t *start = next.text.next - next.indent, *another = find_perf_warning(next.text);
        // If only the line's end was missing, this is the next line.
        if (!another && (next.has_tab || parse_script_header(next.text, next.indent, &(struct script_header){0})) &&
            (line->has_tab || next.has_tab))
            break;
        *rest = after;
        if (!another) {
            text_append(mended, (const char *)start, (size_t)(next.text.end - start));
            break;
        }
        count_unreadable(gatherer->part, another);
    }
    line->text = cursor_over((struct bytes){(const uint8_t *)mended->items, mended->count}, false);
    trim_end(&line->text);
}

void read_script_piece(void *context, struct cursor piece, struct part *part, unsigned job)
{
    const struct script_reader *reader = context;
    struct gatherer gatherer = {.reader = reader, .part = part, .worker = &reader->workers[job]};
    bool has_tab = false; // the start of a frame's line, before a warning
    for (struct script_line line; next_script_line(&piece, &line);) {
        const uint8_t *place = line.text.next;
        const uint8_t *warning = line.text.end[-1] == ')' ? NULL : find_perf_warning(line.text);
        line.has_tab |= has_tab;
        line.indent += has_tab;
        has_tab = warning == place && line.has_tab;
        if (warning)
            count_unreadable(gatherer.part, warning);
        if (warning == place)
            continue;
        if (warning)
            mend_line(&gatherer, &line, warning, &piece);
        take_line(&gatherer, &line, piece, place);
    }
    close_sample(&gatherer);
    vector_free(&gatherer.locations);
    vector_free(&gatherer.mended);
}
