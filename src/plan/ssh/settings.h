/* For --ssh-agent: gives the private home a ~/.ssh with the user's known hosts, their public keys, and the parts of
 * their config that config_line.h allows. A copy has the name of its original where that is in ~/.ssh, and otherwise
 * one in ~/.ssh/cordon. */
#pragma once

#include "plan/planner.h"

planner_step ssh_settings_copy;
