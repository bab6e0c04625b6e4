#include "plan/registries/registries.h"

#include "plan/registries/tools.h"

static const struct {
    const char *name;
    void (*pass)(struct reader *reader);
} tools[] = {
    { "npm", npm_settings_pass }, { "pip", pip_settings_pass },     { "cargo", cargo_settings_pass },
    { "go", go_settings_pass },   { "maven", maven_settings_pass },
};

/* The caches are kept by registry, so a tool that is offline has to name the same one to find anything in them. */
static bool needs_settings(const struct plan *plan)
{
    /* As in a served sandbox, which is not the user's own. */
    if (plan->workspace_is_empty && text_equal(getenv("GIT_CONFIG_GLOBAL"), "/dev/null"))
        return false;
    return plan->policy->net == NET_FULL || plan_has_gate(plan) || plan_may_gain_gate(plan) || plan->policy->caches;
}

static int finish(struct reader *reader)
{
    int status = reader->texts.failed ? fail_memory(reader->error) : reader->status;
    reader_free(reader);
    return status;
}

int registries_apply(struct planner *planner, cordon_error *error)
{
    AUTO(buffer_free) struct buffer netrc = { 0 };
    bool for_all = needs_settings(planner->plan);
    for (size_t i = 0; i < COUNT_OF(tools); i++) {
        struct reader reader = { .planner = planner, .tool = tools[i].name, .netrc = &netrc, .error = error };
        reader.allows = strings_contain(&planner->policy->allow_registry, reader.tool);
        if (reader.allows || for_all)
            tools[i].pass(&reader);
        if (reader.allows && !reader.host_count)
            reader_fail(&reader, CORDON_ERROR_INVALID, "your settings name no registry with an http or https URL");
        int status = finish(&reader);
        if (status < 0)
            return status;
    }
    struct reader shared = { .planner = planner, .tool = "pip or go", .allows = true, .error = error };
    output_file(&shared, ".netrc", "NETRC", &netrc);
    return finish(&shared);
}
