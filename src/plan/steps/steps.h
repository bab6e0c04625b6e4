/* The steps of making a plan, each in the file of its name. plan_make.c has their order. */
#pragma once

#include "plan/planner.h"

planner_step step_workspace_choice;
planner_step step_grants;
planner_step step_system_files;
planner_step step_ssh_config;
planner_step step_device_grants;
planner_step step_account;
planner_step step_name_service;
planner_step step_variables;
planner_step step_sockets;
planner_step step_unprotect;
planner_step step_home_settings;
planner_step step_restrictions;
planner_step step_pattern_matches;
planner_step step_own_files;
planner_step step_runtime_folder;
planner_step step_learning_folders;
planner_step step_volumes;
planner_step step_mount_points;
planner_step step_parents;
planner_step step_home_keeping;
planner_step step_rule_exceptions;
planner_step step_requirements;
