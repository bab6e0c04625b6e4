/* How a keeper has its guest hold a long-lived sandbox still. See sandbox/core/freeze.h. */
#pragma once

#include "protocol/guest.h"

/* Only for a guest whose evidence has `freezes`. An answer has the id of its request. */
enum {
    GUEST_FREEZE = RANGE_GUEST + 0x70, /* keeper: u8 enum freeze_scope */
    GUEST_THAW,                        /* keeper: also calls off a freeze that is under way */
    GUEST_FROZEN,                      /* guest */
    GUEST_NOT_FROZEN,                  /* guest: an error */
};

/* What the guest holds itself. Each includes those before it; the keeper has another way for the rest. */
enum freeze_scope { FREEZE_TIMERS, FREEZE_FILE_WORKERS, FREEZE_PROCESSES };
