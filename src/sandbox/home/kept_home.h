/* Gives a sandbox the home that --keep-home names, for as long as one provider has it. */
#pragma once

#include "sandbox/core/keeper_state.h"

/* Once the provider's offer is known: locks the home, prepares it for the view, and makes it the entry's source. */
int kept_home_open(struct keeper *keeper, cordon_error *error);
/* When the launch has succeeded, and before any command. */
int kept_home_establish(struct keeper *keeper, cordon_error *error);
/* A path-only descriptor of the home's files, whose path is closed while it is in use. -1 with errno set. */
int kept_home_open_files(const struct keeper *keeper);
/* Once nothing runs inside. A home that was made for a launch that failed is removed. */
void kept_home_close(struct keeper *keeper);
