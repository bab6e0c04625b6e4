/* The exchange between a provider and the helper that talks to its engine or cluster.
 *
 * The provider sends a request, and the helper sends any number of progress lines and then an answer or an error. All
 * but errors are JSON. Both ends come from one installation, so the messages have no version. When the socket ends,
 * the helper removes what it has made, and so it also cleans up after a keeper that was killed. */
#pragma once

#include "base/json.h"
#include "os/helper.h"

enum helper_link_message {
    HELPER_LINK_PROGRESS = 1, /* from the helper: "text", a line for the user */
    HELPER_LINK_ANSWER,
    HELPER_LINK_FAILED,
    /* Asks why the guest's stream has ended. The answer may have "message" and "out_of_memory". */
    HELPER_LINK_EXPLAIN,
    HELPER_LINK_FIRST_OWN, /* a back end numbers its own messages from here */
};

/* The provider's end. Zeroed is closed. */
struct helper_link {
    const char *job, *target; /* for messages; the target is "container" or "pod" */
    int socket;
    pid_t pid; /* 0 for a helper that detaches */
};

int helper_link_open(struct helper_link *link, const struct helper *helper, const char *target, cordon_error *error);
int helper_link_send(struct helper_link *link, uint16_t type, const json_t *request, cordon_error *error);
/* Waits for the next answer, and passes progress on. It has no timeout, since a helper has one for each step. */
json_t *helper_link_receive(struct helper_link *link, cordon_error *error);
/* Sends, and waits for the answer. */
json_t *helper_link_ask(struct helper_link *link, uint16_t type, const json_t *request, cordon_error *error);
/* For a provider's `diagnose`: if `error` says that the guest has gone, puts the helper's explanation in its place.
 * Returns whether the sandbox ran out of memory. */
bool helper_link_explain(struct helper_link *link, cordon_error *error);
/* Waits for a helper that has not detached to clean up and end. False if it failed to, or was killed. */
bool helper_link_close(struct helper_link *link);

/* The helper's end, which is its HELPER_SOCKET_FD. */

/* Begins a helper's main function, and returns the first request. From then on progress_tell reaches the provider. */
json_t *helper_link_accept(uint16_t *type);
/* NULL once the provider has closed its end, or its process has gone. */
json_t *helper_link_next_request(uint16_t *type);
/* Takes `value`, or without one sends `error`. False if the provider has gone. */
bool helper_link_answer(json_t *value, const cordon_error *error);
/* Sends a message of the back end's own, and takes `value`. */
bool helper_link_tell(uint16_t type, json_t *value);
/* The failure of a step that is given up because the provider has closed its end. */
int helper_link_fail_closed(cordon_error *error);
/* An answer to HELPER_LINK_EXPLAIN. */
json_t *helper_link_explanation(const char *message, bool out_of_memory);
