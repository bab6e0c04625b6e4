/* The package registries that the user's own settings of npm, pip, cargo, Go and Maven name.
 *
 * Those settings are hidden, since they hold tokens, and a tool that finds none turns to its public registry, where
 * anyone may own the name of a private package. So a sandbox that has a network, or may be given one, gets settings
 * that name the same registries, with no credentials. --allow-registry also allows the hosts, and makes each token a
 * secret of the plan.
 *
 *   npm.c, pip.c, cargo.c, go.c, maven.c   one tool each: where its settings are, and which of them pass
 *   reader.h                               reads the user's files and variables
 *   hosts.h                                takes the credentials out of a URL, allows its host, and registers tokens
 *   tool_query.h                           asks an installed tool for its default registry
 *   output.h                               gives the sandbox its files and variables */
#pragma once

#include "plan/planner.h"

planner_step registries_apply;
