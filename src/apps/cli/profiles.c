#include "apps/cli/cli.h"
#include "base/scope.h"
#include "plan/path_typos.h"
#include "policy/profile_apply.h"
#include "policy/words.h"

#include <stdio.h>
#include <string.h>

static int list(struct call *call)
{
    AUTO_FREE char *report = cordon_profiles(&call->error);
    if (!report || call_flag(call, "json"))
        return print_json(call, report);
    AUTO_JSON json_t *profiles = json_loads(report, 0, NULL);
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
    return profiles ? 0 : fail_memory(&call->error);
}

/* The file as it was written, so that it can be copied and changed. The reader admits no control character. */
static int show(struct call *call, const char *reference)
{
    if (call_flag(call, "json")) {
        AUTO_FREE char *report = cordon_profile_show(reference, &call->error);
        return print_json(call, report);
    }
    AUTO_PROFILE struct profile *profile = NULL;
    int status = profile_find(reference, &profile, &call->error);
    if (status == 0 && fwrite(profile->source.data, 1, profile->source.size, stdout) != profile->source.size)
        return fail_errno(&call->error, "write to stdout");
    return status;
}

/* `subject` is a file, or else a profile's name. */
static json_t *validate_one(const char *subject)
{
    cordon_error error = { 0 };
    AUTO_PROFILE struct profile *named = NULL;
    bool is_file = strchr(subject, '/') || text_ends_with(subject, ".yaml") || text_ends_with(subject, ".yml") ||
                   text_ends_with(subject, ".json");
    if (is_file)
        free(cordon_profile_validate(subject, &error));
    else if (profile_find(subject, &named, &error) == 0 && profile_check_usable(named, &error) == 0)
        (void)refuse_profile_slips(named, &error);
    return json_pack("{si so sb so}", "schema_version", SCHEMA_VERSION, "subject", json_text(subject), "valid",
                     error.code == CORDON_OK, "error", json_text(error.code ? error.message : NULL));
}

static int find_subjects(struct call *call, struct strings *subjects)
{
    AUTO(catalogue_free) struct catalogue catalogue = { 0 };
    for (size_t i = 1; i < call->operands.count; i++)
        strings_add(subjects, call->operands.items[i]);
    int status = call->operands.count > 1 ? 0 : catalogue_load(&catalogue, &call->error);
    for (size_t i = 0; status == 0 && i < catalogue.count; i++)
        strings_add(subjects, catalogue.entries[i].path ? catalogue.entries[i].path : catalogue.entries[i].id);
    return subjects->failed ? fail_memory(&call->error) : status;
}

static int validate(struct call *call)
{
    AUTO(strings_free) struct strings subjects = { 0 };
    AUTO_JSON json_t *verdicts = json_array();
    struct table table = { .columns = 2 };
    int status = find_subjects(call, &subjects);
    for (size_t i = 0; status >= 0 && i < subjects.count; i++) {
        json_t *verdict = validate_one(subjects.items[i]);
        if (json_array_append_new(verdicts, verdict) < 0) {
            status = fail_memory(&call->error);
        } else if (json_member_text(verdict, "error")) {
            say("%s", json_member_text(verdict, "error"));
            status = EXIT_REFUSED;
        } else if (!call_flag(call, "json")) {
            table_add(&table, subjects.items[i], "valid");
        }
    }
    table_print(&table);
    if (status < 0 || !call_flag(call, "json"))
        return status;
    AUTO_FREE char *report = json_finish(take_pointer(&verdicts), &call->error);
    return print_json(call, report) < 0 ? -call->error.code : status;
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
