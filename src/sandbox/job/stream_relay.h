/* Carries one direction of one of a command's descriptors between the caller's end (`outer`) and the command.
 *
 *   output     pipe ── thread ── pump ── outer
 *   input      outer ── pump ── inner ── thread ── pipe      where outer is a pipe, the thread has it instead
 *   terminal   inner ── pump ── outer                        inner is the master
 *
 * os/command_pipe.h says why there is a thread. */
#pragma once

#include "os/command_pipe.h"
#include "os/pump.h"
#include "sandbox/core/keeper_state.h"

#include <sys/stat.h>

struct stream_relay;

struct stream_relay_listener {
    /* Bytes are on their way through the loop. Returns how many of them to pass on. */
    size_t (*bytes)(struct stream_relay *relay, const char *bytes, size_t size);
    /* The relay has finished a flush, or has ended. `cause` is 0, or the errno that ended its output. */
    void (*done)(struct stream_relay *relay, int cause);
};

struct stream_relay {
    const struct keeper *keeper;
    const struct stream_relay_listener *listener;
    void *owner;
    bool output;
    bool hashed, counted, followed; /* by the listener, which must then see every byte */

    int outer, inner;
    bool outer_is_pipe;   /* set only for output */
    bool outer_is_shared; /* it is a socket of which another relay has a copy, so that closing it ends nothing */
    struct pump pump;
    struct command_pipe pipe;
    struct watch pipe_watch, reader_watch;
    int unread_input;     /* what `inner` leads to, where that can be given back to a file */
    unsigned flushes_due; /* asked of the thread, and not yet answered */
    bool flushing;        /* its owner waits for `done` */
};

/* Takes `outer`, which may be -1. */
void stream_relay_init(struct stream_relay *relay, const struct keeper *keeper, bool output, int outer,
                       const struct stream_relay_listener *listener, void *owner);
/* Connects `outer`, whose status this is, to a new pipe. Returns the command's end, or -1 with errno set. */
int stream_relay_open(struct stream_relay *relay, const struct stat *status);
/* Starts the pump. The owner calls it only for a terminal, after setting `inner` and `outer`. */
void stream_relay_start(struct stream_relay *relay);

/* Puts text of Cordon's own into the output, unseen by the listener. False if it cannot be written now. */
bool stream_relay_insert(struct stream_relay *relay, const char *text);

/* Whether the bytes are hashed, counted, followed or filtered. For a caller on another machine, a pipe may lead to a
 * terminal. */
bool stream_relay_is_inspected(const struct stream_relay *relay);
/* Whether it is the caller's side that holds the bytes up. */
bool stream_relay_awaits_reader(const struct stream_relay *relay);

/* The command has ended: passes on the output that is waiting, or gives back the input that was not read. */
void stream_relay_flush(struct stream_relay *relay);
/* Goes on reading what the command left running writes: into `outer` with `keep_outer`, and otherwise to discard it. */
void stream_relay_keep_reading(struct stream_relay *relay, bool keep_outer);
void stream_relay_close(struct stream_relay *relay);
/* After closing. */
void stream_relay_free(struct stream_relay *relay);
