/* A model's selected changes by path, as a stage has them: for the report, the patch and the counts. */
#pragma once

#include "base/json.h"
#include "workspace/undo/model.h"

enum description_scope {
    DESCRIBE_STEP,    /* all that the step changed */
    DESCRIBE_PENDING, /* what is not yet as at first, up to what the host has now */
    DESCRIBE_UNDO,    /* what an undo changes */
};

/* Call these before an undo is carried out. */
json_t *description_report(struct model *model, enum description_scope scope, cordon_error *error);
int description_patch(struct model *model, unsigned flags, int fd, cordon_error *error);
/* Sets the report's "notice" from the model's. */
void description_set_notice(const struct model *model, json_t *report);
