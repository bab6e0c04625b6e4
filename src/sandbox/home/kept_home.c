#include "sandbox/home/kept_home.h"

#include "base/path.h"
#include "base/scope.h"
#include "base/text.h"
#include "os/descriptors.h"
#include "os/file.h"
#include "os/locate.h"
#include "os/overlay.h"
#include "sandbox/home/placement.h"
#include "store/homes.h"
#include "store/state_folder.h"

#include <fcntl.h>

enum { EARLIER_GUEST_TIMEOUT_MS = 10 * 1000 };

struct kept_home {
    struct home home;
    struct placement placement;
    char cache_layers[PATH_MAX];
    bool is_ours; /* no process of an earlier sandbox is left in it */
};

static int fail_in_use(const char *name, cordon_error *error)
{
    return fail(error, CORDON_ERROR_CONFLICT,
                "the home '%s' of this workspace is in use by another sandbox: end that one, or give this one a home "
                "of its own, as with --keep-home %.60s-2",
                name, name);
}

/* A command can change the mode of the home itself. */
static int open_files(int folder)
{
    if (fchmodat(folder, HOME_FILES, 0700, 0) < 0 && (errno != ENOENT || mkdirat(folder, HOME_FILES, 0700) < 0))
        return -1;
    return open_path_only(folder, HOME_FILES, O_DIRECTORY | O_NOFOLLOW);
}

/* The lock of a keeper that was killed goes a moment before its sandbox does, whose commands could meanwhile swap what
 * has been checked. */
static int finish_earlier_run(struct kept_home *kept, const char *name, cordon_error *error)
{
    AUTO(run_log_free) struct run_log log = { 0 };
    struct placement *placement = &kept->placement;
    if ((placement->log = run_log_open(kept->home.folder)) < 0 || run_log_read(placement->log, &log) < 0)
        return state_folder_fail(error, "read the log of a kept home");
    if (log.guest[0] && !process_identity_await_end(log.guest, EARLIER_GUEST_TIMEOUT_MS))
        return fail_in_use(name, error);
    /* Writes to caches are never flushed, so those that a crash of the machine has cut short cannot be told. */
    if (log.guest[0] && process_identity_predates_restart(log.guest) &&
        remove_tree(kept->home.contents, HOME_CACHES) < 0)
        return state_folder_fail(error, "clear the caches of a kept home");
    if ((placement->files = open_files(kept->home.contents)) < 0 || placement_undo(placement, &log) < 0)
        return state_folder_fail(error, "open a kept home");
    kept->is_ours = true;
    return 0;
}

/* The entry's path from the home, if it needs a place there; or NULL. */
static const char *path_in_home(const struct keeper *keeper, const struct entry *home, const struct entry *entry)
{
    const char *path = path_relative(entry->path, home->path);
    bool is_the_images = (keeper->instance.offer.capabilities & CAN(IMAGE_ROOT)) && entry_comes_with_image(entry);
    return path && !entry->idle && !is_the_images && view_mounted_parent(&keeper->plan->view, entry) == home ? path
                                                                                                             : NULL;
}

static void note_entries(const struct keeper *keeper, const struct entry *home)
{
    const struct view *view = &keeper->plan->view;
    for (const struct entry *entry = home + 1; entry < view->entries + view->count; entry++) {
        const char *path = path_in_home(keeper, home, entry);
        if (path)
            placement_note(&keeper->home->placement, path, entry);
    }
}

static int place_entries(const struct keeper *keeper, const struct entry *home, cordon_error *error)
{
    const struct view *view = &keeper->plan->view;
    for (const struct entry *entry = home + 1; entry < view->entries + view->count; entry++) {
        const char *path = path_in_home(keeper, home, entry);
        if (path && placement_add(&keeper->home->placement, path, entry) < 0)
            return fail_errno(error, "make '%s' in the kept home, which `cordon homes remove %s` removes", entry->path,
                              keeper->home->home.id);
    }
    return 0;
}

