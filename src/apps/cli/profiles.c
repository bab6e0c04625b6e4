/* The verb profiles. */
#include "apps/cli/output.h"
#include "apps/common/report.h"
#include "base/scope.h"
#include "base/words.h"

#include <stdio.h>

static int list(struct call *call)
{
    AUTO_JSON json_t *profiles = report_parse(cordon_profiles(&call->error), &call->error);
    if (!profiles || call_flag(call, "json"))
        return print_report(call, profiles);
    struct table table = { .columns = 4 };
    size_t index;
    json_t *profile;
    table_add(&table, "NAME", "VERSION", "SOURCE", "DESCRIPTION");
    json_array_foreach (profiles, index, profile) {
        if (json_member_text(profile, "error"))
            say("%s", json_member_text(profile, "error"));
        else
            table_add(&table, json_member_text(profile, "id"), json_member_text(profile, "version"),
                      json_member_text(profile, "source"), json_member_text(profile, "description"));
    }
    table_print(&table);
    return 0;
}

/* The file as it was written, so that it can be copied and changed. */
static int show(struct call *call, const char *reference)
{
    if (call_flag(call, "json")) {
        AUTO_FREE char *report = cordon_profile_show(reference, &call->error);
        return print_json(call, report);
    }
    AUTO(buffer_free) struct buffer source = { 0 };
    int status = options_profile_source(reference, &source, &call->error);
    if (status == 0 && fwrite(source.data, 1, source.size, stdout) != source.size)
        return fail_errno(&call->error, "write to stdout");
    return status;
}

static int validate(struct call *call)
{
    AUTO_JSON json_t *verdicts = options_validate_profiles((const char *const *)call->operands.items + 1, &call->error);
    struct table table = { .columns = 2 };
    int status = 0;
    size_t index;
    json_t *verdict;
    if (!verdicts)
        return -call->error.code;
    json_array_foreach (verdicts, index, verdict) {
        AUTO_FREE char *subject = json_text_decode(json_member_text(verdict, "subject"));
        if (json_member_text(verdict, "error")) {
            say("%s", json_member_text(verdict, "error"));
            status = EXIT_REFUSED;
        } else if (!call_flag(call, "json")) {
            table_add(&table, subject, "valid");
        }
    }
    table_print(&table);
    return call_flag(call, "json") && print_report(call, verdicts) < 0 ? -call->error.code : status;
}

static int run_profiles(struct call *call)
{
    enum { LIST, SHOW, VALIDATE };
    static const char *const actions[] = { "list", "show", "validate", NULL };
    size_t count = call->operands.count;
    int action = count ? parse_choice(call->operands.items[0], actions, &call->error) : LIST;
    if (action < 0)
        return action;
    if (action == VALIDATE)
        return validate(call);
    if (action == LIST ? count > 1 : count != 2)
        return fail(&call->error, CORDON_ERROR_INVALID, "usage: cordon profiles %s", call->verb->usage);
    return action == LIST ? list(call) : show(call, call->operands.items[1]);
}

const struct verb verb_profiles = {
    .name = "profiles",
    .usage = "[list | show NAME[@VERSION] | validate [FILE|NAME...]]",
    .summary = "list, show or validate profiles",
    .flags = (const struct flag[]){ FLAG_JSON, { 0 } },
    .max_operands = SIZE_MAX,
    .run = run_profiles,
};
