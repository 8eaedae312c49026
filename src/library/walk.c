// The public functions that read a loaded profile's stacks, frames and warnings.
#include "library/handles.h"

_Static_assert(PERFLAME_FRAME_MARKER == (int)FRAME_MARKER, "the public numbers are fixed");

// Fills as much of the caller's struct as both sides know. Each starts with its size, which stays the caller's.
static bool copy_out(void *theirs, const void *ours, size_t our_size)
{
    size_t size = MIN(*(const size_t *)theirs, our_size);
    if (size <= sizeof size)
        return false;
    memcpy((char *)theirs + sizeof size, (const char *)ours + sizeof size, size - sizeof size);
    return true;
}

const char *perflame_unit(const struct perflame_profile *profile)
{
    return profile_text(&profile->profile, profile->profile.unit.name);
}

const char *perflame_warning(const struct perflame_profile *profile, size_t index)
{
    return index < profile->warnings.count ? profile_text(&profile->profile, profile->warnings.items[index]) : NULL;
}

bool perflame_stack(const struct perflame_profile *profile, size_t index, struct perflame_stack *stack)
{
    const struct profile *model = &profile->profile;
    if (index >= model->samples.count)
        return false;
    const struct sample *sample = &model->samples.items[index];
    const struct thread *thread = &model->threads.items[sample->key.thread];
    struct perflame_stack ours = {
        .weight = sample->amount.weight,
        .samples = sample->amount.count,
        .event = profile_text(model, model->events.items[sample->key.event].key.name),
        .thread_name = profile_text(model, thread->name),
        .process_name = profile_text(model, thread->process_name),
        .pid = thread->pid == NONE ? 0 : thread->pid,
        .tid = thread->tid == NONE ? 0 : thread->tid,
        .leaf = sample->key.stack,
        .truncated = is_cut_short(sample->key.end),
    };
    return copy_out(stack, &ours, sizeof ours);
}

bool perflame_frame(const struct perflame_profile *profile, uint32_t number, struct perflame_frame *frame)
{
    const struct profile *model = &profile->profile;
    if (number == EMPTY_STACK || number >= model->stacks.nodes.count)
        return false;
    const struct frame *top = profile_top_frame(model, number);
    struct perflame_frame ours = {
        .name = profile_text(model, top->name),
        .module = top->module == NONE ? "" : profile_text(model, model->modules.items[top->module].key.path),
        .file = profile_text(model, top->file),
        .line = top->line,
        .caller = stack_at(&model->stacks, number).caller,
        .kind = top->kind,
        .inlined = top->inlined,
        .unnamed = top->unnamed,
    };
    return copy_out(frame, &ours, sizeof ours);
}
