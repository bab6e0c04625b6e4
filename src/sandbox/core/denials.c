#include "sandbox/core/denials.h"

#include "base/scope.h"
#include "base/text.h"

enum { MAX_DENIALS = 100 };

json_t *denial_json(const struct denial *denial)
{
    return json_pack("{ss so so so}", "kind", denial->kind, "target", json_text(denial->target), "rule",
                     json_text(denial->rule), "remedy", json_text(denial->remedy));
}

bool denials_take(struct denials *denials, json_t *denial)
{
    size_t count = json_array_size(denials->list);
    for (size_t i = 0; i < count; i++)
        if (json_equal(json_array_get(denials->list, i), denial))
            return false;
    /* A flood of one kind must not crowd out the changes to protected paths, whose number the plan bounds. */
    bool has_room = count < MAX_DENIALS || text_equal(json_member_text(denial, "kind"), "path");
    if (has_room && json_array_append(denials->list, denial) == 0)
        return true;
    denials->dropped++;
    return false;
}

void denials_add(struct denials *denials, const char *kind, const char *target, const char *rule, const char *remedy)
{
    AUTO_JSON json_t *denial = denial_json(&(struct denial){ kind, target, rule, remedy });
    denials_take(denials, denial);
}

void denials_free(struct denials *denials)
{
    json_decref(denials->list);
    json_decref(denials->if_failing);
    strings_free(&denials->network_failures);
    strings_free(&denials->without_folder);
}
