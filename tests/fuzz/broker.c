/* u8 the part | a path, which the broker must resolve as the kernel does, in a small tree with links; or a step's log,
 * whose records must survive being written again. */
#include "fuzz.h"

#include "base/path.h"
#include "base/text.h"
#include "guest/linux/calls/caller.h"
#include "guest/linux/calls/target.h"
#include "os/descriptors.h"
#include "os/locate.h"
#include "workspace/undo/log.h"

#include <fcntl.h>
#include <string.h>

enum part { FOLLOWED_PATH, PATH_TO_A_LINK, LOG, PART_COUNT };

/* The caller is this process. */
int caller_open_fd(const struct notification *call, int fd)
{
    (void)call;
    return fcntl(fd, F_DUPFD_CLOEXEC, 0);
}

int caller_path_of_fd(const struct notification *call, int fd, char out[PATH_MAX])
{
    char link[DESCRIPTOR_PATH_SIZE];
    (void)call;
    return read_link(AT_FDCWD, descriptor_path(fd, link), out);
}

pid_t caller_process(const struct notification *call)
{
    (void)call;
    return getpid();
}

bool caller_is_kept_from(const struct notification *call, pid_t other)
{
    (void)call, (void)other;
    return false;
}

static int make_tree(void)
{
    static const char *const links[][2] = { { "d", "l" }, { "..", "d/u" },    { "d/f", "k" }, { "o", "o" },
                                            { "n", "g" }, { "../l/", "d/s" }, { "k/", "t" },  { "/", "r" } };
    char path[PATH_MAX];
    REQUIRE(path_join(path, fuzz_scratch(), "tree") && mkdir(path, S_IRWXU) == 0);
    int tree = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    REQUIRE(mkdirat(tree, "d", S_IRWXU) == 0 && mknodat(tree, "d/f", S_IFREG | S_IRUSR, 0) == 0);
    REQUIRE(symlinkat(path, tree, "a") == 0);
    for (size_t i = 0; i < COUNT_OF(links); i++)
        REQUIRE(symlinkat(links[i][0], tree, links[i][1]) == 0);
    return tree;
}

static void check_target(const struct path_argument *argument)
{
    AUTO_TARGET(target);
    struct stat expected;
    struct stat found;
    char real[PATH_MAX];
    int cause = target_resolve(&(struct notification){ 0 }, argument, &target);
    int flags = argument->lookup == LOOKUP_FOLLOW ? 0 : AT_SYMLINK_NOFOLLOW;
    if (fstatat(argument->dir, argument->text, &expected, flags) < 0) {
        REQUIRE(cause ? cause == errno : errno == ENOENT && !target.state.mode);
    } else {
        REQUIRE(!cause && target.identity.inode == expected.st_ino && target.identity.device == expected.st_dev);
        REQUIRE(lstat(target.path, &found) == 0 && found.st_ino == expected.st_ino);
    }
    /* The rules are applied to this path, so no link may be on it. */
    if (!cause && path_to_parent(target.path))
        REQUIRE(realpath(target.path, real) && text_equal(real, target.path));
}

static void check_path(struct cursor input, enum lookup lookup)
{
    static int tree = -1;
    if (tree < 0)
        tree = make_tree();
    AUTO_FREE char *text = fuzz_text(input);
    struct path_argument argument = { tree, lookup, "" };
    uint64_t open_before = fuzz_open_descriptors();
    /* Its own magic links are what the broker must not follow. */
    if (!strstr(text, "proc") && !strstr(text, "dev") && text_print(argument.text, PATH_MAX, "%s", text))
        check_target(&argument);
    REQUIRE(fuzz_open_descriptors() == open_before);
}

static void check_log(struct cursor input)
{
    AUTO_FREE void *bytes = fuzz_exact_copy(input.at, input.left);
    struct cursor log = cursor_over(bytes, input.left);
    for (struct log_record record; log_get(&log, &record);) {
        AUTO(buffer_free) struct buffer once = { 0 };
        AUTO(buffer_free) struct buffer twice = { 0 };
        struct log_record again;
        log_put(&once, &record);
        struct cursor written = cursor_over(once.data, once.size);
        REQUIRE(log_get(&written, &again) && !written.left);
        REQUIRE(again.kind == record.kind && text_equal(again.path, record.path) && text_equal(again.to, record.to));
        log_put(&twice, &again);
        REQUIRE(fuzz_same(&once, &twice));
        struct cursor cut = cursor_over(once.data, once.size - 1);
        REQUIRE(!log_get(&cut, &again));
    }
}

void fuzz_broker(struct cursor input)
{
    enum part part = cursor_u8(&input) % PART_COUNT;
    if (part == LOG)
        check_log(input);
    else
        check_path(input, part == FOLLOWED_PATH ? LOOKUP_FOLLOW : LOOKUP_NO_FOLLOW);
}
