#include "sandbox/core/denials.h"

#include "base/scope.h"

#include <string.h>

enum { MAX_DENIALS = 100 };

void denials_add(struct denials *denials, const char *kind, const char *target, const char *rule, const char *remedy)
{
    AUTO_JSON json_t *denial = json_pack("{ss so so so}", "kind", kind, "target", json_text(target), "rule",
                                         json_text(rule), "remedy", json_text(remedy));
    size_t count = json_array_size(denials->list);
    for (size_t i = 0; i < count; i++)
        if (json_equal(json_array_get(denials->list, i), denial))
            return;
    /* A flood of one kind must not crowd out the changes to protected paths, whose number the plan bounds. */
    if ((count >= MAX_DENIALS && strcmp(kind, "path") != 0) || json_array_append(denials->list, denial) < 0)
        denials->dropped++;
}

void denials_free(struct denials *denials)
{
    json_decref(denials->list);
    strings_free(&denials->network_failures);
}
