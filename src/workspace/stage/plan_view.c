#include "workspace/stage/plan_view.h"

#include "base/path.h"
#include "base/scope.h"
#include "base/text.h"
#include "plan/guard_rules.h"
#include "plan/resolve.h"
#include "workspace/guard/rules.h"

#include <string.h>

static const struct change_root *root_holding(const struct stage *stage, const char *path)
{
    for (size_t i = 0; i < stage->root_count; i++)
        if (path_within(path, stage->roots[i].path))
            return &stage->roots[i];
    return NULL;
}

static bool is_writable_bind(const struct entry *entry)
{
    return entry && entry->kind == ENTRY_BIND && entry->writable;
}

static bool shows_host_writable(const struct view *view, const char *path)
{
    const struct entry *entry = view_find(view, path);
    return is_writable_bind(entry) && strcmp(entry->path, path) == 0 && strcmp(entry->source, path) == 0;
}

bool stage_is_possible(const struct plan *plan)
{
    return !plan->workspace_is_empty && shows_host_writable(&plan->view, plan->workspace);
}

static int choose_roots(struct stage *stage, const struct plan *plan, cordon_error *error)
{
    if (strcmp(plan->workspace, "/") == 0)
        return fail(error, CORDON_ERROR_INVALID, "cannot stage '/': name a folder with --workspace");
    if (!stage_is_possible(plan))
        return fail(error, CORDON_ERROR_INVALID, "there is nothing to stage: the workspace is %s",
                    plan->workspace_is_empty ? "an empty, private one (name a folder with --workspace)"
                                             : "not shown writable");
    int status = stage_add_root(stage, plan->workspace, error);
    if (status < 0 || !plan->repository || !shows_host_writable(&plan->view, plan->repository))
        return status;
    if (path_within(plan->workspace, plan->repository))
        return fail(error, CORDON_ERROR_REFUSED, "cannot stage a workspace that lies inside its own repository '%s'",
                    plan->repository);
    return stage_add_root(stage, plan->repository, error);
}

/* A bind from the host would reach past the stage. Those that only protect or pin can go, since the commit holds their
 * paths back, and so can grants of what is writable anyway. Returns whether the entry stays. */
static int filter_entry(struct stage *stage, const struct view *kept, struct entry *entry, cordon_error *error)
{
    const struct change_root *root = root_holding(stage, entry->path);
    bool in_place = entry->kind == ENTRY_BIND && strcmp(entry->path, entry->source) == 0;
    if (root && strcmp(entry->path, root->path) == 0) {
        entry->inherited = false;
        return true;
    }
    if (root && in_place && (entry->writable || entry->origin == ORIGIN_PROTECT)) {
        const struct entry *parent = view_find(kept, entry->path);
        if (!entry->writable || strcmp(parent->path, root->path) == 0)
            return false;
    }
    for (size_t i = 0; is_writable_bind(entry) && i < stage->root_count; i++)
        if (path_within(entry->source, stage->roots[i].path) ||
            (!in_place && path_within(stage->roots[i].path, entry->source)))
            return fail(error, CORDON_ERROR_REFUSED,
                        "the grant to write '%s' would reach '%s' past the stage: drop it, or make it read-only",
                        entry->path, stage->roots[i].path);
    if (root) {
        entry->inherited = false;
        strings_add(&stage->protected, entry->path);
    }
    if (root && entry->kind == ENTRY_HIDDEN)
        strings_add(&stage->hidden, entry->path);
    return true;
}

static int take_over_view(struct stage *stage, struct view *view, cordon_error *error)
{
    size_t total = view->count;
    int status = 0;
    view->count = 0;
    for (size_t i = 0; i < total; i++) {
        struct entry entry = view->entries[i];
        if (status >= 0 && (status = filter_entry(stage, view, &entry, error)) == 0) {
            free(entry.path);
            free(entry.source);
        } else {
            view->entries[view->count++] = entry;
        }
    }
    return status < 0 ? status : 0;
}

/* The keeper's watch over guarded paths would only see what the host does to them. The stage's rules and the guard
 * know them all. What the policy protects is also listed, so that a copy can show it read-only. */
static int take_over_guards(struct stage *stage, struct plan *plan, cordon_error *error)
{
    size_t total = plan->guarded_count;
    plan->guarded_count = 0;
    for (size_t i = 0; i < total; i++) {
        char *path = plan->guarded[i].path;
        if (!root_holding(stage, path)) {
            plan->guarded[plan->guarded_count++] = plan->guarded[i];
            continue;
        }
        free(plan->guarded[i].link_text);
        if (rules_match(&stage->rules, path, S_IFDIR).kind >= GUARD_PROTECTED)
            strings_adopt(&stage->protected, path);
        else
            free(path);
    }
    strings_add_all(&stage->unprotected, &plan->unprotected);
    bool failed = stage->protected.failed || stage->unprotected.failed || stage->hidden.failed || stage->rules.failed;
    return failed ? fail_memory(error) : 0;
}

int stage_take_over_plan(struct stage *stage, struct plan *plan, cordon_error *error)
{
    int status = choose_roots(stage, plan, error);
    if (status < 0)
        return status;
    guard_rules_for_host(plan, &stage->rules);
    stage_add_areas(stage, true);
    if ((status = take_over_view(stage, &plan->view, error)) < 0)
        return status;
    return take_over_guards(stage, plan, error);
}

int stage_point_view(struct stage *stage, size_t index, struct view *view, cordon_error *error)
{
    const struct change_root *root = &stage->roots[index];
    struct entry *entry =
        view->entries + (view_find(view, stage->shown_at ? stage->shown_at : root->path) - view->entries);
    bool copied = stage->kind == STAGE_KIND_COPY;
    struct stat status;
    if (!stage->layers[index])
        stage->layers[index] = text_format("%s/%zu", stage->folder, index);
    AUTO_FREE char *source = copied ? text_format("%s/" STAGE_TREE, stage->layers[index]) : strdup(root->path);
    if (!stage->layers[index] || !source || stat(source, &status) < 0)
        return fail_errno(error, "stage '%s'", root->path);
    free(entry->source);
    entry->source = take_pointer(&source);
    entry->overlay = stage->kind == STAGE_KIND_OVERLAY ? stage->layers[index] : NULL;
    entry->uid = status.st_uid;
    entry->gid = status.st_gid;
    entry->device = status.st_dev;
    entry->inode = status.st_ino;
    return 0;
}
