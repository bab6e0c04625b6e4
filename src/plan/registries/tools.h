/* Each reads one tool's settings, and writes those that the sandbox gets. A failure is left in the reader. */
#pragma once

#include "plan/registries/hosts.h"
#include "plan/registries/output.h"
#include "plan/registries/tool_query.h"

void npm_settings_pass(struct reader *reader);
void pip_settings_pass(struct reader *reader);
void cargo_settings_pass(struct reader *reader);
void go_settings_pass(struct reader *reader);
void maven_settings_pass(struct reader *reader);
