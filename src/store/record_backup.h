/* A second copy of each record that still matters, from which a database that was lost is filled again. A record
 * matters while its sandbox lives, its changes are staged or its outputs are kept.
 *
 * records/ID holds the text "cordon record", a u32 version, and each column as text, with "" for NULL. The copies are
 * read and written only within a transaction, whose lock keeps them whole. They never wait for the disk. */
#pragma once

#include "store/store.h"

/* Makes the copy what the record now is, or removes it. A failure is no reason to fail the change, so none is told. */
void backup_update(struct store *store, const char *id);
/* Adds each record that has a copy and is not in the database. */
int backups_restore(struct store *store, cordon_error *error);
