/* Keeps denied files from being read, by their names.
 *
 * Landlock cannot take the right to read from a command, which needs it to execute a program. So where something is
 * denied, an open that only reads is never left to continue: another thread could rewrite its path meanwhile. The
 * broker opens the file and hands over the descriptor. */
#pragma once

#include "guest/linux/broker/context.h"

/* Returns 0, or the errno for a target that exists and is denied. */
int reads_check(const struct request *request, const struct target *target);
/* For an open that changes nothing. */
int reads_open(const struct request *request, struct target *target);
/* This is no wall, since only the kernel can make the call: it stops a program that does not race its own path. */
int reads_on_execute(const struct notification *call);
/* The same for a command's first program, between vfork and exec. */
bool reads_is_denied_program(const char *path);

/* Whether all that is denied in the folder at `path` would stay so under any other name of the folder's. */
bool reads_allow_move(const char *path);

/* The broker cannot read a slot's memory, and need not: no command can make its calls. */
void reads_trust(pid_t slot_process, bool trusted);
bool reads_is_trusted(const struct notification *call);
