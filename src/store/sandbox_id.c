#include "store/sandbox_id.h"

#include "base/text.h"

#include <string.h>

int sandbox_id_make(char id[SANDBOX_ID_SIZE], cordon_error *error)
{
    return text_random(id, SANDBOX_ID_SIZE, error);
}

bool sandbox_id_valid(const char *text)
{
    return strspn(text, "0123456789abcdef") == SANDBOX_ID_SIZE - 1 && !text[SANDBOX_ID_SIZE - 1];
}

int sandbox_name_check(const char *name, cordon_error *error)
{
    size_t length = strspn(name, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-");
    if (length == 0 || name[length] || length > SANDBOX_NAME_MAX || strchr("._-", name[0]))
        return fail(error, CORDON_ERROR_INVALID,
                    "'%.80s' is not a valid name: use up to %d letters, digits, '.', '_' and '-', starting with a "
                    "letter or digit",
                    name, SANDBOX_NAME_MAX);
    if (sandbox_id_valid(name))
        return fail(error, CORDON_ERROR_INVALID, "'%s' is not a valid name: it would be taken for an id", name);
    return 0;
}
