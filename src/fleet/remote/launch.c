#include "fleet/remote/launch.h"

#include "base/path.h"
#include "base/scope.h"
#include "base/text.h"
#include "fleet/wire/launch_request.h"
#include "plan/environment.h"
#include "plan/git/bundle.h"
#include "policy/option.h"
#include "policy/policy.h"
#include "store/snapshot/snapshot.h"
#include "store/state_folder.h"
#include "workspace/stage/folder.h"
#include "workspace/transfer.h"

#include <string.h>
#include <sys/stat.h>

#define PLACE "another host"

enum { LABEL_SIZE = 32 };

static void reset_option(cordon_policy *policy, const char *key)
{
    const struct policy_option *option = option_find(key, NULL);
    void *field = option_field(policy, option);
    if (option->type == OPTION_LIST)
        strings_free(field);
    else if (option->type == OPTION_TEXT)
        free(take_pointer(field));
    else
        option_store_number(policy, option, option->initial);
    policy->provenance[option - policy_options] = (struct provenance){ 0 };
}

static int check_view(const struct plan *plan, cordon_error *error)
{
    for (const struct entry *entry = plan->view.entries; entry < plan->view.entries + plan->view.count; entry++)
        if (entry->kind == ENTRY_BIND && entry->origin >= ORIGIN_GIT && text_equal(entry->path, "/"))
            return fail(error, CORDON_ERROR_REFUSED, "'/' cannot be copied to " PLACE);
    if (plan->missing_grants.count)
        return fail(error, CORDON_ERROR_INVALID,
                    "write: '%s' does not exist, and cannot be copied to " PLACE ": create it first",
                    plan->missing_grants.items[0]);
    if (plan->policy->keep_home)
        return fail(error, CORDON_ERROR_REFUSED,
                    "a home is kept on this host only, and not on " PLACE ": keep none with --keep-home ''");
    if (plan->policy->stage && plan->policy->stage_method == STAGE_OVERLAY)
        return fail(error, CORDON_ERROR_REFUSED,
                    "a workspace on " PLACE " is a copy: leave out --stage-method overlay");
    size_t index;
    json_t *registry;
    json_array_foreach (plan->registries, index, registry)
        if (json_is_true(json_object_get(registry, "token")))
            return fail(error, CORDON_ERROR_REFUSED,
                        "the token of the registry %s is not sent to " PLACE ": run the command here",
                        json_member_text(registry, "host"));
    /* Only a run is sure to have a caller at its end. */
    return (plan->one_shot ? transfer_check_copies : transfer_check)(plan, PLACE, error);
}

int remote_launch_plan(struct remote_launch *launch, const char *host, const cordon_policy *policy, bool one_shot,
                       cordon_error *error)
{
    *launch = (struct remote_launch){ .host = host, .link = NO_FILES_LINK };
    AUTO_POLICY cordon_policy *own = cordon_policy_copy(policy, error);
    if (!own || cordon_policy_set(own, "on", HOST_LOCAL, error) < 0)
        return -error->code;
    strings_add_all(&launch->devices, &own->device); /* they are the host's to find */
    reset_option(own, "device");
    if (launch->devices.failed)
        return fail_memory(error);
    if (!(launch->plan = plan_make(own, one_shot, error)))
        return -error->code;
    /* The host shows its own. */
    int status = view_has_caches(&launch->plan->view) ? plan_leave_out_caches(launch->plan, error) : 0;
    return status < 0 ? status : check_view(launch->plan, error);
}

static int make_stages(struct remote_launch *launch, const char *id, cordon_error *error)
{
    struct plan *plan = launch->plan;
    int status = 0;
    if ((plan->policy->stage || stage_is_possible(plan)) && !(launch->stage = stage_create(plan, id, error)))
        return -error->code;
    if (launch->stage)
        status = stage_make_layers(launch->stage, plan, STAGE_KIND_TRANSFERRED, error);
    return status < 0 ? status : transfer_stage_grants(plan, launch->stage, &launch->grants, error);
}

