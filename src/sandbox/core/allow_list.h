/* `cordon allow` and `cordon revoke`, as a keeper of either kind serves them, and what is reported of them. Requests
 * come only from the keeper's socket in the state folder, which no sandbox can see. */
#pragma once

#include "policy/network_verdict.h"
#include "sandbox/core/keeper_state.h"

/* Serves a SANDBOX_ALLOW or SANDBOX_REVOKE that came over `socket`. `notes` gets what the user should know of it. */
int allow_list_serve(struct keeper *keeper, int socket, struct message *request, struct strings *notes,
                     cordon_error *error);

/* The command that would lift a denial while the sandbox runs. Allocates; NULL if there is none. */
char *allow_list_remedy(struct keeper *keeper, const struct verdict *verdict);
/* A question of --ask, in words and with its two answers. Allocates; NULL when out of memory. */
char *allow_list_describe_question(const struct keeper *keeper, const struct verdict *verdict);

/* Each adds its member to a result or a report, unless that would be empty. */
void allow_list_add_changes(const struct keeper *keeper, json_t *report);
void allow_list_add_questions(const struct keeper *keeper, json_t *report);
