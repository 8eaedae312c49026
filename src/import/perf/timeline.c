// The parts of the timeline that are not samples.
#include "import/perf/session.h"

static void add_lifetime(struct session *session, struct raw_thread_key key)
{
    if (key.life == NONE)
        return;
    const struct life *life = &session->recording.tasks.lives.items[key.life];
    struct lifetime lifetime = {life->start, life->exited ? life->end : 0, adopt_thread(session, key)};
    vector_push(&session->profile->timeline.lifetimes, lifetime);
}

void complete_timeline(struct session *session)
{
    TABLE(uint32_t) seen = {0};
    for (size_t i = 0; i < session->options->jobs; i++) {
        for_each (thread, &session->harvests[i].threads) {
            size_t known = seen.count;
            if (thread->choice == THREAD_KEPT &&
                table_intern(&seen, &(uint32_t){adopt_thread(session, thread->key)}) == known)
                add_lifetime(session, thread->key);
        }
    }
    table_free(&seen);
}
