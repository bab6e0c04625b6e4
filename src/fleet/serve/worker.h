/* The process on a host that does for a caller all that no keeper does: see fleet/wire/protocol.h. It blocks,
 * behind a relay that keeps the link alive. It may be killed at any moment, since all that it makes is owned by a
 * keeper or by a cleaner. */
#pragma once

#include "base/json.h"
#include "fleet/serve/work_folder.h"
#include "fleet/wire/protocol.h"
#include "protocol/file_api.h"

struct worker {
    struct files_link link;
    const char *work_dir;
    struct work_folder work;
    bool disconnect_frees; /* the work folder is a run's, and kept only in case the link is lost */
};

/* Ends a request. Takes `reply`, which may be NULL. */
int worker_reply(struct worker *worker, json_t *reply, cordon_error *error);
void worker_notify(void *worker, const char *text);
/* Whether it was REMOTE_DISCONNECT or REMOTE_KEEP, which may come at any time. */
bool worker_handle_disconnect(struct worker *worker, int type);
