/* A second copy of each record that still matters, from which a database that was lost is filled again. A record
 * matters while its sandbox lives, its changes are staged or its outputs are kept.
 *
 * records/ID holds the text "cordon record", a u32 version, and each column as text, with "" for NULL. The copies are
 * read and written only within a transaction, whose lock keeps them whole. They never wait for the disk. */
#pragma once

#include "base/error.h"

#define RECORD_BACKUP_FOLDER "records"

struct store;

/* Makes the copy what the record now is, or removes it. A failure is no reason to fail the change, so it is ignored. */
void record_backup_update(struct store *store, const char *id);
/* Adds a record from its copy in the folder `backups`, and returns 1 if it did. A copy that is damaged or of another
 * version is passed over. */
int record_backup_insert(struct store *store, int backups, const char *id, cordon_error *error);
