/* A command's stdio, terminal and kept descriptors, as the keeper connects them.
 *
 * The command gets pipes of the keeper's, and nothing of the caller's. A descriptor of a file, terminal or pipe can be
 * reopened or changed beyond the mode it was opened with: a shell that reads its script from a pipe would run what a
 * command wrote into that. */
#pragma once

#include "os/pump.h"
#include "sandbox/command_pipe.h"
#include "sandbox/job.h"

/* Those of the kept descriptors follow. */
enum { RELAY_TERMINAL_INPUT = 3, RELAY_TERMINAL_OUTPUT, RELAY_COUNT };

/*   output     pipe ── thread ── pump ── outer
 *   input      outer ── pump ── inner ── thread ── pipe      where outer is a pipe, the thread has it instead
 *   terminal   inner ── pump ── outer                        inner is the master */
struct relay {
    struct streams *streams;
    bool output;
    int outer, inner;
    struct pump pump;
    struct command_pipe pipe;
    struct watch pipe_watch, reader_watch;
    int unread_input;     /* what `inner` leads to, where that can be given back to a file */
    unsigned flushes_due; /* asked of the thread, and not yet answered */
    bool awaited;         /* by the flush that is under way */
};

/* The owner fills in the first group. */
struct streams {
    const struct keeper *keeper;
    uint64_t output_limit_bytes;
    uint32_t counted; /* a bit for each relay whose output counts against it */
    void (*seen)(void *owner, int relay, const char *bytes, size_t size); /* optional; not for kept descriptors */
    void (*over_limit)(void *owner);
    void (*flushed)(void *owner);
    void *owner;

    struct relay *relays;
    size_t relay_count;
    uint64_t output_bytes;
    int write_errno; /* why output was lost, other than by its reader's closing */
    bool flushing, detached;
    struct timer stall;
    unsigned quiet_ticks;
};

/* Takes `fds` and the command's kept descriptors, adds the command's ends to `message`, and corrects the command's
 * stream kinds to match. */
int streams_open(struct streams *streams, struct command *command, int fds[JOB_FD_COUNT], struct message *message,
                 cordon_error *error);
/* Takes the master. */
void streams_attach_terminal(struct streams *streams, int master);

/* The command has ended: passes on the output that is waiting, and then calls `flushed`, perhaps at once,
 * which must only take note. */
void streams_flush(struct streams *streams);
/* Lets go of the caller's side. With `keep_reading`, what the command left running can still write. */
void streams_leave(struct streams *streams, bool keep_reading);
void streams_free(struct streams *streams);
