/* What the policy stopped one command from doing, and which of its allowed connections failed, for its result. */
#pragma once

#include "base/json.h"

struct denials {
    json_t *list;     /* an array; NULL if memory ran out */
    uint64_t dropped; /* those that were over the cap */
    struct strings network_failures;
};

/* A repeat is left out. */
void denials_add(struct denials *denials, const char *kind, const char *target, const char *rule, const char *remedy);
void denials_free(struct denials *denials);
