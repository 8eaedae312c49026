#include "record/last_registers.h"

#include "base/system.h"

void last_registers_note(last_registers *table, uint32_t pid, uint32_t tid, struct cursor registers)
{
    if (!cursor_left(&registers))
        return;
    struct thread_registers *thread = table_entry(table, &tid);
    thread->pid = pid;
    memcpy(thread->values, registers.next, MIN(cursor_left(&registers), sizeof thread->values));
}

const uint64_t *last_registers_of(const last_registers *table, uint32_t tid)
{
    uint32_t number = table_find(table, &tid);
    return number == NONE ? NULL : table->items[number].values;
}

void last_registers_hand_over(const last_registers *table, last_registers *next)
{
    for_each (thread, table)
        if (thread_state(thread->pid, thread->tid) != 'X')
            *table_entry(next, &thread->tid) = *thread;
}
