/* Tells the user, through the gate, what the command cannot see. */
#pragma once

#include "base/error.h"

/* From any thread. */
void warning_send(const char *format, ...) PRINTF_LIKE(1, 2);
