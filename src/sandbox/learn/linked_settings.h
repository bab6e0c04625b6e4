/* Many people keep their dot-files in one folder, and link to them. Such a file is judged by the link's name too. */
#pragma once

#include "plan/planner.h"

/* Zeroed is empty. */
struct linked_settings {
    struct strings links, targets;
};

/* Finds the links among the home's dot-files, and near the top of its dot-folders. */
void linked_settings_find(struct linked_settings *settings, const struct planner *planner);
void linked_settings_free(struct linked_settings *settings);

/* Whether `test` holds for a name that one of those links gives to the real `path`. */
bool linked_settings_any(const struct linked_settings *settings, const struct planner *planner, const char *path,
                         bool (*test)(const struct planner *planner, const char *name));