static int set_source(const struct kept_home *kept, struct entry *entry, cordon_error *error)
{
    struct stat status;
    if (fstat(kept->placement.files, &status) < 0)
        return fail_errno(error, "look at the kept home");
    if (!(entry->source = text_format("%s/" HOME_FILES, kept->home.path)))
        return fail_memory(error);
    entry->as_caller = true;
    entry->uid = status.st_uid;
    entry->gid = status.st_gid;
    entry->device = status.st_dev;
    entry->inode = status.st_ino;
    return 0;
}

static int open_cache_layers(struct keeper *keeper, cordon_error *error)
{
    struct kept_home *kept = keeper->home;
    if (!view_has_caches(&keeper->plan->view))
        return 0;
    AUTO_CLOSE int layers = mkdirat(kept->home.contents, HOME_CACHES, 0700) < 0 && errno != EEXIST
                                ? -1
                                : open_folder(kept->home.contents, HOME_CACHES);
    if (layers < 0 || !path_join(kept->cache_layers, kept->home.path, HOME_CACHES))
        return state_folder_fail(error, "open the caches of a kept home");
    if (overlay_can_store_in(layers))
        keeper->instance.local.cache_layers = kept->cache_layers;
    else
        strings_add(&keeper->plan->notices, "what is added to the caches is not kept: the state folder's file system "
                                            "cannot hold an overlay (CORDON_STATE_DIR can name another)");
    return 0;
}

int kept_home_open(struct keeper *keeper, cordon_error *error)
{
    struct plan *plan = keeper->plan;
    const char *name = plan->policy->keep_home;
    capability_set offered = keeper->instance.offer.capabilities;
    struct entry *entry = name && (offered & CAN(KEPT_HOME)) ? view_home_to_keep(&plan->view) : NULL;
    if (!entry)
        return 0;
    struct kept_home *kept = keeper->home = malloc(sizeof(*kept));
    if (!kept)
        return fail_memory(error);
    *kept = (struct kept_home){ NO_HOME,
                                .placement = { -1, -1, !(offered & CAN(PRIVATE_MOUNTS)), .notices = &plan->notices } };
    note_entries(keeper, entry);
    int status = home_open(&kept->home, name, plan->workspace_is_empty ? NULL : plan->workspace, error);
    if (status == -CORDON_ERROR_CONFLICT)
        return fail_in_use(name, error);
    if (status < 0 || (status = finish_earlier_run(kept, name, error)) < 0 ||
        (status = place_entries(keeper, entry, error)) < 0 || (status = open_cache_layers(keeper, error)) < 0)
        return status;
    return set_source(kept, entry, error);
}

int kept_home_establish(struct keeper *keeper, cordon_error *error)
{
    struct kept_home *kept = keeper->home;
    if (!kept)
        return 0;
    if (run_log_set_guest(kept->placement.log, keeper->instance.local.guest_pid) < 0)
        return state_folder_fail(error, "write the log of a kept home");
    if (!kept->placement.by_links && home_close_path(&kept->home) < 0)
        return fail_errno(error, "close the path to a kept home");
    kept->home.is_new = false;
    return 0;
}

int kept_home_open_files(const struct keeper *keeper)
{
    return fcntl(keeper->home->placement.files, F_DUPFD_CLOEXEC, 0);
}

void kept_home_close(struct keeper *keeper)
{
    AUTO_FREE struct kept_home *kept = take_pointer(&keeper->home);
    if (!kept)
        return;
    AUTO(run_log_free) struct run_log log = { 0 };
    free(take_pointer(&view_home_to_keep(&keeper->plan->view)->source));
    /* Whatever fails here is tried again at the next launch. */
    if (kept->is_ours && run_log_read(kept->placement.log, &log) == 0)
        placement_undo(&kept->placement, &log);
    if (kept->is_ours || kept->home.is_new)
        home_put_away(&kept->home);
    strings_free(&kept->placement.folders);
    close_fd(&kept->placement.files);
    close_fd(&kept->placement.log);
    home_close(&kept->home);
}
