#include "guest/linux/broker/guarded_files.h"

#include "base/path.h"
#include "base/scope.h"
#include "base/text.h"
#include "guest/linux/broker/keeper_link.h"
#include "guest/linux/broker/open_files.h"
#include "guest/linux/broker/ownership.h"
#include "guest/linux/broker/record.h"
#include "os/descriptors.h"
#include "os/file.h"
#include "os/filesystem.h"
#include "os/locate.h"
#include "os/xattr.h"
#include "workspace/guard/git_state.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>

static int open_for_reading(struct target *target)
{
    return target_file(target) < 0 ? -1 : descriptor_reopen(target->file, O_RDONLY | O_NONBLOCK);
}

int guarded_files_read(struct target *target, struct guard_contents *contents)
{
    return guarded_files_read_as(target, target->path, contents);
}

int guarded_files_read_as(struct target *target, const char *path, struct guard_contents *contents)
{
    size_t max_bytes = git_state_max_bytes(path);
    char text[PATH_MAX];
    contents->mode = target->state.mode;
    if (S_ISLNK(contents->mode)) {
        if (read_link(target->dir, target->name, text) < 0)
            return errno;
        buffer_add_text(&contents->bytes, text);
        return contents->bytes.failed ? ENOMEM : 0;
    }
    if (!S_ISREG(contents->mode))
        return contents->mode ? EPERM : 0;
    AUTO_CLOSE int fd = open_for_reading(target);
    return fd < 0 || read_all(fd, max_bytes, &contents->bytes) < 0 ? errno : 0;
}

bool guarded_files_is_private(struct target *target)
{
    if (target->state.link_count != 1 || !S_ISREG(target->state.mode))
        return target->state.link_count == 1;
    AUTO_CLOSE int fd = open_for_reading(target);
    return fd >= 0 && !open_files_has_writer(fd);
}

static int ask_with_contents(uint32_t slot, enum guard_message_type type, const struct buffer *body,
                             const struct guard_contents *contents)
{
    AUTO_CLOSE int fd = filesystem_open_memory("cordon-contents", contents->bytes.data, contents->bytes.size);
    return fd < 0 ? errno : keeper_link_ask(slot, type, body, fd, NULL);
}

static enum version_kind earlier_kind(const struct guard_match *match)
{
    return match->is_indirect ? VERSION_EARLIER_INDIRECT : VERSION_EARLIER;
}

void guarded_files_remember(uint32_t slot, struct target *target)
{
    AUTO_CONTENTS contents = { 0 };
    bool is_index = git_state_max_bytes(target->path) > GUARD_MAX_FILE_BYTES; /* which passes by its contents alone */
    const struct step *step = target->state.mode && !is_index ? steps_need(slot) : NULL;
    if (!step || guarded_files_read(target, &contents))
        return;
    const struct guard_match match = context_classify(target->path, contents.mode & S_IFMT);
    versions_add(earlier_kind(&match), step->serial, target->path, &contents);
    /* What git's own files mean depends on others, which may have changed by a later run. */
    if (match.kind != GUARD_FILE || match.is_indirect)
        return;
    AUTO(buffer_free) struct buffer body = { 0 };
    context_put_file(&body, target->path);
    buffer_put_u32(&body, contents.mode);
    ask_with_contents(slot, GUARD_NOTE_VERSION, &body, &contents);
}

bool guarded_files_accepts(uint32_t slot, const char *path, const struct guard_match *match,
                           const struct guard_contents *old, const struct guard_contents *contents)
{
    if (versions_covers(old, contents) || guard_accepts(broker.guard, path, match->kind, old, contents) ||
        versions_has(earlier_kind(match), path, contents))
        return true;
    AUTO(buffer_free) struct buffer body = { 0 };
    context_put_file(&body, path);
    buffer_put_u32(&body, contents->mode);
    return ask_with_contents(slot, GUARD_FIND_IN_HISTORY, &body, contents) == 0;
}

