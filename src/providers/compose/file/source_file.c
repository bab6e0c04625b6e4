#include "providers/compose/file/source_file.h"

#include <string.h>

int source_file_text(const struct source_file *source, char **text, cordon_error *error)
{
    if (!(*text = strndup(source->size ? source->bytes : "", source->size)))
        return fail_memory(error);
    if (strlen(*text) != source->size)
        return fail(error, CORDON_ERROR_INVALID, "%s: holds a NUL character; save it as UTF-8 text", source->name);
    return 0;
}
