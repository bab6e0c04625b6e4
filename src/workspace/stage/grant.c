#include "workspace/stage/grant.h"

#include "base/path.h"
#include "base/scope.h"
#include "base/text.h"
#include "plan/guard_rules.h"

#include <fcntl.h>
#include <string.h>

/* A commit renames, so a single file is staged as the only entry of its folder. */
static int add_root(struct stage *stage, const struct entry *entry, cordon_error *error)
{
    char folder[PATH_MAX];
    text_print(folder, sizeof(folder), "%s", entry->source);
    if (!(stage->shown_at = strdup(entry->path)))
        return fail_memory(error);
    if (S_ISDIR(entry->mode))
        return stage_add_root(stage, folder, error);
    path_to_parent(folder);
    if (faccessat(AT_FDCWD, folder, R_OK | W_OK | X_OK, AT_EACCESS) < 0)
        return fail(error, CORDON_ERROR_UNAVAILABLE,
                    "'%s' would come back as a new file, and its folder cannot be written", entry->source);
    stage->only_file = strdup(path_name(entry->source));
    return stage->only_file ? stage_add_root(stage, folder, error) : fail_memory(error);
}

static int add_rules(struct stage *stage, const struct plan *plan, const struct entry *grant,
                     const struct strings *apart, cordon_error *error)
{
    guard_rules_for_host(plan, &stage->rules);
    stage_add_areas(stage, guard_rules_root_kind(plan, grant) == AREA_WORKSPACE);
    strings_add_all(&stage->unprotected, &plan->unprotected);
    for (const struct entry *entry = plan->view.entries; entry < plan->view.entries + plan->view.count; entry++) {
        char behind[PATH_MAX];
        if (entry == grant || !path_within(entry->path, grant->path))
            continue;
        if (!entry_source_of(grant, entry->path, behind))
            return fail_errno(error, "stage '%s'", grant->source);
        bool arrives =
            entry->kind == ENTRY_BIND && text_equal(entry->source, behind) && !strings_contain(apart, entry->path);
        if (!arrives)
            strings_add(&stage->hidden, behind);
        if (!arrives || !entry->writable)
            strings_add(&stage->protected, behind);
    }
    bool failed = stage->protected.failed || stage->unprotected.failed || stage->hidden.failed || stage->rules.failed;
    return failed ? fail_memory(error) : 0;
}

static int make_folder(struct stage *stage, cordon_error *error)
{
    int status = sandbox_id_make(stage->id, error);
    if (status < 0 || (status = stage_make_folder(stage, error)) < 0)
        return status;
    stage->kind = STAGE_KIND_TRANSFERRED;
    stage_note_creation(stage);
    return 0;
}

static int make_layer(struct stage *stage, cordon_error *error)
{
    if (mkdirat(stage->dir, stage_layer_path(0, "").text, 0700) < 0)
        return state_folder_fail(error, "make the stage");
    return copy_layer_make(stage, error);
}

static struct stage *create(const struct plan *plan, const struct entry *entry, const struct strings *apart,
                            cordon_error *error)
{
    struct stage *stage = stage_new(error);
    if (!stage || (add_root(stage, entry, error) == 0 && add_rules(stage, plan, entry, apart, error) == 0 &&
                   make_folder(stage, error) == 0))
        return stage;
    stage_close(stage);
    return NULL;
}

struct stage *grant_stage_create(const struct plan *plan, const struct entry *entry, const struct strings *apart,
                                 cordon_error *error)
{
    struct stage *stage = create(plan, entry, apart, error);
    if (!stage || make_layer(stage, error) == 0)
        return stage;
    stage_close(stage);
    return NULL;
}

/* What is inherited is bound from the folder around it, and so from that one's stage. */
static bool needs_stage(const struct stage *stage, const struct entry *entry)
{
    for (size_t i = 0; stage && i < stage->root_count; i++)
        if (text_equal(stage->roots[i].path, entry->path))
            return false;
    return entry->kind == ENTRY_BIND && entry->writable && S_ISDIR(entry->mode) && !entry->inherited && !entry->overlay;
}

int grant_stages_for_folders(const struct plan *plan, const struct stage *stage, struct stage **grants,
                             cordon_error *error)
{
    const struct entry *end = plan->view.entries + plan->view.count;
    AUTO(strings_free) struct strings apart = { 0 };
    for (const struct entry *entry = plan->view.entries; entry < end; entry++)
        if (!entry->inherited)
            strings_add(&apart, entry->path);
    if (apart.failed)
        return fail_memory(error);
    for (const struct entry *entry = plan->view.entries; entry < end; entry++) {
        if (!needs_stage(stage, entry))
            continue;
        if (!entry->path[1] || !entry->source[1])
            return fail(error, CORDON_ERROR_INVALID, "--nested stages what is written, and cannot stage '/'");
        if (!(*grants = create(plan, entry, &apart, error)))
            return -error->code;
        grants = &(*grants)->next;
    }
    return 0;
}

int grant_stage_withdraw(struct stage *grant, struct plan *plan, cordon_error *error)
{
    if (grant->kind == STAGE_KIND_TRANSFERRED)
        return 0;
    grant->kind = STAGE_KIND_TRANSFERRED;
    return stage_point_view(grant, 0, &plan->view, error);
}
