#include "guest/linux/broker/open_files.h"

#include "base/scope.h"
#include "guest/linux/broker/context.h"
#include "os/clock.h"
#include "os/descriptors.h"

#include <fcntl.h>
#include <sys/resource.h>

enum { MAX_OPEN_FILES = 512, FIRST_INTERVAL_US = 1000, LAST_INTERVAL_US = 1000 * 1000 };

static struct open_file {
    struct step *step;
    uint8_t root;
    int fd; /* for reading, where the file's mode allows that */
    struct file_identity identity;
    struct file_state logged;
    uint64_t due_us, interval_us;
} files[MAX_OPEN_FILES];
static size_t file_count;

/* The kernel refuses a read lease for as long as there is a writer. SIGIO, which a later one would send, is blocked. */
bool open_files_has_writer(int fd)
{
    if (fcntl(fd, F_SETLEASE, F_RDLCK) < 0)
        return true;
    fcntl(fd, F_SETLEASE, F_UNLCK);
    return false;
}

static void forget_file(struct open_file *file)
{
    close(file->fd);
    *file = files[--file_count];
}

/* Returns whether it is still open. A lease that is granted keeps writers out until the file is forgotten. */
static bool settle(struct open_file *file)
{
    struct log_record record = { LOG_SETTLED, file->root, .opened = fcntl(file->fd, F_SETLEASE, F_RDLCK) < 0 };
    struct file_identity identity;
    if (target_look_at(file->fd, "", &record.state, &identity))
        return record.opened;
    if (!record.opened || !file_state_untouched(&file->logged, &record.state))
        steps_log(file->step, &record);
    file->logged = record.state;
    /* It has been removed, and this descriptor would keep its blocks in use. */
    return record.opened && record.state.link_count > 0;
}

static struct open_file *find(const struct step *step, const struct file_identity *identity)
{
    for (struct open_file *file = files; file < files + file_count; file++)
        if (file->identity.inode == identity->inode && file->identity.device == identity->device &&
            (!step || file->step == step))
            return file;
    return NULL;
}

bool open_files_has(const struct step *step, const struct file_identity *file)
{
    return find(step, file);
}

/* Under a low limit on descriptors, most must be left for making changes. */
static bool is_full(void)
{
    static size_t capacity;
    struct rlimit limit;
    if (!capacity) {
        bool is_low = getrlimit(RLIMIT_NOFILE, &limit) == 0 && limit.rlim_cur / 2 < MAX_OPEN_FILES;
        capacity = is_low ? limit.rlim_cur / 4 + 1 : MAX_OPEN_FILES;
    }
    return file_count == capacity;
}

static void make_room(void)
{
    struct open_file *oldest = files;
    for (struct open_file *file = files; file < files + file_count; file++)
        oldest = file->interval_us > oldest->interval_us ? file : oldest;
    settle(oldest);
    forget_file(oldest);
}

void open_files_add(struct step *step, const struct target *target)
{
    struct open_file *known = find(step, &target->identity);
    if (known) {
        known->due_us = known->interval_us = 0;
        return;
    }
    int fd = target->dir < 0 ? fcntl(target->file, F_DUPFD_CLOEXEC, 0)
                             : openat(target->dir, target->name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0 && (fd = open_path_only(target->dir, target->name, O_NOFOLLOW)) < 0)
        return;
    if (is_full())
        make_room();
    uint8_t root = (uint8_t)(context_root_of(target->path) - broker.setup.areas);
    files[file_count++] = (struct open_file){ step, root, fd, target->identity, .logged = target->state };
}

int open_files_settle_due(void)
{
    uint64_t now_us = file_count ? clock_now_us() : 0;
    uint64_t next_us = UINT64_MAX;
    for (size_t i = file_count; i-- > 0;) {
        struct open_file *file = &files[i];
        if (file->due_us <= now_us && !settle(file)) {
            forget_file(file);
            continue;
        }
        if (file->due_us <= now_us) {
            file->interval_us = file->interval_us ? 2 * file->interval_us : FIRST_INTERVAL_US;
            file->interval_us = file->interval_us < LAST_INTERVAL_US ? file->interval_us : LAST_INTERVAL_US;
            file->due_us = now_us + file->interval_us;
        }
        next_us = file->due_us < next_us ? file->due_us : next_us;
    }
    return next_us == UINT64_MAX ? -1 : (int)((next_us - now_us + 999) / 1000);
}

void open_files_settle(const struct step *step, bool forget)
{
    for (size_t i = file_count; i-- > 0;)
        if (files[i].step == step && (!settle(&files[i]) || forget))
            forget_file(&files[i]);
}
