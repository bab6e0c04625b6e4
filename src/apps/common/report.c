#include "apps/common/report.h"

#include "base/scope.h"
#include "base/text.h"

json_t *report_parse(char *text, cordon_error *error)
{
    json_t *value = text ? json_loads(text, 0, NULL) : NULL;
    if (text && !value)
        error_set(error, CORDON_ERROR_SYSTEM, "out of memory");
    free(text);
    return value;
}

const char *report_not_undone_reason(const json_t *entry)
{
    static const char *const reasons[][2] = {
        { "not_saved", "its old version could not be kept" },
        { "gone", "it was moved, and is no longer there" },
        { "has_other_files", "it holds files that the step did not make" },
        { "repository_in_use", "the repository has been used since" },
        { "depends", "it goes with another path that has to stay" },
    };
    const char *reason = json_member_text(entry, "reason");
    for (size_t i = 0; i < COUNT_OF(reasons); i++)
        if (text_equal(reason, reasons[i][0]))
            return reasons[i][1];
    return reason;
}
