#include "formats/text/listed_stacks.h"

static bool is_number(struct cursor word)
{
    bool is_hex = line_starts_with(word, "0x");
    word.next += is_hex ? 2 : 0;
    for (const uint8_t *next = word.next; next < word.end; next++)
        if (!(is_hex ? is_hex_digit(*next) : is_digit(*next)))
            return false;
    return cursor_left(&word) > 0;
}

// A bare address has no 0x, and so must be too long to be a name such as `add` or `face`.
static bool is_address(struct cursor word)
{
    enum { SHORTEST = 6 };
    bool has_digit = false;
    for (const uint8_t *next = word.next + (line_starts_with(word, "0x") ? 2 : 0); next < word.end; next++) {
        if (!is_hex_digit(*next))
            return false;
        has_digit |= is_digit(*next);
    }
    return line_starts_with(word, "0x") || (has_digit && cursor_left(&word) >= SHORTEST);
}

static const uint8_t *find_last(struct cursor text, const char *mark)
{
    for (size_t end = cursor_left(&text); end >= strlen(mark); end--)
        if (memcmp(text.next + end - strlen(mark), mark, strlen(mark)) == 0)
            return text.next + end - strlen(mark);
    return NULL;
}

// Takes the module off a line, and returns it.
static struct cursor take_module(struct cursor *line)
{
    const uint8_t *tick = memchr(line->next, '`', cursor_left(line)), *path = find_last(*line, " (/");
    path = path ? path : find_last(*line, " ([");
    struct cursor module = {0};
    if (tick) {
        module = (struct cursor){.next = line->next, .end = tick};
        line->next = tick + 1;
    } else if (path && line_ends_with(*line, ")")) {
        module = (struct cursor){.next = path + 2, .end = line->end - 1};
        line->end = path;
    }
    return module;
}

// Takes bpftrace's `@FILE:LINE` off a line.
static void take_position(struct profile *profile, struct cursor *line, struct frame *frame)
{
    const uint8_t *at = find_last(*line, "@"), *colon = find_last(*line, ":");
    uint64_t number;
    if (!at || colon < at || !parse_decimal((struct cursor){.next = colon + 1, .end = line->end}, &number))
        return;
    frame->file = intern_cursor(profile, (struct cursor){.next = at + 1, .end = colon});
    frame->line = (uint32_t)number;
    line->end = at;
}

// Takes SystemTap's ` [MODULE]`, or ` [MODULE+OFFSET/SIZE]`, off a line that starts with an address. Returns the
// module.
static struct cursor take_systemtap_module(struct cursor *line)
{
    line->end -= line_ends_with(*line, " (inexact)") ? strlen(" (inexact)") : 0;
    const uint8_t *bracket = find_last(*line, " [");
    if (!bracket || !line_ends_with(*line, "]"))
        return (struct cursor){0};
    struct cursor module = {.next = bracket + 2, .end = line->end - 1};
    const uint8_t *offset = find_last(module, "+0x");
    module.end = offset ? offset : module.end;
    line->end = bracket;
    return module;
}

static bool is_systemtap_frame(struct cursor line)
{
    return line_starts_with(take_word(&line), "0x") &&
           (line_starts_with(line, " : ") || line_starts_with(line, " (inexact)") ||
            (line_starts_with(line, " [") && find_last(line, "+0x")));
}

// Takes `+OFFSET` or `+OFFSET/SIZE` off a line.
static void take_offset(struct cursor *line)
{
    const uint8_t *plus = find_last(*line, "+"), *slash = find_last(*line, "/0x");
    if (plus && plus > line->next &&
        is_number((struct cursor){.next = plus + 1, .end = slash && slash > plus ? slash : line->end}))
        line->end = plus;
}

