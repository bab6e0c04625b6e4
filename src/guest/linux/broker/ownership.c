#include "guest/linux/broker/ownership.h"

#include "base/scope.h"
#include "base/text.h"
#include "guest/linux/broker/keeper_link.h"
#include "guest/linux/broker/record.h"
#include "guest/linux/calls/caller.h"
#include "os/acl.h"
#include "os/file.h"
#include "os/linux/seccomp/seccomp.h"

#include <fcntl.h>

enum { MAX_LOSSES = 64, MAX_MODELS = 4, MAX_SEARCHED_FDS = 64 };

/* A file that a thread could not give its group or its ACL. The oldest make way. */
static struct loss {
    pid_t thread;
    struct file_identity file;
    bool lacks_group;
    mode_t safe_mode;
    mode_t withheld; /* of the mode last asked for, for want of the group */
} losses[MAX_LOSSES];
static size_t losses_noted;

bool ownership_lacks_ids(void)
{
    return seccomp_has_single_user();
}

int ownership_ask(uint32_t slot, enum guard_message_type type, struct target *file, const struct buffer *rest,
                  const int *fds, size_t fd_count, struct message *reply)
{
    AUTO(buffer_free) struct buffer body = { .failed = rest && rest->failed };
    int all[1 + MAX_MODELS];
    if (file->dir < 0 || !context_root_of(file->path) || fd_count > MAX_MODELS)
        return EINVAL;
    if ((all[0] = target_file(file)) < 0)
        return errno;
    for (size_t i = 0; i < fd_count; i++)
        all[1 + i] = fds[i];
    context_put_file(&body, file->path);
    if (rest && rest->size)
        buffer_add(&body, rest->data, rest->size);
    return keeper_link_ask_with(slot, type, &body, all, 1 + fd_count, reply);
}

static bool is_same_file(const struct file_identity *a, const struct file_identity *b)
{
    return a->device == b->device && a->inode == b->inode && a->born.tv_sec == b->born.tv_sec &&
           a->born.tv_nsec == b->born.tv_nsec;
}

static struct loss *end_of_losses(void)
{
    return losses + (losses_noted < MAX_LOSSES ? losses_noted : MAX_LOSSES);
}

/* Any thread's for 0. */
static struct loss *find_loss(pid_t thread, const struct file_identity *file)
{
    for (struct loss *loss = losses; loss < end_of_losses(); loss++)
        if ((!thread || loss->thread == thread) && is_same_file(&loss->file, file))
            return loss;
    return NULL;
}

static struct loss *need_loss(pid_t thread, const struct file_identity *file)
{
    struct loss *loss = find_loss(thread, file);
    if (!loss)
        *(loss = &losses[losses_noted++ % MAX_LOSSES]) = (struct loss){ thread, *file, .safe_mode = ACCESSPERMS };
    return loss;
}

void ownership_note_lost_acl(const struct notification *call, int fd, mode_t safe_mode)
{
    struct file_state state;
    struct file_identity identity;
    if (target_look_at(fd, "", &state, &identity) == 0)
        need_loss(call->thread, &identity)->safe_mode = safe_mode;
}

bool ownership_has_losses(const struct notification *call)
{
    for (const struct loss *loss = losses; loss < end_of_losses(); loss++)
        if (loss->thread == call->thread)
            return true;
    return false;
}

mode_t ownership_limit_mode(const struct notification *call, int fd, mode_t mode)
{
    struct file_state state;
    struct file_identity identity;
    struct loss *loss = ownership_has_losses(call) && target_look_at(fd, "", &state, &identity) == 0
                            ? find_loss(call->thread, &identity)
                            : NULL;
    if (!loss)
        return mode;
    mode &= loss->safe_mode | ~(mode_t)ACCESSPERMS;
    loss->withheld = loss->lacks_group ? mode & ACCESSPERMS & ~acl_safe_mode_without_group(mode) : 0;
    return mode & ~loss->withheld;
}

/* The files of other groups that the caller has open just for reading, beyond its standard streams. */
struct models {
    int fds[MAX_MODELS + 1];
    size_t count;
};

static void models_close(struct models *models)
{
    while (models->count)
        close(models->fds[--models->count]);
}

