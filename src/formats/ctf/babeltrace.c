#include "formats/ctf/babeltrace.h"

#include "base/library.h"
#include "base/table.h"
#include "base/text.h"

#include <babeltrace2/babeltrace.h>

// clang-format off
#define FUNCTIONS(F) \
    F(clock_snapshot_get_ns_from_origin) F(component_filter_borrow_input_port_by_index_const) \
    F(component_filter_borrow_output_port_by_index_const) F(component_sink_borrow_input_port_by_index_const) \
    F(component_source_borrow_output_port_by_index_const) F(component_source_get_output_port_count) \
    F(current_thread_take_error) F(error_borrow_cause_by_index) F(error_cause_get_message) F(error_get_cause_count) \
    F(event_borrow_class_const) F(event_borrow_packet_const) F(event_borrow_payload_field_const) \
    F(event_class_borrow_payload_field_class_const) F(event_class_get_id) F(event_class_get_name) \
    F(field_array_borrow_element_field_by_index_const) F(field_array_get_length) \
    F(field_class_array_borrow_element_field_class_const) F(field_class_get_type) \
    F(field_class_integer_get_preferred_display_base) F(field_class_structure_borrow_member_by_index_const) \
    F(field_class_structure_get_member_count) F(field_class_structure_member_borrow_field_class_const) \
    F(field_class_structure_member_get_name) F(field_get_class_type) F(field_integer_signed_get_value) \
    F(field_integer_unsigned_get_value) F(field_string_get_length) F(field_string_get_value) \
    F(field_structure_borrow_member_field_by_index_const) \
    F(field_structure_borrow_member_field_by_name_const) F(graph_add_filter_component) \
    F(graph_add_simple_sink_component) F(graph_add_source_component) F(graph_connect_ports) F(graph_create) \
    F(graph_run) F(message_event_borrow_default_clock_snapshot_const) \
    F(message_event_borrow_event_const) F(message_get_type) F(message_iterator_next) F(message_put_ref) \
    F(message_stream_beginning_borrow_stream_const) F(packet_borrow_context_field_const) \
    F(plugin_borrow_filter_component_class_by_name_const) F(plugin_borrow_source_component_class_by_name_const) \
    F(plugin_find) F(stream_borrow_class_const) F(stream_borrow_trace_const) \
    F(stream_class_borrow_default_clock_class_const) F(stream_class_borrow_event_class_by_index_const) \
    F(stream_class_get_event_class_count) F(trace_borrow_environment_entry_by_index_const) \
    F(trace_get_environment_entry_count) F(trace_get_stream_count) F(value_array_append_string_element) \
    F(value_get_type) F(value_integer_signed_get) F(value_map_create) F(value_map_insert_empty_array_entry) \
    F(value_string_get)
// clang-format on

#define DECLARE(name) __typeof__(bt_##name) *name; // NOLINT(bugprone-macro-parentheses)
#define LIST(name) {"bt_" #name, &reader.bt.name},

struct babeltrace {
    FUNCTIONS(DECLARE)
};

struct babeltrace_reader {
    struct babeltrace bt;
    struct ctf_visitor visitor;
    struct error *error;
    bool has_begun, was_refused, has_enough;
    struct ctf_description description;
    TABLE(const bt_event_class *) classes; // numbered as in the description
    VECTOR(struct ctf_value) values;
};

static bool is_signed(bt_field_class_type type)
{
    return bt_field_class_type_is(type, BT_FIELD_CLASS_TYPE_SIGNED_INTEGER);
}

static struct ctf_field describe_field(const struct babeltrace *bt, const bt_field_class_structure_member *member)
{
    struct ctf_field field = {.name = bt->field_class_structure_member_get_name(member)};
    const bt_field_class *class = bt->field_class_structure_member_borrow_field_class_const(member);
    bool is_array = bt_field_class_type_is(bt->field_class_get_type(class), BT_FIELD_CLASS_TYPE_ARRAY);
    class = is_array ? bt->field_class_array_borrow_element_field_class_const(class) : class;
    bt_field_class_type type = bt->field_class_get_type(class);
    if (bt_field_class_type_is(type, BT_FIELD_CLASS_TYPE_INTEGER)) {
        field.kind = is_array ? CTF_NUMBERS : CTF_NUMBER;
        field.is_signed = is_signed(type);
        field.is_hexadecimal = bt->field_class_integer_get_preferred_display_base(class) == 16;
    } else if (type == BT_FIELD_CLASS_TYPE_STRING && !is_array) {
        field.kind = CTF_TEXT;
    }
    return field;
}

