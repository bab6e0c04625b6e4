/* restrict [--widen-later] FOLDER... -- COMMAND [ARG...]
 * Runs a command under a Landlock ruleset that lets it change files only beneath the folders, as other sandboxes do.
 * With --widen-later, "/" is added to the ruleset once that has been entered, which must make no difference. */
#include <err.h>
#include <fcntl.h>
#include <linux/landlock.h>
#include <stdbool.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    EXIT_HELPER_FAILED = 99,
    CHANGES = LANDLOCK_ACCESS_FS_WRITE_FILE | LANDLOCK_ACCESS_FS_REMOVE_DIR | LANDLOCK_ACCESS_FS_REMOVE_FILE |
              LANDLOCK_ACCESS_FS_MAKE_DIR | LANDLOCK_ACCESS_FS_MAKE_REG | LANDLOCK_ACCESS_FS_MAKE_SOCK |
              LANDLOCK_ACCESS_FS_MAKE_FIFO | LANDLOCK_ACCESS_FS_MAKE_SYM | LANDLOCK_ACCESS_FS_REFER,
};

static void allow(int ruleset, const char *folder)
{
    struct landlock_path_beneath_attr rule = { CHANGES, open(folder, O_PATH | O_CLOEXEC) };
    if (syscall(SYS_landlock_add_rule, ruleset, LANDLOCK_RULE_PATH_BENEATH, &rule, 0) < 0)
        err(EXIT_HELPER_FAILED, "allow %s", folder);
}

int main(int argc, char **argv)
{
    const struct landlock_ruleset_attr handled = { .handled_access_fs = CHANGES };
    bool widens = argc > 1 && strcmp(argv[1], "--widen-later") == 0;
    int ruleset = (int)syscall(SYS_landlock_create_ruleset, &handled, sizeof(handled), 0);
    int at = 1 + widens;
    for (; at < argc && strcmp(argv[at], "--") != 0; at++)
        allow(ruleset, argv[at]);
    if (at + 1 >= argc)
        errx(EXIT_HELPER_FAILED, "usage: restrict [--widen-later] FOLDER... -- COMMAND [ARG...]");
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0 || syscall(SYS_landlock_restrict_self, ruleset, 0) < 0)
        err(EXIT_HELPER_FAILED, "enter the ruleset");
    if (widens)
        allow(ruleset, "/");
    execvp(argv[at + 1], argv + at + 1);
    err(EXIT_HELPER_FAILED, "run %s", argv[at + 1]);
}
