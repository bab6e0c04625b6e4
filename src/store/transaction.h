/* Each change to the store is atomic. A transaction makes several into one, and transactions nest. */
#pragma once

#include "base/error.h"

struct store;

/* Call transaction_end even if this fails. */
int transaction_begin(struct store *store, cordon_error *error);
/* Commits unless `status` is negative, and returns the outcome. */
int transaction_end(struct store *store, int status, cordon_error *error);
/* A descriptor that does not block, and has something to read after each commit. */
int transaction_watch(struct store *store, cordon_error *error);
