/* `cordon allow` and `cordon revoke`, as a keeper of either kind serves them, and what is reported of them. Requests
 * come only from the keeper's socket in the state folder, which no sandbox can see. */
#pragma once

#include "policy/network_verdict.h"
#include "sandbox/core/keeper_state.h"

/* A change holds at the gate at once. Its client is answered when the guest listens for it too, so that whatever is
 * done next meets the new rules; or after a while, since the guest may never say so. */
struct allow_list_request {
    struct channel *client;
    int socket;                /* the channel's */
    void (*done)(void *owner); /* is to send SANDBOX_DONE */
    void *owner;
    /* The rest is allow_list.c's. Zeroed is not waiting. */
    struct allow_list_request *next, **link;
    size_t number;
    struct timer patience;
};

/* Serves a SANDBOX_ALLOW or SANDBOX_REVOKE, and sends its notices. Unless it fails, `done` is called later. */
int allow_list_serve(struct keeper *keeper, struct allow_list_request *request, struct message *message,
                     cordon_error *error);
/* For a client that has gone. */
void allow_list_cancel(struct allow_list_request *request);
/* Takes a GATE_RULES_TAKEN. */
void allow_list_note_taken(struct keeper *keeper);
void allow_list_close(struct keeper *keeper);

/* The command that would lift a denial while the sandbox runs. Allocates; NULL if there is none. */
char *allow_list_remedy(struct keeper *keeper, const struct verdict *verdict);
/* A question of --ask, in words and with its two answers. Allocates; NULL when out of memory. */
char *allow_list_describe_question(const struct keeper *keeper, const struct verdict *verdict);

/* Each adds its member to a result or a report, unless that would be empty. */
void allow_list_add_changes(const struct keeper *keeper, json_t *report);
void allow_list_add_questions(const struct keeper *keeper, json_t *report);

/* Makes a change again that a snapshot's sandbox had made. The guest hears of it before any command. */
int allow_list_replay(struct keeper *keeper, const char *host, bool revokes, cordon_error *error);
