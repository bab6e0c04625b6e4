#include "workspace/undo/old_version.h"

#include "base/scope.h"
#include "base/text.h"
#include "os/descriptors.h"
#include "os/filesystem.h"
#include "os/xattr.h"
#include "workspace/stage/contents.h"
#include "workspace/step/saved.h"

#include <fcntl.h>
#include <string.h>

static bool has_contents(const struct model_file *file)
{
    return S_ISREG(file->first.mode) || S_ISLNK(file->first.mode);
}

/* Its mode is in the log, so the one that it has here need only let it be read. */
static int find(const struct model *model, const struct model_file *file, struct saved_name *name)
{
    int dir = model->step->dir;
    struct file_state state = { 0 };
    *name = saved_name(file->saved);
    if (file->saved && file_state_at(dir, name->text, &state) < 0)
        return -1;
    errno = state.mode ? ESTALE : ENOENT;
    if ((state.mode & S_IFMT) != (file->first.mode & S_IFMT) ||
        (has_contents(file) &&
         (state.size_bytes != file->saved_size_bytes || file_time_compare(state.modified, file->saved_modified) != 0)))
        return -1;
    if (!(state.mode & S_IRUSR) && (state.link_count == 1 || S_ISDIR(state.mode)))
        return fchmodat(dir, name->text, (state.mode & ACCESSPERMS) | S_IRUSR, 0);
    return 0;
}

int old_version_locate(const struct model *model, const struct model_file *file, struct location *at)
{
    struct saved_name name;
    return find(model, file, &name) < 0 ? -1 : locate(model->step->dir, name.text, LOCATE_BENEATH, at);
}

bool old_version_is_enough(const struct model *model, const struct model_file *file)
{
    struct saved_name name;
    if (!has_contents(file))
        return !S_ISCHR(file->first.mode) && !S_ISBLK(file->first.mode);
    return find(model, file, &name) == 0 &&
           (S_ISLNK(file->first.mode) || faccessat(model->step->dir, name.text, R_OK, AT_EACCESS) == 0);
}

int old_version_open_attributes(const struct model *model, const struct model_file *file)
{
    struct saved_name name;
    if (find(model, file, &name) == 0)
        return open_path_only(model->step->dir, name.text, O_NOFOLLOW);
    /* A folder is not kept if it has no attributes and is the user's own, as this file is. */
    return has_contents(file) ? -1 : filesystem_open_memory("no attributes", NULL, 0);
}

int old_version_open_contents(const struct model *model, const struct model_file *file)
{
    struct saved_name name;
    return find(model, file, &name) < 0 ? -1 : open_regular(model->step->dir, name.text);
}

static enum likeness compare_links(const struct model *model, const struct model_file *file, const struct location *at)
{
    char texts[2][PATH_MAX];
    if (read_link(model->step->dir, saved_name(file->saved).text, texts[0]) < 0 ||
        read_link(at->dir, at->name, texts[1]) < 0)
        return LIKENESS_UNKNOWN;
    return text_equal(texts[0], texts[1]) ? LIKENESS_SAME : LIKENESS_DIFFERENT;
}

static enum likeness compare_contents(const struct model *model, const struct model_file *file,
                                      const struct location *at)
{
    AUTO_CLOSE int old = old_version_open_contents(model, file);
    AUTO_CLOSE int present = open_regular(at->dir, at->name);
    if (old < 0 || present < 0)
        return LIKENESS_UNKNOWN;
    return contents_are_equal(old, present) ? LIKENESS_SAME : LIKENESS_DIFFERENT;
}

enum likeness old_version_compare(struct model *model, const struct model_file *file, struct model_entry *entry)
{
    AUTO_LOCATION at = NO_LOCATION;
    AUTO_CLOSE int old = old_version_open_attributes(model, file);
    AUTO_CLOSE int present = old < 0 || model_locate(model, (struct model_place){ entry, NAME_OWN }, &at) < 0
                                 ? -1
                                 : open_path_only(at.dir, at.name, O_NOFOLLOW);
    struct stat status;
    if (present < 0 || fstat(old, &status) < 0)
        return LIKENESS_UNKNOWN;
    enum likeness likeness = LIKENESS_SAME;
    if (has_contents(file))
        likeness = S_ISLNK(file->first.mode) ? compare_links(model, file, &at) : compare_contents(model, file, &at);
    if (likeness != LIKENESS_SAME)
        return likeness;
    /* Only root's copies have another's name on them. */
    bool has_other_owner = status.st_gid != entry->host.gid || (geteuid() == 0 && status.st_uid != entry->host.uid);
    return has_other_owner || xattrs_differ(old, present) ? LIKENESS_DIFFERENT : LIKENESS_SAME;
}
