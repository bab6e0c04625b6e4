#include "fleet/serve/worker_snapshots.h"

#include "base/path.h"
#include "base/scope.h"
#include "base/text.h"
#include "store/snapshot/catalogue.h"
#include "store/snapshot/description.h"
#include "workspace/snapshot/layer_copy.h"
#include "workspace/snapshot/other_owners.h"
#include "workspace/snapshot/verification.h"

/* The snapshot's sandbox saw it at the caller's path, or else in a work folder of its own. */
static const struct snapshot_part *find_part(const struct snapshot *snapshot, const char *label, const char *path)
{
    const struct snapshot_part *part = snapshot_find_part(snapshot, path, PART_HOST_FOLDER);
    AUTO_FREE char *ending = text_format("/%s/%s/%s", snapshot->sandbox, label, path_name(path));
    for (size_t i = 0; !part && ending && i < snapshot->part_count; i++)
        if (snapshot->parts[i].kind == PART_HOST_FOLDER && text_ends_with(snapshot->parts[i].path, ending))
            part = &snapshot->parts[i];
    return part;
}

int worker_snapshots_copy_tree(struct worker *worker, struct cursor *body, cordon_error *error)
{
    const char *label = cursor_string(body);
    const char *path = cursor_string(body);
    AUTO_CLOSE int dir = work_folder_add_tree(&worker->work, label, path, cursor_u8(body), error);
    AUTO_SNAPSHOT *snapshot = dir < 0 ? NULL : catalogue_open(cursor_string(body), error);
    if (!snapshot)
        return -error->code;
    const struct snapshot_part *part = find_part(snapshot, label, path);
    return part ? layer_copy(snapshot, part, dir, path_name(path), error)
                : description_fail_damaged(snapshot, "it has no files for the workspace", error);
}

int worker_snapshots_remove(struct worker *worker, struct cursor *body, cordon_error *error)
{
    int status = catalogue_remove(cursor_string(body), error);
    other_owners_sweep();
    return status < 0 && status != -CORDON_ERROR_NOT_FOUND ? status : worker_reply(worker, NULL, error);
}

int worker_snapshots_verify(struct worker *worker, struct cursor *body, cordon_error *error)
{
    AUTO_SNAPSHOT *snapshot = catalogue_open(cursor_string(body), error);
    int status = snapshot ? verification_read_all(snapshot, error) : -error->code;
    return status < 0 ? status : worker_reply(worker, NULL, error);
}
