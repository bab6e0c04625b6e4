/* What `cordon explain` says of files. With `guarded`, rules hold by name and the guard's files are held. */
#pragma once

#include "plan/plan.h"

json_t *explain_paths_list(const struct plan *plan, bool guarded, bool closes_sockets);
json_t *explain_paths_judge(const struct plan *plan, bool guarded, bool closes_sockets, const char *subject,
                            cordon_error *error);
