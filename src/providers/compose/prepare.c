#include "providers/compose/prepare.h"

#include "base/scope.h"
#include "base/text.h"
#include "providers/compose/binds.h"
#include "providers/compose/build_context.h"
#include "providers/compose/init_spec.h"

#include <string.h>

static int merge_env_files(const struct project *project, json_t *service, cordon_error *error)
{
    AUTO(strings_free) struct strings assigned = { 0 };
    AUTO_JSON json_t *merged = json_object();
    const json_t *files = json_object_get(service, "env_files");
    for (size_t i = 0; i < json_array_size(files); i++) {
        const json_t *file = json_array_get(files, i);
        struct workspace_path resolved;
        int status =
            workspace_path_resolve(project->plan, project->base, json_member_text(file, "path"), &resolved, error);
        if (status == 0)
            status = project_read_variables(project, &resolved, &assigned, error);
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
    if (status < 0 || (status = binds_resolve(project, name, service, error)) < 0 ||
        (status = init_spec_write(project, name, service, error)) < 0)
        return status;
    return build ? build_context_copy(project, name, build, error) : 0;
}

int prepare_project(struct project *project, cordon_error *error)
{
    const struct image_mounts_request request = { project->plan, project->folder, .guest_path = "/.cordon" };
    const char *name;
    json_t *service;
    int status = image_mounts_make(&project->image_mounts, &request, error);
    json_object_foreach (json_object_get(project->stack, "services"), name, service)
        if (status == 0 && (status = prepare_service(project, name, service, error)) < 0)
            error_prefix(error, "%s: service '%s'", project->file, name);
    return status;
}
