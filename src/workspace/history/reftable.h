/* Reads one table of git's "reftable" format. Its refs are not compressed, so this needs no git. */
#pragma once

#include "workspace/history/object_id.h"

struct reftable_visitor {
    void (*on_id)(void *context, const struct object_id *id);
    void (*on_symbolic)(void *context, struct cursor target);
    void *context;
};

/* Visits every ref, also one that a later table replaces. False if the table is malformed. */
bool reftable_parse(struct cursor table, const struct reftable_visitor *visitor);
