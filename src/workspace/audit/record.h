/* What lets an audit outlive its keeper: a folder in the state folder's "audits", which the keeper and its cleaner
 * hold a lock on.
 *
 *   workspace   the workspace's path
 *   pending     the audit, for as long as a command may be running
 *   findings    what was found after a kill, as strings that end in NUL, until a run in that workspace has told it
 *
 * These return -1 with errno set. */
#pragma once

#include "workspace/audit/state.h"

#include <limits.h>

#define AUDIT_JOB "cordon-audit"

/* Chooses a new path in the state folder `state`, and makes nothing. */
int audit_record_name(const char *state, char path[PATH_MAX]);
/* Returns the folder, locked. */
int audit_record_make(const char *path, const char *workspace);
int audit_record_store(int folder, const struct audit *audit);
/* No command is running, and the audit has been run. */
void audit_record_clear(int folder);

/* For a record whose keeper has gone, and whose lock the caller has. Runs what is pending, and removes the record
 * unless there is something to tell. `name` leads to it from `parent`. */
void audit_record_finish(int parent, const char *name, int folder);
/* Finishes every record that nobody holds. Where there never was one, this and the next are one system call. */
void audit_record_finish_abandoned(const char *state);
/* Appends what was found after a kill in this workspace, and forgets it. Others' findings last for 30 days. */
void audit_record_take_findings(const char *state, const char *workspace, struct strings *notices);
