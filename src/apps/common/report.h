/* The library's reports are JSON text, which the front ends look into. */
#pragma once

#include "base/json.h"

/* Takes `text`. If that is NULL, so is the result, and `error` keeps what the library said. */
json_t *report_parse(char *text, cordon_error *error);