static const char *root_label(const struct stage *stage, size_t root, char out[LABEL_SIZE])
{
    text_print(out, LABEL_SIZE, "%s-%zu", stage->shown_at ? stage->id : "root", root);
    return out;
}

static int send_tree(struct remote_launch *launch, const struct entry *entry, cordon_error *error)
{
    AUTO(buffer_free) struct buffer body = { 0 };
    const struct stage *stage = transfer_stage_of(launch->stage, launch->grants, entry);
    int root = transfer_root_number(stage, entry);
    char label[LABEL_SIZE];
    text_print(label, sizeof(label), "grant-%td", entry - launch->plan->view.entries);
    buffer_put_string(&body, root < 0 ? label : root_label(stage, (size_t)root, label));
    buffer_put_string(&body, entry->path);
    buffer_put_u8(&body, entry->writable);
    if (launch->plan->restored && root >= 0) {
        buffer_put_string(&body, launch->plan->restored->id);
        return files_send_body(&launch->link, REMOTE_SNAPSHOTS_TREE, &body, error);
    }
    int status = files_send_body(&launch->link, REMOTE_TREE, &body, error);
    return status < 0 ? status : transfer_send_tree(&launch->link, launch->plan, stage, entry, error);
}

int remote_launch_send_files(struct remote_launch *launch, const char *id, cordon_error *error)
{
    const struct view *view = &launch->plan->view;
    text_print(launch->plan->id, sizeof(launch->plan->id), "%s", id);
    int status = worker_link_open(launch->host, &launch->link, error);
    if (status < 0 || (status = make_stages(launch, id, error)) < 0)
        return status;
    status = files_send(&launch->link, REMOTE_BEGIN, id, strlen(id) + 1, error);
    for (size_t i = 0; status == 0 && i < view->count; i++)
        if (transfer_has_tree(launch->plan, launch->stage, &view->entries[i]))
            status = send_tree(launch, &view->entries[i], error);
    return status;
}

static int set_all(cordon_policy *policy, const char *key, const struct strings *values, cordon_error *error)
{
    int status = 0;
    for (size_t i = 0; status == 0 && i < values->count; i++)
        status = cordon_policy_set(policy, key, values->items[i], error);
    return status;
}

/* A path to deny may also be one of the host's own, such as a program in /usr/bin. */
static int make_policy(const struct remote_launch *launch, struct launch_request *request, cordon_error *error)
{
    static const char *const resolved[] = {
        "workspace", "empty_workspace", "cwd",          "read", "write", "deny",    "protect",        "unprotect",
        "mount",     "stage",           "stage_method", "env",  "name",  "receipt", "allow_registry", "settings"
    };
    const struct plan *plan = launch->plan;
    cordon_policy *policy = request->policy = cordon_policy_copy(plan->policy, error);
    if (!policy)
        return -error->code;
    for (size_t i = 0; i < COUNT_OF(resolved); i++)
        reset_option(policy, resolved[i]);
    strings_free(&policy->files);
    int status = set_all(policy, "env", &plan->stated_env, error);
    for (size_t i = 0; status == 0 && i < plan->policy->deny.count; i++)
        if (plan->policy->deny.items[i][0] == '/')
            status = cordon_policy_set(policy, "deny", plan->policy->deny.items[i], error);
    return status < 0 ? status : set_all(policy, "device", &launch->devices, error);
}

static void add_protections(struct launch_request *request, const struct plan *plan, const struct stage *stage)
{
    const struct view *view = &plan->view;
    for (const struct entry *entry = view->entries; entry < view->entries + view->count; entry++) {
        const struct entry *holder = entry->kind == ENTRY_BIND && !entry->writable ? view_parent(view, entry) : NULL;
        if (holder && holder->kind == ENTRY_BIND && holder->writable && !transfer_has_tree(plan, stage, entry))
            strings_add(&request->protected, entry->path);
    }
    /* Under --stage the command may change them, and the commit holds that back. */
    if (stage && !plan->policy->stage)
        strings_add_all(&request->protected, &stage->protected);
    strings_add_all(&request->unprotected, &plan->unprotected);
}

