/* The guest's part in holding a long-lived sandbox still: see protocol/freeze.h. */
#pragma once

#include "guest/slots.h"

/* Serves GUEST_FREEZE and GUEST_THAW without blocking. */
void freezing_handle(struct slots *slots, struct message *message);
