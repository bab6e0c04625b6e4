#include "providers/compose/project.h"

#include "base/path.h"
#include "base/scope.h"
#include "base/words.h"
#include "policy/profile_use.h"
#include "providers/compose/file/variables.h"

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

/* Only the policy itself may name a file outside the workspace, since a profile's input may come from anyone. */
static int read_file(struct project *project, const char *path, bool from_input, struct buffer *bytes,
                     cordon_error *error)
{
    const struct plan *plan = project->plan;
    struct workspace_path resolved;
    text_print(project->base, sizeof(project->base), "%s", plan->workspace);
    if (!path_join(project->file, plan->workspace, path))
        return fail(error, CORDON_ERROR_INVALID, "the path '%.200s' is too long", path);
    path_clean(project->file);
    bool confined = from_input || path[0] != '/' || enters_workspace(plan, project->file);
    int status = confined ? workspace_path_resolve(plan, plan->workspace, path, &resolved, error) : 0;
    if (status < 0 || (status = find_in_folder(project->file, error)) < 0)
        return status;
    if (!confined)
        return document_read("Compose file", project->file, bytes, error);
    text_print(project->base, sizeof(project->base), "%s", project->file);
    path_to_parent(project->base);
    status = workspace_path_resolve(plan, project->base, project->file, &resolved, error);
    return status < 0 ? status : workspace_path_read(&resolved, bytes, error);
}

int project_read_variables(const struct project *project, const struct workspace_path *file, struct strings *assigned,
                           cordon_error *error)
{
    AUTO(buffer_free) struct buffer bytes = { 0 };
    int status = workspace_path_read(file, &bytes, error);
    const struct source_file source = { file->path, bytes.data, bytes.size, .variables = &project->variables };
    return status < 0 ? status : variables_parse_file(&source, assigned, error);
}

/* A .env that is hidden from the sandbox is as good as absent, and one that is a folder is Python's. */
static int read_dot_env(struct project *project, cordon_error *error)
{
    AUTO(strings_free) struct strings assigned = { 0 };
    struct workspace_path resolved;
    struct stat file;
    if (workspace_path_resolve(project->plan, project->base, ".env", &resolved, NULL) < 0 ||
        lstat(resolved.source, &file) < 0 || !S_ISREG(file.st_mode))
        return 0;
    int status = project_read_variables(project, &resolved, &assigned, error);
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
    secret_list_conceal_all(&project->plan->secrets, &project->variables);
    if (project->variables.failed)
        return fail_memory(error);
    if ((status = read_file(project, path, path != policy->compose, &bytes, error)) < 0 ||
        (status = read_dot_env(project, error)) < 0)
        return status;
    const struct source_file source = { project->file, bytes.data, bytes.size, &project->variables,
                                        input_or_text(policy->service, &inputs) };
    project->stack = compose_file_parse(&source, error);
    return project->stack ? 0 : -error->code;
}

void project_free(struct project *project)
{
    strings_free(&project->variables);
    json_decref(project->stack);
    image_mounts_free(&project->image_mounts);
}
