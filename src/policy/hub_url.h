/* The State Hub's address in the deployment config. */
#pragma once

#include "base/error.h"

/* Checks the config's `hub`, and gives it as an allocated URL with no slash at its end. */
int hub_url_parse(const char *text, char **url, cordon_error *error);
