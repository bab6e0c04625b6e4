/* A command in a long-lived sandbox, whose output is read as it comes and which ends with its reader. Nothing is held
 * here, so a slow reader holds the command up. */
#pragma once

#include "base/error.h"

enum { CAPTURE_PIECE_BYTES = 64 << 10 };

struct capture;

/* Gives the command pipes for its stdout and stderr, and starts it. */
struct capture *capture_start(cordon_sandbox *sandbox, cordon_command *command, cordon_error *error);
/* Kills the command if it still runs. Takes NULL too. */
void capture_free(struct capture *capture);
/* Ends the command's whole tree. The rest of its output and its result follow as usual. */
int capture_kill(struct capture *capture, cordon_error *error);

/* Polls readable while capture_read has something to do. */
int capture_fd(const struct capture *capture);
/* Never blocks. Returns the size of the next piece of output, or 0 if there is none now. */
int capture_read(struct capture *capture, enum cordon_stream *stream, char piece[CAPTURE_PIECE_BYTES],
                 cordon_error *error);
/* NULL until capture_read has given all of the output. It is the capture's. */
const cordon_result *capture_result(const struct capture *capture);
