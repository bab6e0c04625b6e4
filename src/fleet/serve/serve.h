/* The host's side: what `cordon` does when ssh starts it with REMOTE_FLAG. */
#pragma once

#include "fleet/wire/protocol.h"

/* Greets, and serves one request on stdio. Returns the exit status. */
int remote_serve(void);
