#include "apps/cli/verdict.h"

#include "apps/common/handles.h"
#include "apps/common/report.h"
#include "base/text.h"

#include <string.h>

/* The plan for the default policy, or NULL for a refusal. With `in_folder` the workspace is the one that a run from the
 * current folder would get, and otherwise an empty one. `option` may be NULL. */
static json_t *try_policy(bool in_folder, const char *option, const char *value, cordon_error *error)
{
    /* With a subject the plan is this machine's, even where sandboxes are placed on another. */
    static const char *const subjects[] = { "/", NULL };
    AUTO_POLICY cordon_policy *policy = cordon_policy_new(error);
    if (!policy || (!in_folder && cordon_policy_set(policy, "empty_workspace", "true", error) < 0) ||
        (option && cordon_policy_set(policy, option, value, error) < 0))
        return NULL;
    return report_parse(cordon_explain(policy, subjects, error), error);
}

static bool is_tier(const json_t *plan, const char *tier)
{
    return text_equal(json_member_text(plan, "tier"), tier);
}

/* Why the provider that is preferred was not used; NULL if it was. */
static const char *first_obstacle(const json_t *plan)
{
    return json_member_text(json_array_get(json_object_get(plan, "passed_over"), 0), "reason");
}

/* Only the modes permissive and disabled let a run go on without what its policy requires. */
static bool falls_short(const json_t *plan)
{
    const json_t *missing = json_object_get(plan, "missing");
    const json_t *required = json_object_get(plan, "required");
    for (size_t i = 0; i < json_array_size(missing); i++)
        for (size_t j = 0; j < json_array_size(required); j++)
            if (json_equal(json_array_get(missing, i), json_array_get(required, j)))
                return true;
    return is_tier(plan, "none") || is_tier(plan, "basic");
}

static void add_provider(struct buffer *line, const json_t *plan)
{
    buffer_add_format(line, "the provider %s (tier %s)%s", json_member_text(plan, "provider"),
                      json_member_text(plan, "tier"), is_tier(plan, "none") ? ", which isolates nothing" : "");
}

static void describe_working(struct buffer *line, const json_t *plan, const char *where)
{
    const json_t *missing = json_object_get(plan, "missing");
    bool weak = falls_short(plan);
    buffer_add_format(line, "`cordon run` works %s%s, with ", where, weak ? " only weakly" : "");
    add_provider(line, plan);
    if (weak) {
        buffer_add_format(line, ", since the deployment config sets the mode %s", json_member_text(plan, "mode"));
        if (first_obstacle(plan))
            buffer_add_format(line, ": %s", first_obstacle(plan));
        return;
    }
    for (size_t i = 0; i < json_array_size(missing); i++)
        buffer_add_format(line, ", %s%s", i ? "" : "though without ", json_string_value(json_array_get(missing, i)));
}

/* A refusal gives every provider's reason. The first alone is the one to act on, and a permissive plan has it apart. */
static void describe_refusal(struct buffer *line, const cordon_error *refusal)
{
    AUTO_JSON json_t *basic = try_policy(false, "tier", "basic", NULL);
    AUTO_JSON json_t *permissive = try_policy(false, "mode", "permissive", NULL);
    const char *cause = first_obstacle(permissive);
    buffer_add_format(line, "`cordon run` does not work here: %s", cause ? cause : refusal->message);
    if (!basic && !permissive)
        return;
    buffer_add_format(line, ". Meanwhile `cordon run %s` accepts less, and uses ",
                      basic ? "--tier basic" : "--mode permissive");
    add_provider(line, basic ? basic : permissive);
}

void verdict_write(struct buffer *line)
{
    cordon_error in_folder;
    cordon_error anywhere;
    AUTO_JSON json_t *plan = try_policy(true, NULL, NULL, &in_folder);
    AUTO_JSON json_t *elsewhere = plan ? NULL : try_policy(false, NULL, NULL, &anywhere);
    if (plan) {
        describe_working(line, plan, "here");
    } else if (elsewhere) {
        describe_working(line, elsewhere, "on this machine");
        buffer_add_format(line, ", but not from this folder: %s", in_folder.message);
    } else {
        describe_refusal(line, &anywhere);
    }
    buffer_add_text(line, ".");
}
