/* This host's reply to a query. */
#pragma once

#include "base/json.h"
#include "fleet/wire/query_format.h"

json_t *query_run(const json_t *request, cordon_error *error);

/* The whole of `cordon --answer`: reads a query on stdin, and prints the reply or {"error": TEXT}. */
int query_main(void);
