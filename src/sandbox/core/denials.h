/* What the policy stopped one command from doing, and which of its allowed connections failed, for its result. */
#pragma once

#include "base/json.h"

struct denial {
    const char *kind, *target, *rule, *remedy;
};

struct denials {
    json_t *list;       /* an array; NULL if memory ran out */
    json_t *if_failing; /* those that count only if the command fails; or NULL */
    uint64_t dropped;   /* those that were over the cap */
    struct strings network_failures;
    struct strings without_folder; /* paths that could not be made for want of their folder: see failure_clues.h */
};

json_t *denial_json(const struct denial *denial);

/* These leave a repeat out, and only fill the list: see sandbox/job/job_denials.h. Returns whether it was added. */
bool denials_take(struct denials *denials, json_t *denial);
void denials_add(struct denials *denials, const char *kind, const char *target, const char *rule, const char *remedy);
void denials_free(struct denials *denials);
