/* The library's reports are JSON text, which the front ends look into. */
#pragma once

#include "base/json.h"

/* Takes `text`. If that is NULL, so is the result, and `error` keeps what the library said. */
json_t *report_parse(char *text, cordon_error *error);
/* Why an entry of "not_undone" has to stay as it is, in words. */
const char *report_not_undone_reason(const json_t *entry);
