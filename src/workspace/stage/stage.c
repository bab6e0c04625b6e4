#include "workspace/stage/stage.h"

#include "base/path.h"
#include "base/scope.h"
#include "base/text.h"
#include "os/file.h"
#include "store/store.h"
#include "workspace/stage/restored.h"
#include "workspace/stage/restored_copy.h"
#include "workspace/stage/scan.h"

#include <fcntl.h>
#include <string.h>
#include <time.h>

static void keep_first_index(struct stage *stage)
{
    stage_name_first_index(stage);
    if (stage->first_index_path)
        stage->first_index = change_open_host(
            stage->roots, &(struct change){ stage->first_index_path, .root = stage->first_index_root });
}

/* File times come from a clock that lags by up to a tick. From Linux 6.13, changing a file whose time was just read
 * stamps it exactly and keeps every later stamp from being older, so that no later change seems to precede the stage.
 */
void stage_note_creation(struct stage *stage)
{
    struct stat status;
    clock_gettime(CLOCK_REALTIME, &stage->created);
    if (fstat(stage->dir, &status) == 0)
        futimens(stage->dir, NULL);
}

static int set_up(struct stage *stage, struct plan *plan, const char *id, cordon_error *error)
{
    int status = id[0] ? 0 : sandbox_id_make(stage->id, error);
    if (id[0])
        text_print(stage->id, sizeof(stage->id), "%s", id);
    if (status < 0 || (status = stage_take_over_plan(stage, plan, error)) < 0)
        return status;
    stage_sweep(); /* a commit that was cut short must not become the base of this stage */
    if ((status = stage_make_folder(stage, error)) < 0)
        return status;
    stage_note_creation(stage);
    keep_first_index(stage);
    return 0;
}

struct stage *stage_create(struct plan *plan, const char *id, cordon_error *error)
{
    struct stage *stage = stage_new(error);
    if (!stage || set_up(stage, plan, id, error) == 0)
        return stage;
    stage_close(stage);
    return NULL;
}

int stage_make_layers(struct stage *stage, struct plan *plan, enum stage_kind kind, cordon_error *error)
{
    if (stage->has_layers && stage->kind == kind)
        return 0;
    int status = 0;
    for (size_t i = 0; status == 0 && i < stage->root_count; i++) {
        struct stage_path path = stage_layer_path(i, "");
        if (remove_tree(stage->dir, path.text) < 0 || mkdirat(stage->dir, path.text, 0700) < 0)
            status = state_folder_fail(error, "make the stage");
        else if (kind == STAGE_KIND_OVERLAY)
            status = overlay_layer_make(stage, i, error);
    }
    stage->kind = kind;
    if (status == 0 && kind != STAGE_KIND_OVERLAY)
        status = plan->restored && !stage->shown_at ? restored_copy_make(stage, plan->restored, error)
                                                    : copy_layer_make(stage, error);
    for (size_t i = 0; status == 0 && i < stage->root_count; i++)
        status = stage_point_view(stage, i, &plan->view, error);
    stage->has_layers = status == 0;
    return status;
}

static int add_record(const struct stage *stage, const struct plan *plan, const char *tier, const char *provider,
                      cordon_error *error)
{
    struct record record = {
        .state = STATE_DESTROYED,
        .profile = plan->policy->profile_name,
        .actor = actor_name(plan->policy->actor),
        .tier = tier,
        .provider = provider,
        .workspace = stage->roots[0].path,
        .staged = true,
    };
    memcpy(record.id, stage->id, sizeof(record.id));
    AUTO_STORE struct store *store = store_open(error);
    return store ? store_add(store, &record, error) : -CORDON_ERROR_SYSTEM;
}

int stage_establish(struct stage *stage, const struct plan *plan, const char *tier, const char *provider,
                    cordon_error *error)
{
    int status = stage->shown_at ? add_record(stage, plan, tier, provider, error) : 0;
    if (status == 0 && (status = stage_write_description(stage, error)) < 0)
        stage_update_record(stage->id, false, NULL);
    return status;
}

void stage_close(struct stage *stage)
{
    if (!stage)
        return;
    AUTO_CHANGES changes = { 0 };
    /* Where the changes cannot be listed now, the first diff or commit does it, and finds the stage unsealed. */
    if (!stage->established)
        stage_remove(stage, NULL, NULL);
    else if (stage_lock(stage, STAGE_LOCK_TIMEOUT_MS, NULL) == 0 && !stage_put_off_merge(stage))
        stage_changes(stage, true, &changes, NULL);
    origins_stop(stage);
    stage_free(stage);
}
