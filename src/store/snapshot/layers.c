#include "store/snapshot/layers.h"

#include "base/scope.h"
#include "base/text.h"
#include "os/file.h"
#include "os/locate.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#define DAMAGED "damaged"

enum { MAKE_ATTEMPTS = 100, ENTRY_PATH_SIZE = 32 };

/* Marks a layer whose removal has begun, and may have been cut short. Unlike a rename, it takes no room on the disk. */
#define MODE_OF_REMOVED (S_ISVTX | S_IRWXU)

int layers_hold(int parent, const char *id)
{
    struct stat status;
    AUTO_CLOSE int folder = open_folder(parent, id);
    if (folder < 0 || TEMP_FAILURE_RETRY(flock(folder, LOCK_SH)) < 0 ||
        fstatat(parent, id, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return -1;
    errno = ENOENT;
    return (status.st_mode & ALLPERMS) == MODE_OF_REMOVED ? -1 : take_fd(&folder);
}

int layers_remove(int parent, const char *id, int folder)
{
    return fchmod(folder, MODE_OF_REMOVED) < 0 || remove_tree(folder, LAYER_TREE) < 0 ? -1 : remove_tree(parent, id);
}

/* A sweep may take the folder just before it has its lock. */
int layers_make_held(int parent, mode_t mode, char id[SANDBOX_ID_SIZE])
{
    for (int attempt = 0; attempt < MAKE_ATTEMPTS; attempt++) {
        if (sandbox_id_make(id, NULL) < 0 || mkdirat(parent, id, 0700) < 0)
            return -1;
        AUTO_CLOSE int folder = layers_hold(parent, id);
        if (folder >= 0 || errno != ENOENT)
            return folder < 0 || fchmod(folder, mode) < 0 ? -1 : take_fd(&folder);
    }
    return -1;
}

int layers_open_tree(int parent, const char *id)
{
    char path[ENTRY_PATH_SIZE];
    return text_print(path, sizeof(path), "%s/" LAYER_TREE, id) ? open_folder(parent, path) : -1;
}

void layers_note_damage(int parent, const char *id, bool is_damaged)
{
    char path[ENTRY_PATH_SIZE];
    text_print(path, sizeof(path), "%s/" DAMAGED, id);
    if (is_damaged)
        (void)file_replace(parent, path, "", 0, 0600);
    else
        (void)unlinkat(parent, path, 0);
}

bool layers_is_sound(int parent, const char *id)
{
    char path[ENTRY_PATH_SIZE];
    AUTO_CLOSE int tree = layers_open_tree(parent, id);
    text_print(path, sizeof(path), "%s/" DAMAGED, id);
    return tree >= 0 && faccessat(parent, path, F_OK, 0) < 0;
}

int layers_note_use(int folder, const struct snapshot_part *part)
{
    if (mkdirat(folder, SNAPSHOT_USES, 0700) < 0 && errno != EEXIST)
        return -1;
    for (size_t i = 0; i < part->layer_count; i++) {
        char path[ENTRY_PATH_SIZE];
        text_print(path, sizeof(path), SNAPSHOT_USES "/%s", part->layers[i].id);
        AUTO_CLOSE int mark = openat(folder, path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
        if (mark < 0)
            return -1;
    }
    return 0;
}

int layers_flush_uses(int folder)
{
    AUTO_CLOSE int uses = open_folder(folder, SNAPSHOT_USES);
    return uses < 0 ? (errno == ENOENT ? 0 : -1) : fsync(uses);
}
