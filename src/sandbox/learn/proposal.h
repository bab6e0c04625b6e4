/* The entries that `cordon learn` adds to a policy, each with its reason, and what it has to say of the rest. */
#pragma once

#include "base/list.h"

enum { PROPOSAL_MAX_ENTRIES = 500, PROPOSAL_MAX_NOTES = 50 };

struct proposed {
    const char *key; /* of an option */
    char *value, *reason;
};

struct proposal {
    struct proposed *items;
    size_t count;
    struct strings notes; /* what the command asked for, and is not proposed */
    size_t dropped_entries, dropped_notes;
    bool failed; /* out of memory */
};

void proposal_add(struct proposal *proposal, const char *key, const char *value, const char *reason_format, ...)
    PRINTF_LIKE(4, 5);
void proposal_note(struct proposal *proposal, const char *format, ...) PRINTF_LIKE(2, 3);
void proposal_free(struct proposal *proposal);
