#include "store/hub.h"

#include "base/scope.h"
#include "build_config.h"
#include "store/outbox.h"

#include <sys/utsname.h>

/* registry/capabilities/execution.sandbox-provision.md says the same. */
#define CAPABILITY_TYPE "execution"
#define CAPABILITY_TITLE "Sandbox provisioning"
#define CAPABILITY_DESCRIPTION                                                                                         \
    "Cordon runs unvetted commands in sandboxes that are made from a policy or a profile, reports what it enforced, "  \
    "and tears each sandbox down at the end of its time to live."

static const char *const capability_keywords[] = {
    "cordon", "sandbox", "isolation", "provision", "container", "vm", "ssh", "compose", "kubernetes",
};

int hub_report_canary(const char *summary, const json_t *report, cordon_error *error)
{
    if (!outbox_has_hub())
        return 0;
    AUTO_STORE struct store *store = store_open(error);
    if (!store)
        return error ? -error->code : -CORDON_ERROR_SYSTEM;
    int status = outbox_add_progress(store, "canary.report", summary, report, error);
    return status < 0 ? status : 1;
}

json_t *hub_capability(const char *profile, const char *sandbox_id)
{
    struct utsname system = { 0 };
    json_t *keywords = json_array();
    uname(&system);
    for (size_t i = 0; i < COUNT_OF(capability_keywords); i++)
        json_array_append_new(keywords, json_string(capability_keywords[i]));
    return json_pack("{si ss ss ss so s{so so ss so so}}", "schema_version", SCHEMA_VERSION, "capability_type",
                     CAPABILITY_TYPE, "title", CAPABILITY_TITLE, "description", CAPABILITY_DESCRIPTION, "keywords",
                     keywords, "detail", "hostname", json_text(system.nodename), "architecture",
                     json_text(system.machine), "cordon_version", CORDON_VERSION, "profile", json_text(profile),
                     "sandbox_id", json_text(sandbox_id));
}

int hub_queue_capability(struct store *store, const char *profile, const char *sandbox_id, cordon_error *error)
{
    if (!outbox_has_hub())
        return 0;
    AUTO_JSON json_t *capability = hub_capability(profile, sandbox_id);
    return outbox_set_capability(store, capability, error);
}
