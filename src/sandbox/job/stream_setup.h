/* Decides how each of a command's descriptors is connected to the caller's, and connects it.
 *
 * The command gets pipes of the keeper's, and nothing of the caller's. A descriptor of a file, terminal or pipe can be
 * reopened or changed beyond the mode it was opened with: a shell that reads its script from a pipe would run what a
 * command wrote into that. */
#pragma once

#include "sandbox/job/job.h"
#include "sandbox/job/streams.h"

/* Takes `fds` and the command's kept descriptors, adds the command's ends to `message`, and corrects the command's
 * stream kinds to match. */
int stream_setup_connect(struct streams *streams, struct command *command, int fds[JOB_FD_COUNT],
                         struct message *message, cordon_error *error);
/* Takes the master. */
void stream_setup_attach_terminal(struct streams *streams, int master);
