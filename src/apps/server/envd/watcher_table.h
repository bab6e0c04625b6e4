/* The watches that clients poll, which outlast a request. Unread changes wait in the sandbox's kernel, so a watcher
 * costs the server two descriptors and nothing that grows. One ends when it is removed, when its sandbox ends, when it
 * has not been polled for an hour, or to make room for a newer one of the same sandbox. */
#pragma once

#include "apps/server/core/request.h"

enum { WATCHER_ID_SIZE = 24 + 1 };

/* Takes request->file, as a watcher of the request's sandbox. */
int watcher_table_add(struct request *request, char id[WATCHER_ID_SIZE]);
/* What cordon_file_events says. */
char *watcher_table_poll(struct request *request, const char *id);
int watcher_table_remove(struct request *request, const char *id);
