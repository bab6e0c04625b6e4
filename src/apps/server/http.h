/* The life of a request in libmicrohttpd, which calls back with the headers, with each piece of the body, and once more
 * at its end. An answer can be queued only at the first call or the last. */
#pragma once

#include "apps/server/core/request.h"
#include "apps/server/listener.h"

/* Takes the listener's descriptor. `settings` must outlive the server. */
struct MHD_Daemon *http_start(struct listener *listener, const struct settings *settings, cordon_error *error);
void http_stop(struct MHD_Daemon *server);
