/* Files that a command left where they would end with the sandbox (protocol/unsaved.h). They are named among the plan's
 * notices, and copies are kept on the host (kept_folder.h). */
#pragma once

#include "protocol/unsaved.h"
#include "sandbox/core/keeper_state.h"

/* Tells the guest where to look, before any command. Leaves `keeper->unsaved` NULL if there is no such place. */
int unsaved_files_open(struct keeper *keeper, cordon_error *error);
/* Serves GUEST_UNSAVED_FOUND. */
void unsaved_files_note_found(struct keeper *keeper);
/* Starts the fetch, once, if the guest has found any. Returns whether it is under way: `done` is then called from the
 * loop at its end. */
bool unsaved_files_fetch(struct keeper *keeper, void (*done)(void *owner), void *owner);
/* For a long-lived sandbox, whose guest has to be asked. Turns the loop until all is fetched. */
void unsaved_files_fetch_now(struct keeper *keeper);
/* Cuts a fetch short, without calling `done`. */
void unsaved_files_close(struct keeper *keeper);
