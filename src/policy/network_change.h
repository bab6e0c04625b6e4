/* Changes to the allow-list of a sandbox that runs. The latest one that speaks of a host and port decides, over every
 * allow rule of the policy and under every deny rule. */
#pragma once

#include "policy/network_rules.h"

/* Revoking has more room, so that it is never allowing that uses it up. */
enum { HOST_MAX_ALLOWED_LATER = 1024, HOST_MAX_CHANGES = 4096, HOST_PATTERN_TEXT_SIZE = ENDPOINT_TEXT_SIZE + 8 };

struct host_change {
    bool revokes;
    struct host_pattern pattern;
    char text[HOST_PATTERN_TEXT_SIZE]; /* the pattern, spelt in one way however it was typed */
};

/* `text` is as for --allow-host. */
int host_change_parse(const char *text, bool revokes, struct host_change *change, cordon_error *error);
/* Leaves the rules as they were if it fails. `notes` gets a line for each rule that the user may have overlooked. */
int host_change_apply(struct host_rules *rules, const struct host_change *change, struct strings *notes,
                      cordon_error *error);
