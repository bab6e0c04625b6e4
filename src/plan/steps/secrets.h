/* The steps that give a plan its secrets. */
#pragma once

#include "plan/planner.h"

/* Reads the values of --secret, and allows their hosts. Before anything that asks whether the plan has a gate. */
planner_step secrets_read;
/* Puts placeholders in the place of values, and has programs trust the sandbox's authority. After every step that adds
 * a secret, a variable or a generated file. */
planner_step secrets_conceal;
