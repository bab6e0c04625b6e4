/* Adding a record, and the checks that a new sandbox must pass. */
#pragma once

#include "store/record.h"

struct store;

/* Adds a record, and an event for its state. It needs an id and an actor; times that are 0 become now where they
 * apply. Unless it is STATE_DESTROYED (as a staged one-shot run's is), a keeper must hold its folder. Its name must be
 * free. */
int store_add(struct store *store, const struct record *record, cordon_error *error);
/* CORDON_ERROR_CONFLICT while a live sandbox or a stage has the name. A stage that the user did not ask for gives
 * the name up. */
int store_check_name(struct store *store, const char *name, cordon_error *error);
/* Fails if `capacity` sandboxes are live on this host. In one transaction with store_add or lease_take_for_run, that
 * holds however many are made at once. */
int store_check_room(struct store *store, uint64_t capacity, cordon_error *error);
/* Whether that is the failure, here or on another host. */
bool error_is_no_room(const cordon_error *error);
