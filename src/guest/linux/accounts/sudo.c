/* The `sudo` of a sandbox with a private root. It is an ordinary program, with no right that its caller lacks: see
 * root_namespace.h. It becomes the command, so signals, job control and the exit status need no passing on. */
#include "base/buffer.h"
#include "base/scope.h"
#include "base/text.h"
#include "guest/linux/accounts/sudo_options.h"
#include "os/helper.h"
#include "os/linux/identity.h"
#include "os/linux/privileges.h"
#include "os/sandbox_root.h"

#include <ctype.h>
#include <err.h>
#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#define SYSTEM_SEARCH_PATH "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

static void gain_capabilities(void)
{
    if (has_capability(CAP_SETUID))
        return;
    AUTO_CLOSE int namespace = open(SANDBOX_ROOT_NAMESPACE, O_RDONLY | O_CLOEXEC);
    if (namespace < 0)
        err(1, "this sudo works only in a sandbox with --private-root: " SANDBOX_ROOT_NAMESPACE);
    if (setns(namespace, CLONE_NEWUSER) < 0)
        errx(1, errno == EINVAL ? "within sudo, only root may use sudo again"
                                : "only the sandbox's default account and root may use sudo");
    if (identity_bound_capabilities(CAPABILITIES_OF_ROOT) < 0)
        err(1, "cannot give up capabilities");
}

static const char *without_hash(const char *name)
{
    return name + (name[0] == '#');
}

static void find_target(const struct sudo_options *options, const struct account *caller, struct account *target)
{
    const char *name = options->user ? without_hash(options->user) : options->group ? caller->name : "0";
    if (account_find(name, target) < 0)
        errx(1, "unknown user %s", name);
    if (options->group && account_find_group(without_hash(options->group), &target->gid) < 0)
        errx(1, "unknown group %s", options->group);
    if (options->keeps_groups)
        target->group_count = 0;
}

static void set_variable(const char *name, const char *value)
{
    if (!value || setenv(name, value, 1) < 0)
        errx(1, "out of memory");
}

/* The system's programs come first, as with the real one: the caller's toolchains are read-only. */
static void set_search_path(void)
{
    const char *own = getenv("PATH");
    if (own && text_after(own, SYSTEM_SEARCH_PATH))
        return;
    AUTO_FREE char *path = text_format(SYSTEM_SEARCH_PATH "%s%s", own && own[0] ? ":" : "", own ? own : "");
    set_variable("PATH", path);
}

/* The rest stays, since it names the sandbox's package registries and certificates. */
static void set_variables(const struct sudo_options *options, const struct account *caller,
                          const struct account *target)
{
    char digits[DECIMAL_SIZE];
    set_variable("SUDO_USER", caller->name);
    set_variable("SUDO_UID", text_decimal(getuid(), digits));
    set_variable("SUDO_GID", text_decimal(getgid(), digits));
    set_variable("USER", target->name);
    set_variable("LOGNAME", target->name);
    if (!options->keeps_home || options->sets_home || options->login)
        set_variable("HOME", target->home);
    if (options->login)
        set_variable("SHELL", target->shell);
    if (target->uid != caller->uid)
        unsetenv("XDG_RUNTIME_DIR");
    set_search_path();
    for (char **assignment = options->assignments; assignment < options->command; assignment++)
        if (putenv(*assignment) != 0)
            errx(1, "out of memory");
}

/* As the real one does, this leaves variables for the shell to expand. */
static char *quote_for_shell(char *const *words)
{
    struct buffer text = { 0 };
    for (; *words; words++) {
        for (const char *at = *words; *at; at++) {
            bool is_plain = isalnum((unsigned char)*at) || strchr("_-$", *at) || (*at & 0x80);
            buffer_add_format(&text, *at == '\n' ? "'%c'" : is_plain ? "%c" : "\\%c", *at);
        }
        buffer_add_text(&text, **words ? " " : "'' ");
    }
    if (text.failed)
        errx(1, "out of memory");
    return buffer_take(&text);
}

static _Noreturn void execute(const struct sudo_options *options, const struct account *target)
{
    const char *program = options->command[0];
    if (options->login || options->shell) {
        AUTO_FREE char *script = program ? quote_for_shell(options->command) : NULL;
        const char *chosen = options->login ? NULL : getenv("SHELL");
        char name[PATH_MAX];
        program = chosen && chosen[0] ? chosen : target->shell;
        text_print(name, sizeof(name), "%s%s", options->login ? "-" : "", basename(program));
        execlp(program, name, script ? "-c" : NULL, script, NULL);
    } else {
        execvp(program, options->command);
    }
    if (errno == ENOENT)
        errx(1, "%s: command not found", program);
    err(1, "%s", program);
}

static int report(const struct sudo_options *options)
{
    if (options->action == SUDO_LIST)
        puts(options->command[0] ? options->command[0] : "    (ALL : ALL) NOPASSWD: ALL");
    else if (options->action != SUDO_NOTHING)
        (void)fputs(options->action == SUDO_HELP ? sudo_usage : "Sudo for Cordon's private root\n", stdout);
    return 0;
}

int sudo_main(int argc, char **argv)
{
    struct sudo_options options;
    struct account caller;
    struct account target;
    char digits[DECIMAL_SIZE];
    if (!sudo_options_read(argc, argv, &options))
        return 1;
    if (options.action != SUDO_VERSION && options.action != SUDO_HELP)
        gain_capabilities();
    if (options.action != SUDO_RUN)
        return report(&options);
    if (account_find(text_decimal(getuid(), digits), &caller) < 0)
        err(1, "cannot read /etc/passwd");
    find_target(&options, &caller, &target);
    set_variables(&options, &caller, &target);
    if (identity_become(&target) < 0)
        err(1, "cannot become %s", target.name);
    umask(umask(0) | S_IWGRP | S_IWOTH);
    if (options.directory ? chdir(options.directory) < 0 : options.login && chdir(target.home) < 0 && chdir("/") < 0)
        err(1, "cannot change to %s", options.directory ? options.directory : target.home);
    pid_t child = options.in_background ? fork() : 0;
    if (child < 0)
        err(1, "cannot start a process");
    if (child == 0)
        execute(&options, &target);
    return 0;
}
