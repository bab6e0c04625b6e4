#pragma once

#include "apps/cli/cli.h"

/* A verb's `refused`: writes the result and the receipt that its policy or its own flags ask for. */
void report_refused_call(struct call *call);