static int write_new_file(const struct target *fresh, struct target *old, const struct guard_contents *contents,
                          const struct timespec *modified)
{
    if (S_ISLNK(contents->mode))
        return symlinkat(contents->bytes.data ? contents->bytes.data : "", fresh->dir, fresh->name);
    AUTO_CLOSE int fd = openat(fresh->dir, fresh->name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (fd < 0)
        return -1;
    AUTO_CLOSE int old_fd = S_ISREG(old->state.mode) ? open_for_reading(old) : -1;
    if (old_fd >= 0)
        (void)xattrs_copy(old_fd, fd, XATTRS_ORDINARY);
    if (write_all(fd, contents->bytes.data, contents->bytes.size) == 0 &&
        fchmod(fd, contents->mode & ACCESSPERMS) == 0 &&
        (!modified || futimens(fd, (const struct timespec[]){ *modified, *modified }) == 0))
        return 0;
    int cause = errno;
    unlinkat(fresh->dir, fresh->name, 0);
    errno = cause;
    return -1;
}

static int name_beside(const struct target *target, struct target *fresh)
{
    char path[PATH_MAX];
    char token[13];
    size_t folder_length = (size_t)(path_name(target->path) - target->path);
    if (text_random(token, sizeof(token), NULL) < 0)
        return EIO;
    return text_print(path, sizeof(path), "%.*s.cordon-%s", (int)folder_length, target->path, token)
               ? target_at(path, fresh)
               : ENAMETOOLONG;
}

int guarded_files_install(uint32_t slot, struct target *target, const struct guard_contents *contents,
                          const struct timespec *modified)
{
    AUTO_TARGET(fresh);
    struct record made = { slot, LOG_CREATE, &fresh, .type = contents->mode & S_IFMT };
    struct record moved = { slot, LOG_RENAME, &fresh, .other = target };
    struct record removed = { slot, LOG_REMOVE, .target = &fresh };
    int cause = name_beside(target, &fresh);
    if (cause || (cause = record_begin(&made)) ||
        (cause = record_end_call(&made, write_new_file(&fresh, target, contents, modified))))
        return cause;
    if (!(cause = ownership_pass_on(slot, &fresh, target, true)) && !(cause = record_begin(&moved)))
        cause = record_end_call(&moved, renameat(fresh.dir, fresh.name, target->dir, target->name));
    close_fd(&target->file);
    if (cause && record_begin(&removed) == 0)
        record_end_call(&removed, unlinkat(fresh.dir, fresh.name, 0));
    return cause;
}

int guarded_files_hold(uint32_t slot, const char *path, const struct guard_match *match,
                       const struct guard_contents *contents)
{
    const struct step *step = steps_need(slot);
    AUTO(buffer_free) struct buffer body = { 0 };
    context_put_file(&body, path);
    buffer_put_u32(&body, contents->mode);
    buffer_put_u8(&body, match->kind);
    buffer_put_string(&body, match->reason);
    int cause = step ? ask_with_contents(slot, GUARD_HOLD, &body, contents) : ENOMEM;
    if (cause)
        return keeper_link_refuse(slot, path, match);
    versions_add(VERSION_HELD, step->serial, path, contents);
    return 0;
}

void guarded_files_fill_gap(uint32_t slot, struct target *target, const struct guard_match *match,
                            const struct guard_contents *held)
{
    const struct step *step = steps_find(slot);
    const struct guard_contents *earlier = step ? versions_find(earlier_kind(match), step->serial, target->path) : NULL;
    AUTO_CONTENTS harmless = { .mode = held->mode };
    if (target->state.mode)
        return;
    /* Only a plain file, since a link or a pointer may by now lead to something else. */
    if (earlier && S_ISREG(earlier->mode) && match->kind != GUARD_GIT_POINTER) {
        guarded_files_install(slot, target, earlier, NULL);
    } else if (match->kind == GUARD_GIT_CONFIG && S_ISREG(held->mode)) {
        guard_harmless_settings(&held->bytes, &harmless.bytes);
        if (harmless.bytes.size && !harmless.bytes.failed)
            guarded_files_install(slot, target, &harmless, NULL);
    }
}

const struct guard_contents *guarded_files_held(uint32_t slot, const char *path)
{
    const struct step *step = steps_find(slot);
    return step ? versions_find(VERSION_HELD, step->serial, path) : NULL;
}

bool guarded_files_drop_held(uint32_t slot, const char *path)
{
    const struct step *step = steps_find(slot);
    if (!step || !versions_drop_held(step->serial, path))
        return false;
    AUTO(buffer_free) struct buffer body = { 0 };
    context_put_file(&body, path);
    keeper_link_ask(slot, GUARD_DROP_HELD, &body, -1, NULL);
    return true;
}
