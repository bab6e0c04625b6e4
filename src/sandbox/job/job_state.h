/* What the keeper's own modules know of a job. A job's owner uses job.h. */
#pragma once

#include "base/screen_state.h"
#include "client/outcome.h"
#include "sandbox/core/denials.h"
#include "sandbox/core/slot_table.h"
#include "sandbox/job/streams.h"
#include "sandbox/metering/budget_watcher.h"
#include "sandbox/metering/observer.h"

enum {
    SLOT_GRACE_MS = 300,        /* for a slot to end its own tree, before its resource group is killed around it */
    READER_GRACE_MS = 5 * 1000, /* for a reader to take the output of a command that was stopped */
};

/* Each phase only ever leads to the next. Processes may remain in any of them, for as long as there is a slot. */
enum job_phase { PHASE_RUNNING, PHASE_FLUSHING, PHASE_FINISHED };

/* See denial_lines.h. Zeroed is ready for use. */
struct denial_lines {
    struct screen_state screen;
    size_t told;                /* the first so many of the job's denials */
    uint64_t last_question;     /* the number of the last that was told */
    bool has_asked, is_cleared; /* whether the caller finds its own terminal free */
    uint64_t paid_ms;           /* the time up to which the rate's allowance is spent */
    struct timer soon, later;
};

struct job {
    struct job *next;
    struct keeper *keeper;
    struct slot_entry *slot;
    const struct job_listener *listener; /* NULL once released */
    void *owner;
    struct command command;
    bool has_other_arguments; /* than the caller gave */
    uint64_t number;
    uint32_t pid;
    enum job_phase phase;
    struct streams streams;
    struct observer *observer; /* or NULL */
    struct budget_watcher budget_watcher;

    uint64_t timeout_ms, unfrozen_start_us;   /* the second by freeze_clock_us */
    struct timer deadline, meter, escalation; /* see job_limits.c */
    struct timer step;                        /* see job_end.c */
    bool stopped_by_keeper, escalated;
    bool asked_to_end; /* by the caller's SIGTERM or SIGHUP */
    enum outcome stop_reason;

    uint64_t started_us, ended_us;
    struct usage usage_before, usage;
    struct ending ending;
    bool end_was_reported;         /* `ending` is what the guest said */
    bool disk_was_full;            /* when it failed */
    char failure[512];             /* why the command could not be run, or be followed to its end */
    struct guard_step *guard_step; /* or NULL */
    struct denials denials;
    struct denial_lines denial_lines;
    struct buffer error_tail; /* see failure_clues.h */
};

/* The first reason given stays the outcome. */
static inline void job_note_reason(struct job *job, enum outcome reason)
{
    if (!job->stopped_by_keeper)
        job->stop_reason = reason;
    job->stopped_by_keeper = true;
}
