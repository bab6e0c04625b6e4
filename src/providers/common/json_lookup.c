#include "providers/common/json_lookup.h"

#include "base/text.h"

#include <string.h>

json_t *json_at(const json_t *object, const char *path)
{
    for (;; path += strcspn(path, ".") + 1) {
        json_t *member = json_object_getn(object, path, strcspn(path, "."));
        if (!member || !strchr(path, '.'))
            return member;
        object = member;
    }
}

const char *json_text_at(const json_t *object, const char *path)
{
    return json_string_value(json_at(object, path));
}

json_int_t json_number_at(const json_t *object, const char *path)
{
    return json_integer_value(json_at(object, path));
}

bool json_list_has(const json_t *list, const char *text)
{
    for (size_t i = 0; i < json_array_size(list); i++)
        if (text_equal(json_string_value(json_array_get(list, i)), text))
            return true;
    return false;
}
