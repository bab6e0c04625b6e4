/* The database's tables, and the steps from each version of them to the next. */
#pragma once

#include "base/error.h"

struct store;

/* Makes or migrates the tables. A new database is filled from the copies of its records. */
int schema_migrate(struct store *store, cordon_error *error);
