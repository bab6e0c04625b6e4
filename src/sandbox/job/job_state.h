/* A job from the keeper's own side. */
#pragma once

#include "sandbox/job.h"
#include "sandbox/metering/budget_watcher.h"
#include "sandbox/metering/observer.h"
#include "sandbox/slot_table.h"
#include "sandbox/streams.h"

enum { JOB_MAX_DENIALS = 100, CAPTURE_MAX_BYTES = 256 << 20 };
enum { SLOT_GRACE_MS = 300 }; /* for a slot to end its own tree, before its cgroup is killed around it */

/* Each phase only ever leads to the next. Processes may remain in any of them, for as long as there is a slot. */
enum phase { PHASE_RUNNING, PHASE_FLUSHING, PHASE_FINISHED };

struct job {
    struct job *next;
    struct keeper *keeper;
    struct slot *slot;
    const struct job_listener *listener; /* NULL once released */
    void *owner;
    struct command command;
    uint64_t number;
    uint32_t pid;
    enum phase phase;
    struct streams streams;
    struct witness *witness; /* or NULL */
    struct deputy deputy;

    uint64_t timeout_ms;
    struct timer deadline, meter, escalation, step;
    bool stopped_by_keeper, escalated;
    bool asked_to_end; /* by the caller's SIGTERM or SIGHUP */
    enum outcome stop_reason;

    uint64_t started_us, ended_us;
    struct usage usage_before, usage;
    struct ending ending;
    bool ended_in_order; /* `ending` is the guest's word */
    char failure[512];   /* why the command could not be run, or be followed to its end */
    json_t *denials;
    uint64_t denials_dropped;
    struct strings network_failures;
};

/* The first reason stands. */
void job_note_reason(struct job *job, enum outcome reason);
/* The command is over, and its output is still to be passed on. */
void job_end(struct job *job);
/* No process of the job's is left. */
struct slot *job_leave_slot(struct job *job);

/* Serves a message of RANGE_COMMAND from the guest. */
int job_handle(struct keeper *keeper, struct message *message, cordon_error *error);
/* Nothing more will come from the guest: ends the job at once, as `reason` unless it has one. */
void job_abandon(struct job *job, enum outcome reason, const char *cause);
/* For keeper_close, after job_abandon: tells the listener what can be told without waiting, and frees the job. */
void job_finish_now(struct job *job);

/* Of the job's whole tree so far, or -1. */
int64_t job_cpu_us(struct job *job);
void job_record_denial(struct job *job, const char *kind, const char *target, const char *rule, const char *remedy);

/* For a receipt or an energy budget. With neither, they do nothing. */
int job_witness_open(struct job *job, cordon_error *error);
void job_witness_see(void *owner, int relay, const char *bytes, size_t size);
void job_witness_report(struct job *job, json_t *result);

/* The result of a job that has ended. */
json_t *job_report(struct job *job);