static void find_models(const struct notification *call, const struct file_identity *file, struct models *models)
{
    char path[64];
    text_print(path, sizeof(path), "/proc/%d/fd", call->thread);
    AUTO_CLOSEDIR DIR *listing = listing_open(AT_FDCWD, path);
    struct dirent *entry;
    for (int i = 0; listing && i < MAX_SEARCHED_FDS && models->count <= MAX_MODELS && (entry = listing_next(listing));
         i++) {
        struct stat status;
        int number = (int)strtol(entry->d_name, NULL, 10);
        AUTO_CLOSE int fd = number > STDERR_FILENO ? caller_copy_fd(call, number) : -1;
        if (fd >= 0 && fstat(fd, &status) == 0 && S_ISREG(status.st_mode) && status.st_gid == OVERFLOW_ID &&
            (fcntl(fd, F_GETFL) & O_ACCMODE) == O_RDONLY &&
            (status.st_ino != file->inode || status.st_dev != file->device))
            models->fds[models->count++] = take_fd(&fd);
    }
}

int ownership_copy_group(const struct request *request, int fd)
{
    const struct notification *call = request->call;
    AUTO_TARGET(file);
    AUTO(models_close) struct models models = { 0 };
    int cause = target_of_fd(fcntl(fd, F_DUPFD_CLOEXEC, 0), &file);
    if (cause)
        return errno = cause, -1;
    if (request->paths->lookup == LOOKUP_DESCRIPTOR)
        find_models(call, &file.identity, &models);
    if (models.count ? ownership_ask(call->slot, GUARD_COPY_GROUP, &file, NULL, models.fds, models.count, NULL) == 0
                     : file.state.gid == OVERFLOW_ID) /* as far as the caller can tell, it has that group */
        return 0;
    need_loss(call->thread, &file.identity)->lacks_group = true;
    return errno = EPERM, -1;
}

/* A command that gives the group more rights than it had has not meant the old group, nor the old ACL unless it gives
 * the same. Where it has numbers for all, it has said what it means. */
static bool is_an_edit(const struct target *file, const struct target *old, const struct loss *loss, bool *with_acl)
{
    mode_t mode = file->state.mode | (loss ? loss->withheld : 0);
    if (!ownership_lacks_ids() || (mode & ~old->state.mode & S_IRWXG))
        return false;
    *with_acl = !((mode ^ old->state.mode) & (S_IRWXG | S_IRWXO)) && acl_exists(old->path) && !acl_exists(file->path);
    if (old->state.gid != file->state.gid)
        return old->state.gid == OVERFLOW_ID;
    bool may_give_away = file->state.uid == 0;
    return *with_acl || (loss && old->state.gid == OVERFLOW_ID) || (may_give_away && old->state.uid == OVERFLOW_ID);
}

static bool may_differ(const struct target *file, const struct target *old, bool *with_acl)
{
    *with_acl = acl_exists(old->path) || acl_exists(file->path);
    return *with_acl || old->state.gid == OVERFLOW_ID || old->state.gid != file->state.gid ||
           old->state.uid != file->state.uid;
}

int ownership_pass_on(uint32_t slot, struct target *file, struct target *old, bool is_own)
{
    const struct step *step = S_ISREG(old->state.mode) && S_ISREG(file->state.mode) ? steps_find(slot) : NULL;
    if (!step || file->state.link_count != 1 || steps_know_file(step, &file->identity) != FILE_MADE)
        return 0;
    struct loss *loss = find_loss(0, &file->identity);
    bool with_acl = false;
    if (is_own || slot >= GUARD_FIRST_FILE_SLOT ? !may_differ(file, old, &with_acl)
                                                : !is_an_edit(file, old, loss, &with_acl))
        return 0;
    AUTO(buffer_free) struct buffer rest = { 0 };
    struct record record = { slot, LOG_ATTRIBUTES, .target = file };
    context_put_file(&rest, old->path);
    buffer_put_u32(&rest, file->state.mode | (loss ? loss->withheld : 0));
    buffer_put_u8(&rest, with_acl);
    int cause = target_file(old) < 0 ? errno : record_begin(&record);
    if (cause)
        return cause;
    if (loss)
        *loss = (struct loss){ 0 };
    cause = ownership_ask(slot, GUARD_PASS_ON_ACCESS, file, &rest, &old->file, 1, NULL);
    record_end(&record, 0); /* even a failure may have changed the mode */
    return cause;
}
