#include "analysis/labels.h"

void add_frame_label(text_buffer *text, const struct profile *profile, const struct frame *frame, bool lines)
{
    size_t start = text->count;
    text_add_printable(text, profile_text(profile, frame->name));
    if (!lines || !frame->file || !frame->line)
        return;
    // A script's function has its file in its name, which the whole path then replaces.
    const char *suffix = frame->kind == FRAME_JIT ? strstr(text_string(text) + start, " (") : NULL;
    if (suffix && ends_with(suffix, ")") && strstr(suffix, base_name(profile_text(profile, frame->file))))
        text_cut(text, (size_t)(suffix - text->items));
    text_add(text, " (");
    text_add_printable(text, profile_text(profile, frame->file));
    text_format(text, ":%u)", frame->line);
}

void add_group_label(text_buffer *text, const struct profile *profile, const struct thread *thread,
                     enum grouping grouping)
{
    text_add_printable(text, profile_text(profile, grouping == GROUP_PROCESS ? thread->process_name : thread->name));
    if (grouping == GROUP_PROCESS)
        text_format(text, "-%d", (int)thread->pid);
    else if (grouping == GROUP_THREAD)
        text_format(text, "-%d/%d", (int)thread->pid, (int)thread->tid);
}

void add_weight(text_buffer *text, const struct profile *profile, uint64_t weight)
{
    if (profile->unit.kind == UNIT_NANOSECONDS) {
        text_add(text, as_duration(weight).text);
        return;
    }
    text_format(text, "%s ", with_commas(weight).text);
    text_add_printable(text, profile_text(profile, profile->unit.name));
}
