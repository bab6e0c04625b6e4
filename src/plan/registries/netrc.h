/* The logins in the user's .netrc, which pip and Go send to their registries. */
#pragma once

#include "plan/registries/reader.h"

/* Adds those for the hosts that the tool has allowed to the sandbox's .netrc, with placeholders for passwords. */
void netrc_pass(struct reader *reader);
