#pragma once

#include "channel/protocol.h"

/* Makes the set-up's links and files, for a provider that can give empty private folders but cannot fill them. */
int seeds_plant(const struct setup *setup, cordon_error *error);
