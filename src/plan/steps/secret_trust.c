#include "plan/steps/secret_trust.h"

#include "os/file.h"
#include "plan/show.h"
#include "protocol/gate.h"

#include <fcntl.h>
#include <string.h>

enum { BELIEVED_MAX_BYTES = 4 << 20 };

#define JAVA_OPTION "-Djavax.net.ssl.trustStore=" GATE_TRUST_FOR_JAVA

static const struct {
    const char *name, *file;
    bool only_if_set; /* the program otherwise reads one of the others */
} variables[] = {
    { "SSL_CERT_FILE", GATE_TRUST_ALL, false },
    { "CURL_CA_BUNDLE", GATE_TRUST_ALL, false },
    { "GIT_SSL_CAINFO", GATE_TRUST_ALL, false },
    { "REQUESTS_CA_BUNDLE", GATE_TRUST_ALL, false },
    { "NODE_EXTRA_CA_CERTS", GATE_TRUST_ADDED, false },
    { "DENO_CERT", GATE_TRUST_ADDED, false },
    { "NIX_SSL_CERT_FILE", GATE_TRUST_ALL, true },
    { "AWS_CA_BUNDLE", GATE_TRUST_ALL, true },
    /* A file of settings, the system's too, may name authorities that these tools then believe alone. */
    { "PIP_CERT", GATE_TRUST_ALL, false },
    { "CARGO_HTTP_CAINFO", GATE_TRUST_ALL, false },
    { "NPM_CONFIG_CAFILE", GATE_TRUST_ALL, false },
};

static const char *value_inside(const struct plan *plan, const char *name)
{
    const char *stated = strings_value(&plan->stated_env, name);
    return stated ? stated : strings_value(&plan->env, name);
}

static void keep_trusting(struct secret_list *secrets, const char *path)
{
    if (path && path[0] && !strings_contain(&secrets->trusted_inside, path))
        strings_add(&secrets->trusted_inside, path);
}

static void redirect_variables(struct plan *plan)
{
    for (size_t i = 0; i < COUNT_OF(variables); i++) {
        const char *before = value_inside(plan, variables[i].name);
        if (!text_equal(before, variables[i].file))
            keep_trusting(&plan->secrets, before);
        if (before || !variables[i].only_if_set)
            environment_set(&plan->stated_env, variables[i].name, variables[i].file);
    }
    const char *options = value_inside(plan, "JAVA_TOOL_OPTIONS");
    if (options && strstr(options, JAVA_OPTION))
        return;
    AUTO_FREE char *more = text_format("%s%s" JAVA_OPTION, options ? options : "", options ? " " : "");
    environment_set(&plan->stated_env, "JAVA_TOOL_OPTIONS", more);
}

/* Read now, since the file may be one that the command can write. */
static int believe_stated_file(struct secret_list *secrets, cordon_error *error)
{
    const char *path = getenv("SSL_CERT_FILE");
    if (!path || !path[0])
        return 0;
    secrets->replaces_system_file = true;
    if (file_read(AT_FDCWD, path, BELIEVED_MAX_BYTES, &secrets->believed) < 0)
        return fail(error, CORDON_ERROR_INVALID, "cannot read '%.200s', which SSL_CERT_FILE names: %s", path,
                    strerror(errno));
    buffer_add_text(&secrets->believed, "\n");
    return 0;
}

int secret_trust_prepare(struct planner *planner, cordon_error *error)
{
    struct plan *plan = planner->plan;
    redirect_variables(plan);
    /* Such as the copy of git's http.sslCAInfo, which a variable now overrides. */
    for (const struct entry *entry = plan->view.entries; entry < plan->view.entries + plan->view.count; entry++)
        if (entry->kind == ENTRY_FILE && strstr(entry->source, "-----BEGIN CERTIFICATE-----"))
            keep_trusting(&plan->secrets, entry->path);
    show_private_folder(planner, GATE_TRUST_FOLDER, 01777);
    if (plan->secrets.trusted_inside.failed || plan->secrets.believed.failed)
        return fail_memory(error);
    return believe_stated_file(&plan->secrets, error);
}
