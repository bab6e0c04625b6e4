/* E2B's code interpreter is a Python service inside the sandbox. It is copied in and started when a request finds its
 * port closed. So it costs nothing until it is used, needs no mount under any provider, and is also there in a fork, in
 * a built template, and after it was killed. */
#pragma once

#include "base/error.h"

#include <stdbool.h>

enum { INTERPRETER_PORT = 49999 };

bool interpreter_serves(unsigned port, const char *path);
/* Returns once it listens. Any number of callers may try at once. */
int interpreter_start(cordon_sandbox *sandbox, cordon_error *error);
