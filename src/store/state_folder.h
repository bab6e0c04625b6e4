/* The state folder, which only its owner can enter:
 *
 *   cordon.db        records and events
 *   records/ID       a copy of a record, should the database be lost
 *   sandboxes/ID/    locked for as long as that sandbox's keeper lives, and holds its socket
 *   names/NAME       a link whose text is an id, so that a name is found without the database
 *   outputs/ID/      what the profile collects, for as long as there is a record
 *   stages/ID/       staged changes, which outlive the sandbox
 *   snapshots/       see snapshot/snapshot.h
 *   steps/ID/        what a command changed, so that it can be undone
 *   locks            by which sandboxes that share a folder take turns to change it
 *   history/         which commits were the user's own, for guarded files
 *   homes/           the homes of --keep-home
 *   root/            the copy of the system's folders for --private-root
 *   cache-scans/     which files of the host's package caches hold a credential
 *   tenants/ID/      what the server keeps for one token, such as volumes
 *   tokens/ID.json   the server's tokens */
#pragma once

#include "base/error.h"

#define SANDBOXES_FOLDER "sandboxes"
#define OUTPUTS_FOLDER "outputs"
#define STAGES_FOLDER "stages"
#define STEPS_FOLDER "steps"

/* Makes the folder if need be, closes it to others, and returns a descriptor for it. */
int state_folder_open(cordon_error *error);
/* Like fail_errno, but says plainly when the cause is a full disk. */
int state_folder_fail(cordon_error *error, const char *action);
