#include "workspace/audit/planted_files.h"

#include "base/path.h"
#include "base/scope.h"
#include "base/text.h"
#include "os/file.h"
#include "os/locate.h"
#include "workspace/audit/set_aside.h"
#include "workspace/guard/git_state.h"

#include <string.h>

enum { MAX_COPIES = 2048, MAX_COPY_BYTES = 1 << 20, MAX_BYTES_OF_COPIES = 16 << 20 };

#define REMEDY "if the change is yours or you trust it, rename it back; --unprotect allows it"

struct found_file {
    struct file_state state;
    struct guard_contents contents; /* with the mode 0 unless they were read whole */
    int fd;                         /* of a regular file; or -1 */
};

static void found_file_free(struct found_file *file)
{
    buffer_free(&file->contents.bytes);
    close_fd(&file->fd);
}

static void read_file(const char *path, size_t max_bytes, struct found_file *file)
{
    AUTO_CLOSE int dir = set_aside_open_folder(path);
    const char *name = path_name(path);
    char text[PATH_MAX];
    bool is_read = false;
    if (dir < 0 || file_state_at(dir, name, &file->state) < 0)
        return;
    if (S_ISLNK(file->state.mode) && (is_read = read_link(dir, name, text) >= 0))
        buffer_add_text(&file->contents.bytes, text);
    else if (S_ISREG(file->state.mode) && (file->fd = open_regular(dir, name)) >= 0)
        is_read = read_all(file->fd, max_bytes, &file->contents.bytes) == 0;
    if (is_read && !file->contents.bytes.failed)
        file->contents.mode = file->state.mode;
    else
        buffer_free(&file->contents.bytes);
}

bool planted_files_keep_copy(struct audit *audit, const char *path)
{
    AUTO(found_file_free) struct found_file file = { .fd = -1 };
    size_t kept_bytes = 0;
    if (audit_state_find_copy(audit, path))
        return true;
    for (size_t i = 0; i < audit->copy_count; i++)
        kept_bytes += audit->copies[i].contents.bytes.size;
    AUTO_FREE char *own_path = audit->copy_count < MAX_COPIES ? strdup(path) : NULL;
    struct audit_copy *copy = own_path ? array_append(&audit->copies, &audit->copy_count, sizeof(*copy)) : NULL;
    if (!copy)
        return false;
    read_file(path, kept_bytes < MAX_BYTES_OF_COPIES ? MAX_COPY_BYTES : 0, &file);
    *copy = (struct audit_copy){ take_pointer(&own_path), file.state, file.contents };
    file.contents = (struct guard_contents){ 0 };
    return true;
}

static bool are_equal(const struct guard_contents *a, const struct guard_contents *b)
{
    return (a->mode & (S_IFMT | S_IXUSR)) == (b->mode & (S_IFMT | S_IXUSR)) && a->bytes.size == b->bytes.size &&
           (!a->bytes.size || memcmp(a->bytes.data, b->bytes.data, a->bytes.size) == 0);
}

static bool is_in_history(const char *path, const struct found_file *file, const struct audit_listener *listener)
{
    return listener->is_in_history && file->fd >= 0 && lseek(file->fd, 0, SEEK_SET) == 0 &&
           listener->is_in_history(listener->owner, path, file->state.mode, file->fd);
}

/* A config with no copy keeps its harmless settings, so that its repository still works. Returns what to say. */
static const char *put_back(const char *path, enum guard_kind kind, const struct guard_contents *old,
                            const struct found_file *file)
{
    if (old->mode)
        return set_aside_put_back(path, old) ? ", and the old one put back" : ", and the old one could not be put back";
    AUTO(found_file_free) struct found_file harmless = { .contents.mode = file->contents.mode, .fd = -1 };
    if (kind == GUARD_GIT_CONFIG && S_ISREG(file->contents.mode))
        guard_harmless_settings(&file->contents.bytes, &harmless.contents.bytes);
    bool is_kept =
        harmless.contents.bytes.size && !harmless.contents.bytes.failed && set_aside_put_back(path, &harmless.contents);
    return is_kept ? ", and its harmless settings kept" : "";
}

bool planted_files_judge(const struct audit *audit, struct guard *guard, const char *path, struct guard_match match,
                         const struct audit_listener *listener)
{
    static const struct guard_contents nothing;
    const struct audit_copy *copy = audit_state_find_copy(audit, path);
    const struct guard_contents *old = copy ? &copy->contents : &nothing;
    AUTO(found_file_free) struct found_file file = { .fd = -1 };
    char new_name[NAME_MAX + 1];
    read_file(path, git_state_max_bytes(path), &file);
    if (file.contents.mode &&
        (are_equal(old, &file.contents) || guard_accepts(guard, path, match.kind, old, &file.contents) ||
         is_in_history(path, &file, listener)))
        return false;
    bool is_set_aside = set_aside(path, new_name);
    AUTO_FREE char *what = is_set_aside
                               ? text_format("%s, and it was written during the run; set aside as '%s'%s", match.reason,
                                             new_name, put_back(path, match.kind, old, &file))
                               : text_format("%s, and it was written during the run; it cannot be set aside (%s)",
                                             match.reason, strerror(errno));
    listener->found(listener->owner, path, what ? what : "written during the run",
                    is_set_aside ? REMEDY : "look at it before anything on the host uses it");
    return true;
}