static void describe_class(struct babeltrace_reader *reader, const bt_event_class *event)
{
    const struct babeltrace *bt = &reader->bt;
    const char *name = bt->event_class_get_name(event);
    struct ctf_class class = {.id = bt->event_class_get_id(event), .name = name ? name : ""};
    const bt_field_class *payload = bt->event_class_borrow_payload_field_class_const(event);
    for (uint64_t i = 0; payload && i < bt->field_class_structure_get_member_count(payload); i++)
        vector_push(&class.fields,
                    describe_field(bt, bt->field_class_structure_borrow_member_by_index_const(payload, i)));
    while (reader->values.count < class.fields.count)
        vector_push(&reader->values, (struct ctf_value){0});
    vector_push(&reader->description.classes, class);
    table_intern(&reader->classes, &event); // NOLINT(bugprone-sizeof-expression)
}

static bool begin(struct babeltrace_reader *reader, const bt_stream *stream)
{
    const struct babeltrace *bt = &reader->bt;
    const bt_trace *trace = bt->stream_borrow_trace_const(stream);
    for (uint64_t i = 0; i < bt->trace_get_environment_entry_count(trace); i++) {
        struct ctf_setting setting = {0};
        const bt_value *value;
        bt->trace_borrow_environment_entry_by_index_const(trace, i, &setting.key, &value);
        if (bt->value_get_type(value) == BT_VALUE_TYPE_STRING)
            setting.text = bt->value_string_get(value);
        else
            setting.number = (uint64_t)bt->value_integer_signed_get(value);
        vector_push(&reader->description.environment, setting);
    }
    const bt_stream_class *class = bt->stream_borrow_class_const(stream);
    if (!bt->stream_class_borrow_default_clock_class_const(class))
        return fail_as(reader->error, ERROR_DAMAGED, "its events have no times");
    for (uint64_t i = 0; i < bt->stream_class_get_event_class_count(class); i++)
        describe_class(reader, bt->stream_class_borrow_event_class_by_index_const(class, i));
    reader->description.stream_count = bt->trace_get_stream_count(trace);
    return reader->visitor.begin(reader->visitor.context, &reader->description, reader->error);
}

static uint64_t number_in(const struct babeltrace *bt, const bt_field *field, bool has_sign)
{
    return has_sign ? (uint64_t)bt->field_integer_signed_get_value(field) : bt->field_integer_unsigned_get_value(field);
}

static uint32_t cpu_of(const struct babeltrace *bt, const bt_event *event)
{
    const bt_packet *packet = bt->event_borrow_packet_const(event);
    const bt_field *context = packet ? bt->packet_borrow_context_field_const(packet) : NULL;
    const bt_field *cpu = context ? bt->field_structure_borrow_member_field_by_name_const(context, "cpu_id") : NULL;
    bool is_number = cpu && bt_field_class_type_is(bt->field_get_class_type(cpu), BT_FIELD_CLASS_TYPE_INTEGER);
    return is_number ? (uint32_t)number_in(bt, cpu, is_signed(bt->field_get_class_type(cpu))) : NONE;
}

static void read_value(const struct babeltrace *bt, const struct ctf_field *field, const bt_field *source,
                       struct ctf_value *value)
{
    value->number = field->kind == CTF_NUMBER ? number_in(bt, source, field->is_signed) : 0;
    // For an empty string, version 2.0 gives whatever the field held in an earlier event.
    value->text =
        field->kind == CTF_TEXT && bt->field_string_get_length(source) ? bt->field_string_get_value(source) : "";
    value->numbers.count = 0;
    for (uint64_t i = 0, count = field->kind == CTF_NUMBERS ? bt->field_array_get_length(source) : 0; i < count; i++)
        vector_push(&value->numbers,
                    number_in(bt, bt->field_array_borrow_element_field_by_index_const(source, i), field->is_signed));
}

static void take_event(struct babeltrace_reader *reader, const bt_message *message)
{
    const struct babeltrace *bt = &reader->bt;
    const bt_event *source = bt->message_event_borrow_event_const(message);
    const bt_event_class *class = bt->event_borrow_class_const(source);
    uint32_t number = table_find(&reader->classes, &class); // NOLINT(bugprone-sizeof-expression)
    int64_t time;
    if (number == NONE ||
        bt->clock_snapshot_get_ns_from_origin(bt->message_event_borrow_default_clock_snapshot_const(message), &time))
        return;
    const bt_field *payload = bt->event_borrow_payload_field_const(source);
    const struct ctf_class *described = &reader->description.classes.items[number];
    for (size_t i = 0; i < described->fields.count; i++)
        read_value(bt, &described->fields.items[i], bt->field_structure_borrow_member_field_by_index_const(payload, i),
                   &reader->values.items[i]);
    struct ctf_event event = {number, cpu_of(bt, source), (uint64_t)MAX(time, 0), reader->values.items};
    reader->has_enough = !reader->visitor.visit(reader->visitor.context, &event);
}

