/* A stage's life beside its sandbox. Nothing here walks the workspace or waits for the disk, unless it is copied. */
#include "workspace/stage/stage.h"

#include "base/path.h"
#include "base/scope.h"
#include "base/text.h"
#include "os/file.h"
#include "os/places.h"
#include "plan/resolve.h"
#include "store/store.h"
#include "workspace/stage/journal.h"
#include "workspace/stage/layers.h"
#include "workspace/stage/origins.h"
#include "workspace/stage/review.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <mntent.h>
#include <string.h>
#include <sys/vfs.h>
#include <sys/xattr.h>
#include <time.h>

static const struct stage_root *root_holding(const struct stage *stage, const char *path)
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
static int judge_entry(struct stage *stage, const struct view *kept, struct entry *entry, cordon_error *error)
{
    const struct stage_root *root = root_holding(stage, entry->path);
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
        if (status >= 0 && (status = judge_entry(stage, view, &entry, error)) == 0) {
            free(entry.path);
            free(entry.source);
        } else {
            view->entries[view->count++] = entry;
        }
    }
    return status < 0 ? status : 0;
}

/* The keeper's watch over guarded paths would only see what the host does to them. */
static int take_over_guards(struct stage *stage, struct plan *plan, cordon_error *error)
{
    size_t total = plan->guarded_count;
    plan->guarded_count = 0;
    for (size_t i = 0; i < total; i++) {
        if (root_holding(stage, plan->guarded[i].path))
            strings_adopt(&stage->protected, plan->guarded[i].path);
        else
            plan->guarded[plan->guarded_count++] = plan->guarded[i];
    }
    strings_add_all(&stage->unprotected, &plan->unprotected);
    return stage->protected.failed || stage->unprotected.failed || stage->hidden.failed ? fail_memory(error) : 0;
}

static void keep_first_index(struct stage *stage)
{
    char pointer[PATH_MAX] = "";
    stage->first_index_root = (uint8_t)(stage->root_count - 1);
    if (stage->root_count > 1)
        file_read_line(stage->roots[0].host, ".git", pointer, sizeof(pointer));
    const char *worktree = strstr(pointer, "/worktrees/") ? path_name(pointer) : NULL;
    stage->first_index_path =
        worktree ? text_format("worktrees/%s/index", worktree) : strdup(stage->root_count > 1 ? "index" : ".git/index");
    if (stage->first_index_path)
        stage->first_index =
            change_open_host(stage, &(struct change){ stage->first_index_path, .root = stage->first_index_root });
}

/* File times come from a clock that lags by up to a tick. From Linux 6.13, changing a file whose time was just read
 * stamps it exactly and keeps every later stamp from being older, so that no later change seems to precede the stage.
 */
static void note_creation(struct stage *stage)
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
    if (status < 0 || (status = choose_roots(stage, plan, error)) < 0 ||
        (status = take_over_view(stage, &plan->view, error)) < 0 || (status = take_over_guards(stage, plan, error)) < 0)
        return status;
    stage_sweep(); /* a commit that was cut short must not become the base of this stage */
    if ((status = stage_make_folder(stage, error)) < 0)
        return status;
    note_creation(stage);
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

static bool has_mount_beneath(const struct stage *stage)
{
    char line[2 * PATH_MAX];
    struct mntent mounted;
    bool found = false;
    FILE *mounts = setmntent("/proc/self/mounts", "re");
    while (mounts && !found && getmntent_r(mounts, &mounted, line, sizeof(line))) {
        const struct stage_root *root = root_holding(stage, mounted.mnt_dir);
        found = root && strcmp(root->path, mounted.mnt_dir) != 0;
    }
    if (mounts)
        endmntent(mounts);
    return found;
}

const char *stage_overlay_obstacle(const struct stage *stage)
{
    struct statfs system;
    struct stat top;
    /* The kernel would mount it all the same, and then fail to remove folders. */
    if ((fstatfs(stage->dir, &system) == 0 && system.f_type == OVERLAYFS_SUPER_MAGIC) ||
        fsetxattr(stage->dir, "user.cordon", "", 0, 0) < 0)
        return "the state folder's file system cannot hold an overlay (CORDON_STATE_DIR can name another)";
    for (size_t i = 0; geteuid() != 0 && i < stage->root_count; i++)
        if (fstat(stage->roots[i].host, &top) == 0 && (top.st_uid != geteuid() || top.st_gid != getegid()))
            return "the workspace belongs to another user or group, whose files an overlay cannot write";
    for (size_t i = 0; i < stage->root_count; i++)
        if (fgetxattr(stage->roots[i].host, "system.posix_acl_access", NULL, 0) > 0)
            return "the workspace has an ACL, and an overlay cannot write a file whose ACL names another user or group";
    return has_mount_beneath(stage) ? "another file system is mounted inside the workspace" : NULL;
}

