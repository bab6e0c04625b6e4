/* What is kept of a template: every build that has a tag or is under way, the newest few others, and its layers. */
#pragma once

#include "apps/server/templates/template.h"

enum { RETENTION_SNAPSHOT_NAME_SIZE = 64 };

/* A new name for one of the template's snapshots. By it they are found, even those that a killed server left. */
int retention_name_snapshot(const char *template_name, char name[RETENTION_SNAPSHOT_NAME_SIZE], cordon_error *error);
/* Whether a snapshot, by its report, is a template's and so not one for the tenant to see or remove. */
bool retention_owns_snapshot(const json_t *snapshot);

/* For a token that is short of storage, where builds with no tag would keep it from building again. */
void retention_drop_untagged(struct template *template);

/* These close the template. The first saves it without what is no longer kept; the second stops its builds too. */
int retention_save(struct template *template, cordon_error *error);
int retention_remove(struct template *template, cordon_error *error);
