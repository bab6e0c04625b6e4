/* A job is one command in a sandbox, from its start to its result, and then for as long as what it left behind lives.
 *
 *   job_start      connects its streams and sends it to the guest
 *   job            what its owner can do while it runs
 *   job_limits     its timeout, its budgets, and a kill that the guest does not confirm
 *   job_messages   what the guest says of it
 *   job_denials    what it is denied
 *   job_end        flushes its output, has job_result make the result, and frees it */
#pragma once

#include "client/outcome.h"
#include "protocol/guest.h"

struct job;

/* Callbacks come from the loop or from keeper_close, never from a job_ function. The first three are optional. */
struct job_listener {
    void (*started)(void *owner, uint32_t pid);
    void (*stopped)(void *owner, int signal_number);
    /* A denial waits to be written to a terminal that the caller has not taken. Answer with denial_lines_clear. */
    void (*wants_terminal)(void *owner);
    /* Once, after all output up to the command's end has been written. The result is borrowed. */
    void (*finished)(void *owner, json_t *result);
};

/* A descriptor for each STREAM_DESCRIPTOR and -1 for the others, then a two-way socket for the terminal, or -1. */
enum { JOB_TERMINAL = 3, JOB_FD_COUNT };
void job_close_fds(int fds[JOB_FD_COUNT]);

/* The listener hears no more, and a command that still runs is killed. The job frees itself in its own time. */
void job_release(struct job *job);

void job_signal(struct job *job, int signal_number, bool whole_group);
void job_resize(struct job *job, uint16_t rows, uint16_t columns);
void job_resume(struct job *job, bool foreground);
/* Ends the job's whole tree, also after the command itself has ended. The first reason given is the outcome. */
void job_kill(struct job *job, enum outcome reason);
/* The same, for a failure of the keeper's own. */
void job_fail(struct job *job, const char *cause);
/* For a guest that is out of reach: lets the command's readers see the end of its output. */
void job_drop_streams(struct job *job);

/* Counts from 1 within a sandbox. */
uint64_t job_number(const struct job *job);
const struct command *job_command(const struct job *job);
/* Inside the sandbox; 0 until the command has started. */
uint32_t job_pid(const struct job *job);
