/* Fills a database that was lost from the copies of its records (record_backup.h). */
#pragma once

#include "base/error.h"

struct store;

/* Adds each record that has a copy and is not in the database. */
int record_restore_all(struct store *store, cordon_error *error);
