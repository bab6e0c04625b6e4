/* string the user's git config | changes: u8 kind, a path, and a second path or contents. They are made to a scratch
 * workspace as the broker would make them, but what it would hold is left out. Afterwards a new guard, which knows
 * nothing of how the tree came about, must find no planted file or link under guard, and the protected file in place.
 */
#include "fuzz.h"

#include "base/path.h"
#include "base/text.h"
#include "os/file.h"
#include "os/locate.h"
#include "workspace/guard/guard.h"

#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <string.h>

enum { MAX_CHANGES = 40, MAX_NAMES = 6, USERS_TIME_S = 1 };
enum change_kind { PLANT, WRITE, POINT, MAKE_FOLDER, LINK, MOVE, REMOVE, NEXT_RUN, CHANGE_COUNT };

static const char *const names[] = {
    "a",     "b",       "h",          ".git",         "HEAD",      "objects",   "refs",    "config",
    "hooks", "..",      "pre-commit", "commondir",    "worktrees", "gitdir",    "modules", "config.worktree",
    "_",     ".vscode", "tasks.json", "node_modules", "free",      "protected", ".GIT",    "logs",
};
static const char planted[] = "[core]\npager = planted\n";

static char workspace[PATH_MAX];
static struct guard *guard;

static void free_contents(struct guard_contents *contents)
{
    buffer_free(&contents->bytes);
}

/* u8 how many names | for each, its number. */
static void read_text(struct cursor *input, struct buffer *text)
{
    for (unsigned left = cursor_u8(input) % MAX_NAMES + 1; left > 0; left--)
        buffer_add_format(text, "%s%s", names[cursor_u8(input) % COUNT_OF(names)], left > 1 ? "/" : "");
}

static void read_file(const char *path, struct guard_contents *contents)
{
    char text[PATH_MAX];
    struct stat status;
    contents->mode = lstat(path, &status) == 0 ? status.st_mode : 0;
    if (S_ISREG(contents->mode))
        REQUIRE(file_read(AT_FDCWD, path, GUARD_MAX_FILE_BYTES, &contents->bytes) == 0);
    if (S_ISLNK(contents->mode) && read_link(AT_FDCWD, path, text) >= 0)
        buffer_add_text(&contents->bytes, text);
}

static int write_file(const char *path, const char *text)
{
    unlink(path);
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRWXU);
    return fd < 0 ? -1 : write_all(fd, text, strlen(text));
}

static bool passes_preview(const struct guard_change *change)
{
    AUTO(guard_preview_free) struct guard_preview preview = { 0 };
    if (guard_preview(guard, change, &preview) < 0 || preview.refusal.kind || preview.refusal.stays)
        return false;
    REQUIRE(preview.paths.count == 2 * preview.count);
    for (size_t i = 0; i < preview.count; i++) {
        AUTO(free_contents) struct guard_contents contents = { 0 };
        read_file(preview.paths.items[2 * i], &contents);
        REQUIRE(contents.mode && preview.matches[i].kind && preview.matches[i].reason);
        if (!guard_accepts(guard, preview.paths.items[2 * i + 1], preview.matches[i].kind,
                           &(struct guard_contents){ 0 }, &contents))
            return false;
    }
    return true;
}

static bool may_arrive(const char *from, const char *to, const struct guard_contents *contents)
{
    AUTO(free_contents) struct guard_contents old = { 0 };
    mode_t type = contents->mode & S_IFMT;
    struct guard_match match = guard_classify(guard, to, type);
    REQUIRE(!match.kind || match.reason);
    read_file(to, &old);
    if (match.kind >= GUARD_PROTECTED || (match.kind && !guard_accepts(guard, to, match.kind, &old, contents)))
        return false;
    bool is_read = match.kind || (!from && S_ISLNK(type));
    return passes_preview(&(struct guard_change){ match.kind ? NULL : from, to, type, is_read ? contents : NULL });
}

static void create(const char *path, const struct guard_contents *contents)
{
    if (may_arrive(NULL, path, contents) && (S_ISDIR(contents->mode)   ? mkdir(path, S_IRWXU)
                                             : S_ISLNK(contents->mode) ? symlink(contents->bytes.data, path)
                                                                       : write_file(path, contents->bytes.data)) == 0)
        guard_note_change(guard, &(struct guard_change){ .to = path, .type = contents->mode });
}

/* Makes the folders on the way. False unless it is in the workspace, and they are folders indeed. */
static bool read_path(struct cursor *input, char path[PATH_MAX])
{
    AUTO(buffer_free) struct buffer text = { 0 };
    read_text(input, &text);
    REQUIRE(path_join(path, workspace, text.data));
    bool is_valid = !strstr(text.data, "..");
    for (char *slash = path + strlen(workspace); is_valid && (slash = strchr(slash + 1, '/')); *slash = '/') {
        struct stat status;
        *slash = '\0';
        if (lstat(path, &status) < 0)
            create(path, &(struct guard_contents){ .mode = S_IFDIR });
        is_valid = lstat(path, &status) == 0 && S_ISDIR(status.st_mode);
    }
    return is_valid;
}

