/* What the server counts for /metrics. Any thread may count. */
#pragma once

#include "apps/server/core/request.h"

void metrics_count_answer(enum dialect dialect, unsigned status);
/* Returns how many are open. */
size_t metrics_count_connection(int change);
