/* A command to run in a sandbox, and how it ended. */
#pragma once

#include "base/buffer.h"

/* The last is only for a kept descriptor. */
enum stream_kind { STREAM_NULL, STREAM_DESCRIPTOR, STREAM_TERMINAL, STREAM_SAME_AS_STDOUT, STREAM_SAME_AS_STDERR };

enum { KEPT_MAX_COUNT = 16, KEPT_MAX_NUMBER = 999 };
enum kept_access { KEPT_READ, KEPT_WRITE, KEPT_SOCKET };

/* A descriptor beyond stdio, which the command gets under the caller's number. */
struct kept_descriptor {
    uint16_t number;
    uint8_t kind, access;
    bool to_terminal;
    int fd; /* the command's own while a keeper has yet to connect it; otherwise -1 */
};

enum { TERMINAL_CONTROL_CHARACTERS = 32 };

struct terminal {
    bool wanted;
    bool background; /* the command starts outside the foreground, and stops when it first needs the terminal */
    bool passed;     /* the keeper opened it, and its slave is the first descriptor */
    uint16_t rows, columns;
    bool has_modes;
    uint32_t modes[4]; /* termios: input, output, control, local */
    uint8_t control[TERMINAL_CONTROL_CHARACTERS];
};

/* A command, from caller to keeper and from keeper to guest. It owns its strings; those that are unset are NULL. */
struct command {
    struct strings argv, env;
    char *cwd, *label, *service;
    uint8_t streams[3];
    struct terminal terminal;
    uint64_t timeout_ms;      /* 0 leaves the policy's */
    uint8_t captured;         /* a bit for each stream that goes to the caller's memory, and so needs a cap */
    uint64_t ignored_signals; /* bit N-1 for signal N, as after nohup */
    bool job_control, detach, receipt;
    bool keep_stdin, await_reader; /* for a detached command */

    uint8_t to_terminal; /* a bit for each stream whose descriptor is a terminal of the caller's */
    bool has_umask, has_presentation;
    uint16_t umask;
    struct strings presentation; /* the caller's locale, time zone and kind of terminal, as variables */
    struct kept_descriptor kept[KEPT_MAX_COUNT];
    uint8_t kept_count;

    bool tell_denials; /* in its stderr, as they happen */
    /* A name or a number. With one, `cwd` may start with "~". A guest is not told of the default account. */
    char *user;
};

/* For a user, the default one, and why there is no private root. */
#define REFUSAL_OF_USER "cannot act as '%.64s': without a private root, the sandbox's only user is '%s'; %s"

#define START_STEP_FIND_USER "find the user"

struct ending {
    uint32_t wait_status;
    uint32_t start_errno;   /* not 0 if the command never ran; see error_code.h */
    const char *start_step; /* what failed then: "" for execve itself */
    uint64_t cpu_us;        /* of the processes reaped so far */
    bool alone;             /* nothing of the command is left */
};

void command_put(struct buffer *body, const struct command *command);
int command_get(struct cursor *body, struct command *command, cordon_error *error);
void command_free(struct command *command);

void ending_put(struct buffer *body, const struct ending *ending);
void ending_get(struct cursor *body, struct ending *ending);
