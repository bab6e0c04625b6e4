/* E2B's snapshots. One may go by NAME:TAG, which then is its id too, and which passes to the next that is given it. */
#pragma once

#include "apps/server/core/request.h"

/* The id of the snapshot that `reference` stands for; allocates. CORDON_ERROR_NOT_FOUND if there is none. */
char *e2b_snapshots_resolve(struct request *request, const char *reference);
/* A snapshot and a template are both asked for by name, so neither may take the other's. */
int e2b_snapshots_check_name_is_free(struct request *request, const char *template_name);
