/* u8 what is at the destination | the frames of trees, received there one after another. Nothing beside the
 * destination may change, and nothing in it may be setuid or a device. */
#include "fuzz.h"

#include "base/text.h"
#include "os/file.h"
#include "protocol/tree.h"

#include <fcntl.h>
#include <ftw.h>
#include <string.h>
#include <sys/socket.h>

enum { MAX_BYTES = 4096, MAX_ENTRIES = 300, MAX_TREES = 3 };
enum present { NOTHING, FOLDER_WITH_LINKS, A_FILE, A_LINK, PRESENT_COUNT };

static const char *const bystanders[] = { ".", "outside", "outside/file" };
static const char kept_text[] = "kept";
static uint64_t bytes_found;

static int prepare_scratch(struct stat before[COUNT_OF(bystanders)])
{
    int scratch = open(fuzz_scratch(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    REQUIRE(mkdirat(scratch, "outside", S_IRWXU) == 0 && mkdirat(scratch, "parent", S_IRWXU) == 0);
    REQUIRE(file_replace(scratch, "outside/file", kept_text, strlen(kept_text), S_IRUSR | S_IWUSR) == 0);
    for (size_t i = 0; i < COUNT_OF(bystanders); i++) {
        REQUIRE(utimensat(scratch, bystanders[i], (struct timespec[]){ { 1, 0 }, { 1, 0 } }, 0) == 0);
        REQUIRE(fstatat(scratch, bystanders[i], &before[i], 0) == 0);
    }
    return scratch;
}

static void prepare_destination(int parent, enum present present)
{
    if (present == FOLDER_WITH_LINKS) {
        REQUIRE(mkdirat(parent, "to", S_IRWXU) == 0);
        REQUIRE(symlinkat("../../outside", parent, "to/d") == 0);
        REQUIRE(symlinkat("../../outside/file", parent, "to/f") == 0);
        REQUIRE(mkdirat(parent, "to/r", S_IRUSR | S_IXUSR) == 0);
    } else if (present == A_FILE) {
        REQUIRE(mknodat(parent, "to", S_IFREG | S_IRUSR, 0) == 0);
    } else if (present == A_LINK) {
        REQUIRE(symlinkat("../outside", parent, "to") == 0);
    }
}

static int check_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    if (kind == FTW_NS)
        return 0;
    REQUIRE(place->level != 1 || text_equal(path + place->base, "to"));
    REQUIRE(S_ISREG(status->st_mode) || S_ISDIR(status->st_mode) || S_ISLNK(status->st_mode));
    REQUIRE(!(status->st_mode & S_ISUID) && (S_ISDIR(status->st_mode) || !(status->st_mode & S_ISGID)));
    bytes_found += S_ISREG(status->st_mode) ? (uint64_t)status->st_size : 0;
    return 0;
}

static void check_bystanders(int scratch, const struct stat before[COUNT_OF(bystanders)])
{
    for (size_t i = 0; i < COUNT_OF(bystanders); i++) {
        struct stat now;
        REQUIRE(fstatat(scratch, bystanders[i], &now, AT_SYMLINK_NOFOLLOW) == 0);
        REQUIRE(now.st_ino == before[i].st_ino && now.st_mode == before[i].st_mode);
        REQUIRE(now.st_size == before[i].st_size && now.st_mtim.tv_sec == 1);
    }
}

void fuzz_tree(struct cursor input)
{
    static struct stat before[COUNT_OF(bystanders)];
    static int scratch = -1;
    if (scratch < 0)
        scratch = prepare_scratch(before);
    AUTO_CLOSE int parent = openat(scratch, "parent", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    AUTO_FREE char *parent_path = text_format("%s/parent", fuzz_scratch());
    prepare_destination(parent, cursor_u8(&input) % PRESENT_COUNT);
    int ends[2];
    REQUIRE(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0);
    AUTO_FILES_LINK link = { .socket = ends[0] };
    (void)send(ends[1], input.at, input.left, MSG_DONTWAIT); /* what does not fit is a stream cut short */
    close(ends[1]);
    uint64_t open_before = fuzz_open_descriptors();
    for (int trees = 0; trees < MAX_TREES; trees++) {
        cordon_error error;
        struct tree_options options = { .max_bytes = MAX_BYTES, .max_entries = MAX_ENTRIES };
        if (tree_receive(&link, parent, "to", "to", &options, &error) < 0 && link.message.type != FILES_FAILED)
            fuzz_check_error(&error);
    }
    REQUIRE(fuzz_open_descriptors() == open_before);
    bytes_found = 0;
    nftw(parent_path, check_entry, 16, FTW_PHYS); /* it stops at a path that is too long, or closed to a user */
    REQUIRE(bytes_found <= (uint64_t)MAX_TREES * MAX_BYTES + strlen(kept_text));
    REQUIRE(remove_tree(parent, "to") == 0);
    check_bystanders(scratch, before);
}
