#include "providers/compose/project.h"

#include "base/path.h"
#include "base/scope.h"
#include "policy/profile_apply.h"
#include "policy/words.h"

#include <string.h>

/* Whether the way to `path` enters the workspace, where any link may be the sandbox's own doing. */
static bool enters_workspace(const struct plan *plan, const char *path)
{
    char way[PATH_MAX];
    char real[PATH_MAX];
    text_print(way, sizeof(way), "%s", path);
    do
        if (!plan->workspace_is_empty && realpath(way, real) && path_within(real, plan->workspace))
            return true;
    while (path_to_parent(way));
    return false;
}

static int find_in_folder(char path[PATH_MAX], cordon_error *error)
{
    static const char *const names[] = { "compose.yaml", "compose.yml", "docker-compose.yaml", "docker-compose.yml" };
    char candidate[PATH_MAX];
    struct stat status;
    if (stat(path, &status) < 0 || !S_ISDIR(status.st_mode))
        return 0;
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (path_join(candidate, path, names[i]) && lstat(candidate, &status) == 0)
            return text_print(path, PATH_MAX, "%s", candidate) ? 0 : fail_memory(error);
    return fail(error, CORDON_ERROR_INVALID, "'%s' holds no compose.yaml or docker-compose.yml", path);
}

/* Only the operator's own words may name a file elsewhere, and an input may come from anyone. */
static int read_file(struct project *project, const char *path, bool from_input, struct buffer *bytes,
                     cordon_error *error)
{
    const struct plan *plan = project->plan;
    struct reach reach;
    text_print(project->base, sizeof(project->base), "%s", plan->workspace);
    if (!path_join(project->file, plan->workspace, path))
        return fail(error, CORDON_ERROR_INVALID, "the path '%.200s' is too long", path);
    path_clean(project->file);
    bool confined = from_input || path[0] != '/' || enters_workspace(plan, project->file);
    int status = confined ? reach_path(plan, plan->workspace, path, &reach, error) : 0;
    if (status < 0 || (status = find_in_folder(project->file, error)) < 0)
        return status;
    if (!confined)
        return document_read("Compose file", project->file, bytes, error);
    text_print(project->base, sizeof(project->base), "%s", project->file);
    path_to_parent(project->base);
    status = reach_path(plan, project->base, project->file, &reach, error);
    return status < 0 ? status : reach_read(&reach, bytes, error);
}

static int read_variables(const struct project *project, const struct reach *reach, struct strings *assigned,
                          cordon_error *error)
{
    AUTO(buffer_free) struct buffer bytes = { 0 };
    int status = reach_read(reach, &bytes, error);
    const struct stack_source source = { reach->path, bytes.data, bytes.size, .variables = &project->variables };
    return status < 0 ? status : env_file_parse(&source, assigned, error);
}

/* A .env that is hidden from the sandbox is as good as absent, and one that is a folder is Python's. */
static int read_dot_env(struct project *project, cordon_error *error)
{
    AUTO(strings_free) struct strings assigned = { 0 };
    struct reach reach;
    struct stat file;
    if (reach_path(project->plan, project->base, ".env", &reach, NULL) < 0 || lstat(reach.source, &file) < 0 ||
        !S_ISREG(file.st_mode))
        return 0;
    int status = read_variables(project, &reach, &assigned, error);
    for (size_t i = 0; i < project->variables.count; i++)
        strings_assign(&assigned, project->variables.items[i]);
    strings_free(&project->variables);
    strings_add_all(&project->variables, &assigned);
    return status == 0 && (assigned.failed || project->variables.failed) ? fail_memory(error) : status;
}

static const char *input_or_text(const char *text, const struct strings *inputs)
{
    const char *value = text && text_after(text, "$" INPUT_VARIABLE_PREFIX) ? strings_value(inputs, text + 1) : text;
    return value && value[0] ? value : NULL;
}

int project_load(struct project *project, cordon_error *error)
{
    const cordon_policy *policy = project->plan->policy;
    AUTO(strings_free) struct strings inputs = { 0 };
    AUTO(buffer_free) struct buffer bytes = { 0 };
    int status = profile_inputs(policy->profile, &policy->input, &inputs, error);
    if (status < 0)
        return status;
    const char *path = input_or_text(policy->compose, &inputs);
    if (!path)
        return fail(error, CORDON_ERROR_INVALID, "a stack needs a Compose file: name one with --compose");
    strings_add_all(&project->variables, &project->plan->stated_env);
    strings_add_all(&project->variables, &inputs);
    if ((status = read_file(project, path, path != policy->compose, &bytes, error)) < 0 ||
        (status = read_dot_env(project, error)) < 0)
        return status;
    const struct stack_source source = { project->file, bytes.data, bytes.size, &project->variables,
                                         input_or_text(policy->service, &inputs) };
    project->stack = stack_parse(&source, error);
    return project->stack ? 0 : -error->code;
}

static int merge_env_files(const struct project *project, json_t *service, cordon_error *error)
{
    AUTO(strings_free) struct strings assigned = { 0 };
    AUTO_JSON json_t *merged = json_object();
    const json_t *files = json_object_get(service, "env_files");
    for (size_t i = 0; i < json_array_size(files); i++) {
        const json_t *file = json_array_get(files, i);
        struct reach reach;
        int status = reach_path(project->plan, project->base, json_member_text(file, "path"), &reach, error);
        if (status == 0)
            status = read_variables(project, &reach, &assigned, error);
        if (status < 0 && (status != -CORDON_ERROR_NOT_FOUND || json_is_true(json_object_get(file, "required")))) {
            error_prefix(error, "env_file");
            return status;
        }
    }
    int failed = 0;
    for (size_t i = 0; i < assigned.count; i++) {
        size_t length = strcspn(assigned.items[i], "=");
        failed |= json_object_setn_new(merged, assigned.items[i], length, json_text(assigned.items[i] + length + 1));
    }
    if (json_object_get(service, "environment"))
        failed |= json_object_update(merged, json_object_get(service, "environment"));
    return failed || json_object_set(service, "environment", merged) < 0 ? fail_memory(error) : 0;
}

static int prepare_service(struct project *project, const char *name, json_t *service, cordon_error *error)
{
    json_t *build = json_object_get(service, "build");
    int status = merge_env_files(project, service, error);
    if (status < 0 || (status = binds_settle(project, name, service, error)) < 0 ||
        (status = orders_give(project, name, service, error)) < 0)
        return status;
    return build ? context_prepare(project, name, build, error) : 0;
}

int project_prepare(struct project *project, cordon_error *error)
{
    const struct layout_request request = { project->plan, project->folder, .guest_path = "/.cordon" };
    const char *name;
    json_t *service;
    int status = layout_make(&project->layout, &request, error);
    json_object_foreach (json_object_get(project->stack, "services"), name, service)
        if (status == 0 && (status = prepare_service(project, name, service, error)) < 0)
            error_prefix(error, "%s: service '%s'", project->file, name);
    return status;
}

void project_free(struct project *project)
{
    strings_free(&project->variables);
    json_decref(project->stack);
    layout_free(&project->layout);
}