static int point_view(struct stage *stage, size_t index, struct view *view, cordon_error *error)
{
    struct stage_root *root = &stage->roots[index];
    struct entry *entry = view->entries + (view_find(view, root->path) - view->entries);
    bool copied = stage->kind == KIND_COPY;
    struct stat status;
    if (!root->layer)
        root->layer = text_format("%s/%zu", stage->folder, index);
    AUTO_FREE char *source = copied ? text_format("%s/" STAGE_TREE, root->layer) : strdup(root->path);
    if (!root->layer || !source || stat(source, &status) < 0)
        return fail_errno(error, "stage '%s'", root->path);
    free(entry->source);
    entry->source = take_pointer(&source);
    entry->overlay = stage->kind == KIND_OVERLAY ? root->layer : NULL;
    entry->uid = status.st_uid;
    entry->gid = status.st_gid;
    entry->device = status.st_dev;
    entry->inode = status.st_ino;
    return 0;
}

int stage_lay(struct stage *stage, struct plan *plan, enum stage_kind kind, cordon_error *error)
{
    if (stage->laid && stage->kind == kind)
        return 0;
    int status = 0;
    for (size_t i = 0; status == 0 && i < stage->root_count; i++) {
        struct stage_path path = layer_path(i, "");
        if (remove_tree(stage->dir, path.text) < 0 || mkdirat(stage->dir, path.text, 0700) < 0)
            status = state_fail(error, "make the stage");
        else if (kind == KIND_OVERLAY)
            status = overlay_lay(stage, i, error);
    }
    stage->kind = kind;
    if (status == 0 && kind != KIND_OVERLAY)
        status = copy_lay(stage, error);
    for (size_t i = 0; status == 0 && i < stage->root_count; i++)
        status = point_view(stage, i, &plan->view, error);
    stage->laid = status == 0;
    return status;
}

static int add_record(const struct stage *stage, const struct plan *plan, const char *tier, const char *provider,
                      cordon_error *error)
{
    struct record record = {
        .state = STATE_DESTROYED,
        .name = stage->shown_at || !plan->policy->stage ? NULL : plan->policy->name,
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
    int status = plan->one_shot || stage->shown_at ? add_record(stage, plan, tier, provider, error) : 0;
    if (status == 0 && (status = stage_describe(stage, error)) < 0)
        stage_note(stage->id, false, NULL);
    return status;
}

void stage_close(struct stage *stage)
{
    if (!stage)
        return;
    AUTO_CHANGES changes = { 0 };
    /* Where the changes cannot be noted now, the first diff or commit does it, and finds the stage unsealed. */
    if (!stage->established)
        stage_remove(stage, NULL, NULL);
    else if (stage_lock(stage, STAGE_PATIENCE_MS, NULL) == 0)
        stage_changes(stage, true, &changes, NULL);
    origins_stop(stage);
    stage_free(stage);
}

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
        journal_recover(stage, NULL);
    else if (!stage && error.code == CORDON_ERROR_NOT_FOUND)
        unlinkat(stages, pending_path(id, name + SANDBOX_ID_SIZE).text, 0);
}

void stage_sweep(void)
{
    char state[PATH_MAX];
    char path[PATH_MAX];
    if (place_state(state, NULL) < 0 || !path_join(path, state, STAGES))
        return;
    AUTO_CLOSE int stages = open_folder(AT_FDCWD, path);
    AUTO_CLOSEDIR DIR *pending = stages < 0 ? NULL : listing_open(stages, STAGE_PENDING);
    struct stat status;
    if (!pending || fstat(stages, &status) < 0 || status.st_uid != geteuid())
        return;
    for (struct dirent *entry; (entry = listing_next(pending));)
        sweep_entry(stages, entry->d_name);
}
