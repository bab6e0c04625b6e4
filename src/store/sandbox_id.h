/* A sandbox's id and name. Both become file names in the state folder, so both are checked before use. */
#pragma once

#include "base/error.h"

#include <stdbool.h>

enum { SANDBOX_ID_SIZE = 12 + 1, SANDBOX_NAME_MAX = 63 };

int sandbox_id_make(char id[SANDBOX_ID_SIZE], cordon_error *error);
bool sandbox_id_valid(const char *text);
int sandbox_name_check(const char *name, cordon_error *error);