/* With no `to`, it is removed. */
static void move(const char *from, const char *to)
{
    AUTO(free_contents) struct guard_contents contents = { 0 };
    read_file(from, &contents);
    mode_t type = contents.mode & S_IFMT;
    if (!type || guard_classify(guard, from, type).stays || (to && (path_within(to, from) || path_within(from, to))))
        return;
    if (to ? may_arrive(from, to, &contents) && rename(from, to) == 0 : remove(from) == 0)
        guard_note_change(guard, &(struct guard_change){ from, to, .type = type });
}

static void make_change(struct cursor *input, const struct guard_setup *setup)
{
    char path[PATH_MAX];
    char other[PATH_MAX];
    enum change_kind kind = cursor_u8(input) % CHANGE_COUNT;
    if (kind == NEXT_RUN) {
        guard_close(guard);
        REQUIRE((guard = guard_open(setup)));
        return;
    }
    bool is_valid = read_path(input, path);
    AUTO(free_contents)
    struct guard_contents contents = {
        .mode = kind == MAKE_FOLDER ? S_IFDIR
                : kind == LINK      ? S_IFLNK
                                    : S_IFREG,
    };
    buffer_add_text(&contents.bytes, kind == PLANT ? planted : kind == WRITE ? cursor_string(input) : "");
    if (kind == POINT && text_ends_with(path, "/.git"))
        buffer_add_text(&contents.bytes, "gitdir: ");
    if (kind == POINT || kind == LINK)
        read_text(input, &contents.bytes);
    if ((kind == MOVE && !read_path(input, other)) || !is_valid)
        return;
    if (kind == MOVE || kind == REMOVE)
        move(path, kind == MOVE ? other : NULL);
    else
        create(path, &contents);
}

static int check_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)kind, (void)place;
    AUTO(free_contents) struct guard_contents contents = { 0 };
    read_file(path, &contents);
    bool is_planted = S_ISLNK(contents.mode) || text_equal(contents.bytes.data, planted);
    if (!is_planted || status->st_mtim.tv_sec == USERS_TIME_S)
        return 0;
    enum guard_kind guarded = guard_classify(guard, path, contents.mode & S_IFMT).kind;
    if (guarded && guarded < GUARD_PROTECTED &&
        !guard_accepts(guard, path, guarded, &(struct guard_contents){ 0 }, &contents)) {
        fprintf(stderr, "planted: %s\n", path);
        REQUIRE(!guarded);
    }
    return 0;
}

static void add_users_file(const char *name, const char *text)
{
    char path[PATH_MAX];
    REQUIRE(path_join(path, workspace, name) && path_to_parent(path) && make_folders(path, S_IRWXU) == 0);
    REQUIRE(path_join(path, workspace, name) && write_file(path, text) == 0);
    REQUIRE(utimensat(AT_FDCWD, path, (struct timespec[]){ { USERS_TIME_S, 0 }, { USERS_TIME_S, 0 } }, 0) == 0);
}

void fuzz_guard(struct cursor input)
{
    char path[PATH_MAX];
    char unprotected[PATH_MAX];
    AUTO(guard_setup_free) struct guard_setup setup = { .home = strdup(fuzz_scratch()) };
    REQUIRE(path_join(workspace, fuzz_scratch(), "workspace"));
    guard_setup_add_area(&setup, workspace, AREA_WORKSPACE);
    REQUIRE(path_join(unprotected, workspace, "free"));
    guard_setup_add_rule(&setup, RULE_UNPROTECT, unprotected, "");
    REQUIRE(path_join(path, workspace, "b/protected"));
    guard_setup_add_rule(&setup, RULE_PROTECT, path, "");
    add_users_file("b/protected", "");
    add_users_file(".git/config", cursor_string(&input));

    uint64_t open_before = fuzz_open_descriptors();
    REQUIRE((guard = guard_open(&setup)));
    for (int i = 0; i < MAX_CHANGES && input.left; i++)
        make_change(&input, &setup);
    guard_close(guard);
    /* With the user's say, a repository there may name any file. */
    REQUIRE(remove_tree(AT_FDCWD, unprotected) == 0 || errno == ENOENT);
    REQUIRE((guard = guard_open(&setup)));
    REQUIRE(nftw(workspace, check_entry, 16, FTW_PHYS) == 0);
    guard_close(guard);
    REQUIRE(fuzz_open_descriptors() == open_before);
    REQUIRE(access(path, F_OK) == 0 && remove_tree(AT_FDCWD, workspace) == 0);
}