void listed_stacks_add_frame(struct listed_stacks *stacks, struct cursor line)
{
    struct exchange *exchange = stacks->exchange;
    struct profile *profile = exchange->profile;
    bool is_systemtap = is_systemtap_frame(line);
    struct cursor path = is_systemtap ? take_systemtap_module(&line) : (struct cursor){0};
    struct cursor rest = line, first = take_word(&rest);
    rest.next += is_systemtap && line_starts_with(rest, " : ") ? strlen(" : ") : 0;
    skip_blanks(&rest);
    if (cursor_left(&rest) && is_address(first))
        line = rest;
    struct frame frame = {.module = NONE, .inlined = line_starts_with(line, "[inlined] ")};
    if (frame.inlined)
        line.next += strlen("[inlined] ");
    uint32_t module = intern_cursor(profile, is_systemtap ? path : take_module(&line));
    if (is_systemtap && module && cursor_left(&first) == strlen("0xffffffff81000000") &&
        line_starts_with(first, "0xffff"))
        frame.kind = FRAME_KERNEL;
    take_position(profile, &line, &frame);
    take_offset(&line);
    if (line_starts_with(line, "b'") && line_ends_with(line, "'") && cursor_left(&line) > 2) // Python's bytes, from bcc
        line = (struct cursor){.next = line.next + 2, .end = line.end - 1};
    if (module && !equal_strings(profile_text(profile, module), "[unknown]"))
        frame.module = exchange_module(exchange, module, 0);
    text_cut(&stacks->text, 0);
    if (is_address(line) && frame.module != NONE)
        text_format(&stacks->text, "[%s]", profile_text(profile, profile->modules.items[frame.module].name));
    else if (is_address(line))
        text_format(&stacks->text, "[%.*s]", (int)MIN(cursor_left(&line), INT16_MAX), (const char *)line.next);
    frame.name = stacks->text.count ? profile_string(profile, stacks->text.items)
                                    : exchange_demangle(exchange, intern_cursor(profile, line));
    vector_push(&stacks->frames, frame);
}

static bool starts_with_any(struct cursor name, const char *const *starts, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (line_starts_with(name, starts[i]))
            return true;
    return false;
}

static bool is_kernel_entry(struct cursor name)
{
    static const char *const entries[] = {
        "entry_SYS",         "entry_INT",      "asm_exc_", "asm_sysvec_",        "asm_common_interrupt",
        "ret_from_fork",     "el0t_",          "el0_sync", "__primary_switched", "__secondary_switched",
        "secondary_startup", "common_startup",
    };
    return starts_with_any(name, entries, COUNT_OF(entries));
}

int listed_frame_side(struct cursor line)
{
    static const char *const kernel[] = {
        "do_syscall_", "x64_sys_call", "__x64_sys_",  "__arm64_sys_",       "__do_sys_",        "ksys_",
        "vfs_",        "_raw_spin_",   "__schedule+", "finish_task_switch", "handle_mm_fault+", "do_user_addr_fault+",
        "do_idle+",    "kthread+",
    };
    static const char *const user[] = {"main+",         "_start+",  "__libc_", "__GI_",
                                       "start_thread+", "runtime.", "std::",   "_Z"};
    struct cursor rest = line, address = take_word(&rest);
    if (!is_address(address))
        return (is_kernel_entry(line) || starts_with_any(line, kernel, COUNT_OF(kernel))) -
               starts_with_any(line, user, COUNT_OF(user));
    address.next += line_starts_with(address, "0x") ? 2 : 0;
    if (cursor_left(&address) == 16)
        return line_starts_with(address, "ff");
    return cursor_left(&address) == 8 && *address.next >= '8' ? 0 : -1; // A 32-bit kernel may lie there.
}

bool listed_stacks_mark_kernel(struct listed_stacks *stacks, size_t first, size_t end)
{
    for (; end > first; end--) {
        const char *name = profile_text(stacks->exchange->profile, stacks->frames.items[end - 1].name);
        if (is_kernel_entry(cursor_over((struct bytes){(const uint8_t *)name, strlen(name)}, false)))
            break;
    }
    for (size_t i = first; i < end; i++)
        stacks->frames.items[i].kind = FRAME_KERNEL;
    return end > first;
}

void listed_stacks_set_thread(struct listed_stacks *stacks, struct cursor name, uint32_t id)
{
    uint32_t string = intern_cursor(stacks->exchange->profile, name);
    stacks->thread = (struct thread){id, id, string, string};
}

void listed_stacks_end(struct listed_stacks *stacks, uint64_t count)
{
    struct exchange *exchange = stacks->exchange;
    if (count && !stacks->frames.count)
        vector_push(&stacks->frames, (struct frame){profile_string(exchange->profile, NO_STACK_NAME), .module = NONE});
    if (count) {
        uint32_t location = exchange_named_location(exchange, stacks->frames.items, stacks->frames.count);
        vector_push(&exchange->rows,
                    (struct exchange_row){
                        0, {count, count}, stack_push(exchange->stacks, EMPTY_STACK, location), stacks->thread});
    }
    stacks->frames.count = 0;
    stacks->thread = (struct thread){0};
}

void listed_stacks_finish(struct listed_stacks *stacks)
{
    text_warn_of_unreadable(stacks->exchange->profile, stacks->exchange->input, &stacks->skipped, 1);
    stacks->exchange->unit = "samples";
    vector_free(&stacks->frames);
    vector_free(&stacks->text);
}
