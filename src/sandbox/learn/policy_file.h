/* Writes the options that were given, and those that are proposed, as a policy file. */
#pragma once

#include "base/buffer.h"
#include "policy/fields.h"
#include "sandbox/learn/proposal.h"

/* Refuses a value that no policy file can hold, since leaving one out could drop a restriction. */
int policy_file_check(const cordon_policy *given, cordon_error *error);
void policy_file_write(const cordon_policy *given, const struct proposal *proposal, struct buffer *out);
