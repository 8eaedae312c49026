#include "record/trace/exit_moves.h"

#include "base/clock.h"

// Steps must have cost about as much as placing a few probes does.
#define STEPS_BEFORE_MOVE NANOSECONDS_PER_MILLISECOND

// A thread may be preempted between a `ret` that had no probe yet and its caller's probe, which must outlast that.
#define OVERLAP NANOSECONDS_PER_SECOND

// The recorder keeps a descriptor for each, and reads no samples while it places them.
enum { MOST_CALLERS = 32 };

enum move_state {
    AT_RETURNS,
    LISTING, // New callers wait, but reports of earlier ones may still be on their way.
    IN_CALLERS,
    MOVING_BACK,
    SETTLED, // at the returns
};

struct exit_move {
    uint32_t entry;
    enum move_state state;
    uint64_t since; // when it came into that state
    uint64_t step_cost;
    number_vector callers; // return addresses
    index_vector groups;   // that probe them
};

static void set_state(struct exit_move *move, enum move_state state)
{
    move->state = state;
    move->since = clock_now(CLOCK_MONOTONIC);
}

static void settle(struct probe_set *set, struct exit_move *move)
{
    if (move->state == LISTING || move->state == IN_CALLERS)
        probe_program_hold_new_callers(set->program, move->entry, false);
    for_each (group, &move->groups)
        probe_set_remove_group(set, *group);
    vector_free(&move->groups);
    vector_free(&move->callers);
    set_state(move, SETTLED);
}

static void move_back(struct probe_set *set, struct exit_move *move)
{
    probe_set_restore_exits(set, move->entry);
    probe_program_hold_new_callers(set->program, move->entry, false);
    set_state(move, MOVING_BACK);
}

static bool probe_caller(struct probe_set *set, struct exit_move *move, const struct caller_probe *caller)
{
    uint32_t group = probe_set_place_in_caller(set, move->entry, caller);
    if (group != NONE)
        vector_push(&move->groups, group);
    return group != NONE;
}

static void move_to_callers(struct probe_set *set, struct exit_move *move)
{
    AUTO_FREE struct caller_probe *callers = allocate(move->callers.count, sizeof *callers);
    bool can_move = true, saves_steps = false;
    for (size_t i = 0; i < move->callers.count && can_move; i++) {
        can_move = probe_set_plan_in_caller(set, move->entry, move->callers.items[i], &callers[i]);
        saves_steps |= !callers[i].planned.site.is_stepped;
    }
    for (size_t i = 0; i < move->callers.count && can_move && saves_steps; i++)
        can_move = probe_caller(set, move, &callers[i]);
    if (can_move && saves_steps) {
        probe_set_remove_exits(set, move->entry);
        set_state(move, IN_CALLERS);
    } else {
        settle(set, move);
    }
}

void exit_moves_add_caller(struct exit_moves *moves, const struct probe_report *report)
{
    struct probe_set *set = moves->set;
    struct exit_move *move = table_entry(&moves->moves, &report->probe);
    if (move->state > IN_CALLERS)
        return;
    for_each (known, &move->callers)
        if (*known == report->address)
            return;
    vector_push(&move->callers, report->address);
    bool has_room = move->callers.count <= MOST_CALLERS;
    struct caller_probe caller;
    if (move->state != IN_CALLERS && !has_room)
        settle(set, move);
    else if (move->state == IN_CALLERS &&
             !(has_room && probe_set_plan_in_caller(set, move->entry, report->address, &caller) &&
               probe_caller(set, move, &caller)))
        move_back(set, move);
}

void exit_moves_add_call(struct exit_moves *moves, const struct probe_report *report, uint64_t step_cost)
{
    struct exit_move *move = table_entry(&moves->moves, &report->probe);
    if (move->state == AT_RETURNS && (move->step_cost += step_cost) > STEPS_BEFORE_MOVE) {
        bool holds = probe_program_hold_new_callers(moves->set->program, move->entry, true);
        set_state(move, holds ? LISTING : SETTLED);
        moves->awaits_report = true;
    } else if (move->state == LISTING && report->time > move->since) {
        // The ring keeps the order, so every caller that has not waited is known by now.
        move_to_callers(moves->set, move);
    }
}

// Other code may be mapped where a caller was, and its return address would not be new.
static bool has_lost_caller(const struct probe_set *set, const struct exit_move *move)
{
    for_each (group, &move->groups)
        if (!probe_group_is_open(&set->groups.items[*group]))
            return true;
    return false;
}

static bool has_entry(const struct probe_set *set, const struct exit_move *move)
{
    return probe_group_is_open(&set->groups.items[set->probes.items[move->entry].group]);
}

void exit_moves_review(struct exit_moves *moves)
{
    struct probe_set *set = moves->set;
    uint64_t now = clock_now(CLOCK_MONOTONIC);
    for_each (move, &moves->moves) {
        if (!has_entry(set, move) || (move->state == MOVING_BACK && now > move->since + OVERLAP))
            settle(set, move);
        else if (move->state == IN_CALLERS && has_lost_caller(set, move))
            move_back(set, move);
    }
    table_keep_if(move, &moves->moves, entry, has_entry(set, move));
}

void exit_moves_free(struct exit_moves *moves)
{
    for_each (move, &moves->moves) {
        vector_free(&move->callers);
        vector_free(&move->groups);
    }
    table_free(&moves->moves);
}
