#include "workspace/transfer.h"

#include "base/path.h"
#include "base/scope.h"
#include "base/text.h"
#include "os/locate.h"
#include "protocol/tree.h"
#include "workspace/stage/grant.h"

#include <fcntl.h>

enum { MAX_GRANTS = 32 };

struct sending {
    const struct plan *plan;
    const struct stage *stage;
    const struct entry *entry;
    int root;
};

static bool is_bind(const struct entry *entry)
{
    return entry && entry->kind == ENTRY_BIND && !entry_comes_with_image(entry);
}

static bool is_file_or_folder(const struct entry *entry)
{
    return is_bind(entry) && (S_ISDIR(entry->mode) || S_ISREG(entry->mode));
}

static bool comes_back(const struct plan *plan, const struct entry *entry)
{
    return text_equal(entry->path, entry->source) && (path_within(entry->path, plan->workspace) ||
                                                      (plan->repository && path_within(entry->path, plan->repository)));
}

int transfer_check_copies(const struct plan *plan, const char *place, cordon_error *error)
{
    for (const struct entry *entry = plan->view.entries; entry < plan->view.entries + plan->view.count; entry++) {
        if (!is_bind(entry) || entry->origin == ORIGIN_DEVICE)
            continue;
        if (text_equal(entry->path, "/"))
            return fail(error, CORDON_ERROR_UNAVAILABLE, "%s's root is its image, so '/' cannot be granted", place);
        if (entry->origin == ORIGIN_SOCKET)
            return fail(error, CORDON_ERROR_UNAVAILABLE,
                        "this host's sockets cannot be reached from %s: leave out --socket and --ssh-agent, or use "
                        "--tier process or a container here",
                        place);
        if (!is_file_or_folder(entry) && !S_ISLNK(entry->mode))
            return fail(error, CORDON_ERROR_UNAVAILABLE,
                        "'%s' is a socket, FIFO or device, which cannot be copied into %s", entry->source, place);
    }
    return 0;
}

int transfer_check(const struct plan *plan, const char *place, cordon_error *error)
{
    int status = transfer_check_copies(plan, place, error);
    for (const struct entry *entry = plan->view.entries; entry < plan->view.entries + plan->view.count; entry++)
        if (status == 0 && is_bind(entry) && entry->origin != ORIGIN_DEVICE && entry->writable &&
            !comes_back(plan, entry))
            status = fail(error, CORDON_ERROR_UNAVAILABLE,
                          "only the workspace comes back from %s, so '%s' cannot be granted for writing", place,
                          entry->source);
    return status;
}

int transfer_root_number(const struct stage *stage, const struct entry *entry)
{
    for (size_t i = 0; stage && i < stage->root_count; i++)
        if (text_equal(stage->shown_at ? stage->shown_at : stage->roots[i].path, entry->path))
            return (int)i;
    return -1;
}

bool transfer_has_tree(const struct plan *plan, const struct stage *stage, const struct entry *entry)
{
    const struct entry *holder = view_parent(&plan->view, entry);
    char behind[PATH_MAX];
    if (!is_file_or_folder(entry))
        return false;
    return !is_bind(holder) || transfer_root_number(stage, entry) >= 0 || !(entry->inherited || holder->writable) ||
           !entry_source_of(holder, entry->path, behind) || !text_equal(behind, entry->source);
}

int transfer_stage_grants(const struct plan *plan, const struct stage *stage, struct stage **grants,
                          cordon_error *error)
{
    const struct entry *end = plan->view.entries + plan->view.count;
    AUTO(strings_free) struct strings apart = { 0 };
    size_t count = 0;
    for (const struct entry *entry = plan->view.entries; entry < end; entry++)
        if (transfer_has_tree(plan, stage, entry))
            strings_add(&apart, entry->path);
    if (apart.failed)
        return fail_memory(error);
    for (const struct entry *entry = plan->view.entries; entry < end; entry++) {
        if (!entry->writable || transfer_root_number(stage, entry) >= 0 || !strings_contain(&apart, entry->path))
            continue;
        if (++count > MAX_GRANTS)
            return fail(error, CORDON_ERROR_UNAVAILABLE,
                        "at most %d grants to write can come back from this sandbox: grant a folder that holds several",
                        MAX_GRANTS);
        if (!(*grants = grant_stage_create(plan, entry, &apart, error)))
            return -error->code;
        grants = &(*grants)->next;
    }
    return 0;
}

const struct stage *transfer_stage_of(const struct stage *stage, const struct stage *grants, const struct entry *entry)
{
    while (grants && !text_equal(grants->shown_at, entry->path))
        grants = grants->next;
    return grants ? grants : stage;
}

/* What is hidden never leaves the host. A stage would take anything else that was left out for deleted. */
static bool is_wanted(void *owner, const char *relative)
{
    const struct sending *sending = owner;
    char path[PATH_MAX];
    if (sending->root >= 0)
        return stage_includes(sending->stage, (size_t)sending->root, relative);
    const struct entry *shown =
        path_join(path, sending->entry->path, relative) ? view_find(&sending->plan->view, path) : NULL;
    if (!shown || (shown != sending->entry && (shown->kind != ENTRY_BIND || !shown->inherited)))
        return false;
    return path_join(path, sending->entry->source, relative) &&
           (faccessat(AT_FDCWD, path, R_OK, AT_EACCESS | AT_SYMLINK_NOFOLLOW) == 0 || errno != EACCES);
}

int transfer_send_tree(struct files_link *link, const struct plan *plan, const struct stage *stage,
                       const struct entry *entry, cordon_error *error)
{
    AUTO_LOCATION at = NO_LOCATION;
    struct stat found;
    if (locate(AT_FDCWD, entry->source, 0, &at) < 0 || fstatat(at.dir, at.name, &found, AT_SYMLINK_NOFOLLOW) < 0)
        return fail_errno(error, "read '%s'", entry->source);
    if (found.st_dev != entry->device || found.st_ino != entry->inode)
        return fail(error, CORDON_ERROR_INVALID, "'%s' was replaced while the sandbox started", entry->source);
    struct sending sending = { plan, stage, entry, transfer_root_number(stage, entry) };
    const struct tree_options options = { .wanted = is_wanted, .owner = &sending };
    return tree_send(link, at.dir, at.name, entry->source, &options, error);
}

static bool holds_any(const char *folder, const struct strings *paths)
{
    for (size_t i = 0; i < paths->count; i++)
        if (path_within(paths->items[i], folder))
            return true;
    return false;
}

void transfer_read_only(const struct plan *plan, const struct stage *stage, struct strings *paths)
{
    for (const struct entry *entry = plan->view.entries; entry < plan->view.entries + plan->view.count; entry++)
        if (is_file_or_folder(entry) && !entry->writable)
            strings_add(paths, entry->path);
    for (size_t i = 0; stage && !plan->policy->stage && i < stage->protected.count; i++) {
        const char *path = stage->protected.items[i];
        const struct entry *shown = view_find(&plan->view, path);
        struct stat found;
        if (is_bind(shown) && shown->writable && lstat(path, &found) == 0 && !S_ISLNK(found.st_mode) &&
            !holds_any(path, &stage->unprotected))
            strings_add(paths, path);
    }
}
