/* Writes a client's bytes to a detached command's input. The request is answered once they have all been written. */
#pragma once

#include "sandbox/supervisor/exec_table.h"

/* These serve SANDBOX_INPUT and SANDBOX_CLOSE_INPUT. */
int input_feed_start(struct connection *connection, struct exec *exec, struct cursor *bytes, cordon_error *error);
int input_feed_close(struct connection *connection, struct exec *exec, cordon_error *error);
/* Drops what is still to be written. */
void input_feed_stop(struct input_feed *feed);
