/* For a provider that can give empty private folders but cannot fill them. */
#pragma once

#include "protocol/guest.h"

/* Makes the set-up's links and files. */
int initial_files_make(const struct setup *setup, cordon_error *error);
