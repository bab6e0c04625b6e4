#include "apps/common/report.h"

#include <stdlib.h>

json_t *report_parse(char *text, cordon_error *error)
{
    json_t *value = text ? json_loads(text, 0, NULL) : NULL;
    if (text && !value)
        error_set(error, CORDON_ERROR_SYSTEM, "out of memory");
    free(text);
    return value;
}
