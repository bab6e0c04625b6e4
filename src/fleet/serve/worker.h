/* The process on a host that does for a caller all that no keeper does: see protocol.h. It blocks, behind a relay that
 * keeps the link alive. It may be ended at any moment, and leaves nothing that a keeper or a warden does not own. */
#pragma once

#include "base/json.h"
#include "fleet/wire/protocol.h"
#include "fleet/wire/launch_request.h"
#include "fleet/serve/work_folder.h"
#include "protocol/file_api.h"

struct clerk {
    struct files_link link;
    const char *work_dir;
    struct berth berth;
    bool farewell_frees; /* the berth is a run's, and kept only in case the link is lost */
};

/* Takes the socket, and serves it until it closes or a request fails. */
void clerk_serve(int socket, const char *work_dir);

/* Ends a request. Takes `answer`, which may be NULL. */
int clerk_done(struct clerk *clerk, json_t *answer, cordon_error *error);
void clerk_notify(void *clerk, const char *text);
/* Whether it was REMOTE_FAREWELL or REMOTE_KEEP, which may come at any time. */
bool clerk_hear_parting(struct clerk *clerk, int type);

/* clerk_start.c */
int clerk_create(struct clerk *clerk, struct cursor *body, cordon_error *error);
int clerk_run(struct clerk *clerk, struct cursor *body, cordon_error *error);
