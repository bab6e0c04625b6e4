/* One thread of another process that os/process_freezer.h holds still. All calls for it come from one thread. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

enum hold {
    HOLD_NONE,
    HOLD_TRACED,
    HOLD_SIGNALLED,   /* so that it waits for its own debugger, which is held too */
    HOLD_STOPPED,     /* with SIGSTOP */
    HOLD_WAS_STOPPED, /* it cannot be traced, and was found stopped */
};

struct held_thread {
    pid_t pid, id, parent;
    enum hold hold;
    bool is_still;
    bool is_over;      /* it has ended, and so has every other thread of its process */
    uint64_t switches; /* how often it had left the CPU when it was found stopped */
};

/* What may be done about one that cannot be traced, and about one that is in a system call which no signal ends. */
struct hold_rules {
    bool may_signal, may_be_in_call;
};

/* 0 if there is no such process. */
pid_t held_thread_find_parent(pid_t pid);
/* All at one instant, which a listing is not. */
uint64_t held_thread_count_in(pid_t pid);
/* Takes the next step towards `is_still`, which it sets. Does not wait. */
void held_thread_advance(struct held_thread *thread, struct hold_rules rules);
/* Whether one that only a stop signal holds has run since it was still. */
bool held_thread_has_run(struct held_thread *thread);
void held_thread_release(const struct held_thread *thread);
