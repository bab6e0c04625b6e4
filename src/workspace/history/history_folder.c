#include "workspace/history/history_folder.h"

#include "base/scope.h"
#include "os/file.h"
#include "os/locate.h"
#include "store/state_folder.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

/* A mark takes a whole byte, so that setting one cannot undo another's. The file is sparse. */
enum { FILTER_BYTES = 4 << 20, FILTER_MARKS = 3 };

static int need_folder(int dir, const char *name)
{
    int folder = open_folder(dir, name);
    if (folder < 0 && errno == ENOENT && (mkdirat(dir, name, 0700) == 0 || errno == EEXIST))
        folder = open_folder(dir, name);
    return folder;
}

int history_folder_open(void)
{
    AUTO_CLOSE int state = state_folder_open(NULL);
    AUTO_CLOSE int versions = state < 0 ? -1 : need_folder(state, "history");
    AUTO_CLOSE int folder = versions < 0 ? -1 : need_folder(versions, "1");
    AUTO_CLOSE int tips = folder < 0 ? -1 : need_folder(folder, HISTORY_TIPS_FOLDER);
    return tips < 0 ? -1 : take_fd(&folder);
}

static int open_table(int folder, const char *name)
{
    return openat(folder, name, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
}

bool history_folder_distrust(int folder, const struct object_id *key)
{
    AUTO_CLOSE int filter = open_table(folder, "untrusted");
    struct cursor places = cursor_over(key->bytes, key->size);
    for (int i = 0; i < FILTER_MARKS; i++)
        if (pwrite(filter, "\1", 1, cursor_u32(&places) % FILTER_BYTES) != 1)
            return false;
    return true;
}

bool history_folder_distrusts(int folder, const struct object_id *key)
{
    AUTO_CLOSE int filter = open_table(folder, "untrusted");
    struct cursor places = cursor_over(key->bytes, key->size);
    for (int i = 0; i < FILTER_MARKS; i++) {
        char mark = 0;
        if (pread(filter, &mark, 1, cursor_u32(&places) % FILTER_BYTES) >= 0 && !mark)
            return false;
    }
    return true;
}

static off_t place_of(const struct object_id *version)
{
    struct cursor bytes = cursor_over(version->bytes, version->size);
    return (off_t)cursor_u16(&bytes) * OBJECT_ID_SHA256_BYTES;
}

void history_folder_add_version(int folder, const struct object_id *version)
{
    AUTO_CLOSE int table = open_table(folder, "versions");
    if (lseek(table, place_of(version), SEEK_SET) >= 0)
        (void)write_all(table, version->bytes, version->size);
}

bool history_folder_has_version(int folder, const struct object_id *version)
{
    AUTO_CLOSE int table = open_table(folder, "versions");
    struct object_id found = { .size = OBJECT_ID_SHA256_BYTES };
    return pread(table, found.bytes, found.size, place_of(version)) == found.size && object_id_equal(&found, version);
}

/* HEAD comes last, and so tells that the rest is there. */
static int fill_repository(int repository, bool is_sha1)
{
    static const char head[] = "ref: refs/heads/none\n";
    const char *config = is_sha1 ? "[core]\nbare = true\nrepositoryformatversion = 0\n"
                                 : "[core]\nbare = true\nrepositoryformatversion = 1\n"
                                   "[extensions]\nobjectformat = sha256\n";
    AUTO_CLOSE int refs = need_folder(repository, "refs");
    if (refs < 0 || file_replace(repository, "config", config, strlen(config), 0600) < 0)
        return -1;
    return file_replace(repository, "HEAD", head, strlen(head), 0600);
}

int history_folder_open_repository(int folder, size_t id_size)
{
    bool is_sha1 = id_size == OBJECT_ID_SHA1_BYTES;
    AUTO_CLOSE int repository = need_folder(folder, is_sha1 ? "sha1" : "sha256");
    if (repository < 0 || (faccessat(repository, "HEAD", F_OK, 0) < 0 && fill_repository(repository, is_sha1) < 0))
        return -1;
    return take_fd(&repository);
}
