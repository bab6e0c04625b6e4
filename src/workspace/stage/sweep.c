#include "workspace/stage/sweep.h"

#include "base/path.h"
#include "base/scope.h"
#include "base/text.h"
#include "os/file.h"
#include "os/places.h"
#include "workspace/stage/apply.h"
#include "workspace/stage/folder.h"

#include <fcntl.h>
#include <string.h>

static void sweep_entry(int stages, const char *name)
{
    char id[SANDBOX_ID_SIZE];
    cordon_error error;
    text_print(id, sizeof(id), "%s", name);
    if (!sandbox_id_valid(id) || name[SANDBOX_ID_SIZE - 1] != '.')
        return;
    if (strcmp(name + SANDBOX_ID_SIZE, STAGE_UNFINISHED) == 0) {
        stage_reclaim(stages, id);
        return;
    }
    AUTO_STAGE *stage = stage_open(id, OPEN_AT_ONCE, &error);
    if (stage && stage_find_roots(stage, NULL) == 0)
        stage_recover(stage, NULL);
    else if (!stage && error.code == CORDON_ERROR_NOT_FOUND)
        unlinkat(stages, stage_pending_path(id, name + SANDBOX_ID_SIZE).text, 0);
}

void stage_sweep(void)
{
    char state[PATH_MAX];
    char path[PATH_MAX];
    if (place_state(state, NULL) < 0 || !path_join(path, state, STAGES_FOLDER))
        return;
    AUTO_CLOSE int stages = open_folder(AT_FDCWD, path);
    AUTO_CLOSEDIR DIR *pending = stages < 0 ? NULL : listing_open(stages, STAGE_PENDING);
    struct stat status;
    if (!pending || fstat(stages, &status) < 0 || status.st_uid != geteuid())
        return;
    for (struct dirent *entry; (entry = listing_next(pending));)
        sweep_entry(stages, entry->d_name);
}