static bt_graph_simple_sink_component_consume_func_status consume(bt_message_iterator *iterator, void *context)
{
    struct babeltrace_reader *reader = context;
    const struct babeltrace *bt = &reader->bt;
    bt_message_array_const messages;
    uint64_t count = 0;
    // The two kinds of status share their numbers.
    int status = bt->message_iterator_next(iterator, &messages, &count);
    for (uint64_t i = 0; status == BT_MESSAGE_ITERATOR_NEXT_STATUS_OK && i < count; i++) {
        bt_message_type type = bt->message_get_type(messages[i]);
        if (type == BT_MESSAGE_TYPE_STREAM_BEGINNING && !reader->has_begun) {
            reader->has_begun = true;
            reader->was_refused = !begin(reader, bt->message_stream_beginning_borrow_stream_const(messages[i]));
        } else if (type == BT_MESSAGE_TYPE_EVENT && !reader->was_refused && !reader->has_enough) {
            take_event(reader, messages[i]);
        }
        bt->message_put_ref(messages[i]);
    }
    return reader->was_refused || reader->has_enough ? BT_GRAPH_SIMPLE_SINK_COMPONENT_CONSUME_FUNC_STATUS_END : status;
}

// Connects the folder's streams through a muxer to consume(), and runs them to their end.
static bool run_graph(struct babeltrace_reader *reader, bt_graph *graph, const bt_plugin *ctf,
                      const bt_plugin *utilities, const bt_value *parameters)
{
    const struct babeltrace *bt = &reader->bt;
    const bt_component_source *source;
    const bt_component_filter *muxer;
    const bt_component_sink *sink;
    if (bt->graph_add_source_component(graph, bt->plugin_borrow_source_component_class_by_name_const(ctf, "fs"),
                                       "source", parameters, BT_LOGGING_LEVEL_NONE, &source) ||
        bt->graph_add_filter_component(graph,
                                       bt->plugin_borrow_filter_component_class_by_name_const(utilities, "muxer"),
                                       "muxer", NULL, BT_LOGGING_LEVEL_NONE, &muxer) ||
        bt->graph_add_simple_sink_component(graph, "sink", NULL, consume, NULL, reader, &sink))
        return false;
    for (uint64_t i = 0; i < bt->component_source_get_output_port_count(source); i++)
        if (bt->graph_connect_ports(graph, bt->component_source_borrow_output_port_by_index_const(source, i),
                                    bt->component_filter_borrow_input_port_by_index_const(muxer, i), NULL))
            return false;
    return !bt->graph_connect_ports(graph, bt->component_filter_borrow_output_port_by_index_const(muxer, 0),
                                    bt->component_sink_borrow_input_port_by_index_const(sink, 0), NULL) &&
           !bt->graph_run(graph);
}

// Fails with the library's error. Its first cause is the most specific.
static bool explain(const struct babeltrace *bt, struct error *error)
{
    const bt_error *failure = bt->current_thread_take_error();
    bool has_cause = failure && bt->error_get_cause_count(failure);
    const char *cause =
        has_cause ? bt->error_cause_get_message(bt->error_borrow_cause_by_index(failure, 0)) : "it gives no cause";
    // These two messages would mean nothing to a user.
    cause = starts_with(cause, "Cannot create trace") ? "its file metadata is not valid CTF 1.8" : cause;
    cause = starts_with(cause, "Youngest upstream message") ? "its times run backwards" : cause;
    return fail_as(error, ERROR_DAMAGED, "libbabeltrace2 cannot read it (%.500s). Copy or convert it again", cause);
}

static const bt_plugin *find_plugin(const struct babeltrace *bt, const char *name)
{
    const bt_plugin *plugin = NULL;
    return bt->plugin_find(name, true, false, true, true, false, &plugin) == BT_PLUGIN_FIND_STATUS_OK ? plugin : NULL;
}

bool babeltrace_visit(const char *folder, struct ctf_visitor visitor, struct error *error)
{
    struct babeltrace_reader reader = {.visitor = visitor, .error = error};
    const struct babeltrace *bt = &reader.bt;
    const struct library_function functions[] = {FUNCTIONS(LIST)};
    const bt_plugin *ctf, *utilities;
    if (!load_library("libbabeltrace2.so.0", functions, COUNT_OF(functions)) || !(ctf = find_plugin(bt, "ctf")) ||
        !(utilities = find_plugin(bt, "utils")))
        return fail(error, "reading CTF needs libbabeltrace2 and its plugins. Install the package libbabeltrace2-0");
    bt_graph *graph = bt->graph_create(0);
    bt_value *parameters = bt->value_map_create(), *inputs;
    if (!graph || !parameters || bt->value_map_insert_empty_array_entry(parameters, "inputs", &inputs) ||
        bt->value_array_append_string_element(inputs, folder))
        out_of_memory();
    if (!run_graph(&reader, graph, ctf, utilities, parameters))
        return explain(bt, error);
    if (!reader.has_begun)
        return fail_as(error, ERROR_NO_SAMPLES,
                       "it has no streams of events beside its metadata. Copy the whole folder");
    return !reader.was_refused;
}