/* The gate is on the host, whose plan reads each value from its environment. */
static void add_secrets(struct launch_request *request, const struct plan *plan)
{
    for (size_t i = 0; i < plan->secrets.count; i++)
        if (text_equal(getenv(plan->secrets.items[i].name), plan->secrets.items[i].value))
            strings_add_format(&request->environment, "%s=%s", plan->secrets.items[i].name,
                               plan->secrets.items[i].value);
    const char *believed = plan->secrets.believed.data;
    if (believed && !strstr(believed, "PRIVATE KEY-----") && !(request->authorities = strdup(believed)))
        request->environment.failed = true;
}

static int make_request(const struct remote_launch *launch, struct launch_request *request, cordon_error *error)
{
    const struct plan *plan = launch->plan;
    const struct host *host = host_table_find(&plan->config.hosts, launch->host, error);
    *request = (struct launch_request){ .isolation = plan->isolation,
                                        .capacity = host ? host->capacity : 0,
                                        .workspace = plan->workspace_is_empty ? NULL : strdup(plan->workspace),
                                        .cwd = strdup(plan->policy->compose && !plan->policy->cwd ? "" : plan->cwd),
                                        .git_user = git_bundle(plan),
                                        .kept = launch->stage != NULL };
    for (size_t i = 0; i < plan->env.count; i++)
        if (environment_is_portable(plan->env.items[i]))
            strings_add(&request->environment, plan->env.items[i]);
    strings_add_all(&request->environment, &plan->registry_env);
    add_secrets(request, plan);
    add_protections(request, plan, launch->stage);
    if ((!request->workspace && !plan->workspace_is_empty) || !request->cwd || !request->git_user ||
        request->environment.failed || request->protected.failed || request->unprotected.failed)
        return fail_memory(error);
    return make_policy(launch, request, error);
}

int remote_launch_start(struct remote_launch *launch, const struct notice_listener *listener, json_t **reply,
                        cordon_error *error)
{
    AUTO(launch_request_free) struct launch_request request = { 0 };
    AUTO(buffer_free) struct buffer body = { 0 };
    int status = make_request(launch, &request, error);
    if (status < 0)
        return status;
    launch_request_put(&body, &request);
    status = files_send_body(&launch->link, launch->plan->one_shot ? REMOTE_RUN : REMOTE_CREATE, &body, error);
    if (status == 0 && (status = worker_link_await(&launch->link, listener, reply, error)) < 0 &&
        !host_link_was_lost(error))
        error_prefix(error, "host '%s'", launch->host);
    return status;
}

int remote_launch_keep_stage(struct remote_launch *launch, cordon_error *error)
{
    struct stage *stage = launch->stage;
    if (!stage)
        return 0;
    int status = mkdirat(stage->dir, STAGE_REMOTE_MARKER, 0700) < 0 ? state_folder_fail(error, "describe the stage")
                                                                    : stage_write_description(stage, error);
    if (status == 0)
        stage_free(take_pointer(&launch->stage));
    return status;
}

static void release_stage(struct stage *stage)
{
    if (stage && stage->established)
        stage_free(stage);
    else
        stage_close(stage);
}

void remote_launch_free(struct remote_launch *launch)
{
    files_link_close(&launch->link);
    release_stage(take_pointer(&launch->stage));
    while (launch->grants) {
        struct stage *grant = launch->grants;
        launch->grants = grant->next;
        release_stage(grant);
    }
    strings_free(&launch->devices);
    plan_free(take_pointer(&launch->plan));
}

int remote_launch_fetch_stage(struct files_link *link, const char *id, struct stage *stage, cordon_error *error)
{
    char label[LABEL_SIZE];
    int status = 0;
    for (size_t i = 0; status == 0 && i < stage->root_count; i++) {
        const char *name = path_name(stage->shown_at ? stage->shown_at : stage->roots[i].path);
        if ((status = worker_link_fetch(link, id, root_label(stage, i, label), name, error)) == 0)
            status = stage_receive(stage, i, link, error);
    }
    return status;
}
