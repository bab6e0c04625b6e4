/* Makes what a loaded project needs on this host before Compose is run: see `stack` in struct project. */
#pragma once

#include "providers/compose/project.h"

int prepare_project(struct project *project, cordon_error *error);
