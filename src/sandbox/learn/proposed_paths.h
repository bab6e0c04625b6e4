/* The `read`, `write` and `deny` entries that follow from what the command did with files, and notes on the rest. */
#pragma once

#include "sandbox/learn/file_uses.h"
#include "sandbox/learn/proposal.h"

void proposed_paths_add(struct proposal *proposal, struct file_uses *uses);
