#include "guest/command_spawn.h"

#include "base/list.h"
#include "base/path.h"
#include "base/scope.h"
#include "guest/confine.h"
#include "guest/intercept.h"
#include "guest/learning.h"
#include "guest/program.h"
#include "os/vfork.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>

enum { SHELL_WORDS = 3 };

/* The child shares the slot's memory, which is how a failure gets back. */
struct child {
    const struct command_spawn *spawn;
    struct ending *ending;
    char **script_argv; /* room for SHELL_WORDS before the arguments */
    char *program;      /* if it has been found already */
};

static int enter_filter(const struct command_spawn *spawn)
{
    return intercept_enter_command(spawn->slot);
}

static int join_limits(const struct command_spawn *spawn)
{
    if (guest_join_limits(spawn->join_fds, spawn->join_count) < 0 ||
        setrlimit(RLIMIT_NPROC, &spawn->walls->processes) < 0)
        return -1;
    return 0;
}

static int lead_group(const struct command_spawn *spawn)
{
    return setpgid(0, 0) < 0 || (spawn->terminal >= 0 && tcsetpgrp(spawn->terminal, getpid()) < 0) ? -1 : 0;
}

static int connect_streams(const struct command_spawn *spawn)
{
    for (int i = 0; i < 3; i++)
        if (spawn->streams[i] >= 0 && dup2(spawn->streams[i], i) < 0)
            return -1;
    return 0;
}

/* By way of numbers above them all, since one may be wanted where another now is. */
static int place_kept_descriptors(const struct command_spawn *spawn)
{
    const struct command *command = spawn->command;
    int copies[KEPT_MAX_COUNT];
    int above = 0;
    for (size_t i = 0; i < command->kept_count; i++)
        above = command->kept[i].number < above ? above : command->kept[i].number + 1;
    for (size_t i = 0; i < command->kept_count; i++)
        if ((copies[i] = fcntl(spawn->kept[i], F_DUPFD_CLOEXEC, above)) < 0)
            return -1;
    for (size_t i = 0; i < command->kept_count; i++)
        if (dup2(copies[i], command->kept[i].number) < 0)
            return -1;
    return 0;
}

static int limit_files(const struct command_spawn *spawn)
{
    if (spawn->command->has_umask)
        umask(spawn->command->umask & ACCESSPERMS);
    return setrlimit(RLIMIT_NOFILE, &spawn->walls->open_files);
}

static int enter_directory(const struct command_spawn *spawn)
{
    return spawn->command->cwd && !learning_is_on() ? chdir(spawn->command->cwd) : 0;
}

static int enter_account(const struct command_spawn *spawn)
{
    return spawn->account ? accounts_enter_command(spawn->account) : 0;
}

static int enter_ruleset(const struct command_spawn *spawn)
{
    return confine_command(spawn->walls);
}

static int restore_signals(const struct command_spawn *spawn)
{
    sigset_t none;
    for (int number = 1; number <= 64; number++)
        if (spawn->command->ignored_signals >> (number - 1) & 1)
            (void)signal(number, SIG_IGN);
    sigemptyset(&none);
    return sigprocmask(SIG_SETMASK, &none, NULL);
}

static const struct {
    const char *action;
    int (*run)(const struct command_spawn *spawn);
} steps[] = {
    { "enter the command's system call filter", enter_filter }, /* while a descriptor is sure to be free */
    { "enter the limits", join_limits },                        /* early, so that all the rest is charged to them */
    { "lead a process group", lead_group },
    { "connect the streams", connect_streams },
    { "enter the working directory", enter_directory },
    { "become the user", enter_account }, /* after the directory, which may be closed to it */
    { "enter the command's Landlock layer", enter_ruleset },
    { "pass the kept descriptors", place_kept_descriptors }, /* after each use of one that they may replace */
    { "limit the open files", limit_files },
    { "restore the signals", restore_signals }, /* last: taking the terminal needs SIGTTOU blocked */
};

static bool is_text(const char *path)
{
    char head[64];
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t size = fd < 0 ? -1 : read(fd, head, sizeof(head));
    return size >= 0 && !memchr(head, '\0', (size_t)size);
}

static void execute(const struct child *child, char *path)
{
    static char *no_variables[] = { NULL };
    const struct command *command = child->spawn->command;
    char **env = command->env.items ? command->env.items : no_variables;
    program_execute(path, command->argv.items, env);
    if (errno != ENOEXEC)
        return;
    /* As execvp and every shell do, for a script without "#!". If this process cannot look into it, the shell does. */
    char **argv = child->script_argv;
    argv[SHELL_WORDS] = path;
    if (!program_may_open_files()) {
        argv[1] = "-c";
        argv[2] = "case $0 in /*) exec \"$0\" \"$@\";; *) exec \"./$0\" \"$@\";; esac";
    } else if (is_text(path)) {
        argv += SHELL_WORDS - 1;
    } else {
        argv = NULL;
    }
    if (argv)
        program_execute(argv[0] = "/bin/sh", argv, env);
    errno = ENOEXEC;
}

/* Without stat: see program_may_open_files. There is room for one more byte. */
static bool is_file(char *path)
{
    char *end = path + strlen(path);
    if (access(path, F_OK) < 0)
        return false;
    memcpy(end, "/", 2);
    bool is_folder = access(path, F_OK) == 0;
    *end = '\0';
    return !is_folder;
}

/* Unlike execvp, this takes a folder that cannot be entered for one that lacks the program. */
static void search_and_execute(const struct child *child)
{
    char *name = child->spawn->command->argv.items[0];
    const char *at = strings_value(&child->spawn->command->env, "PATH");
    int cause = ENOENT;
    if (child->program || strchr(name, '/')) {
        execute(child, child->program ? child->program : name);
        return;
    }
    for (size_t name_size = strlen(name) + 1; at && name[0]; at = strchr(at, ':'), at += at != NULL) {
        char path[PATH_MAX];
        size_t length = strcspn(at, ":");
        if (length + 2 + name_size > sizeof(path))
            continue;
        memcpy(path, at, length);
        if (length)
            path[length++] = '/';
        memcpy(path + length, name, name_size);
        if (!is_file(path))
            continue;
        execute(child, path);
        if ((cause = errno) != EACCES)
            break;
    }
    errno = cause;
}

static int run_child(void *argument)
{
    const struct child *child = argument;
    size_t done = 0;
    while (done < COUNT_OF(steps) && steps[done].run(child->spawn) == 0)
        done++;
    if (done == COUNT_OF(steps))
        search_and_execute(child);
    child->ending->start_errno = (uint32_t)errno;
    child->ending->start_step = done < COUNT_OF(steps) ? steps[done].action : "";
    return 127;
}

pid_t command_spawn(const struct command_spawn *spawn, struct ending *ending)
{
    const struct strings *argv = &spawn->command->argv;
    AUTO_FREE char **script_argv = calloc(SHELL_WORDS + argv->count + 1, sizeof(char *));
    char program[PATH_MAX];
    struct child child = { spawn, ending, script_argv, learning_is_on() ? program : NULL };
    pid_t pid = -1;
    int cause = child.program ? learning_find_program(spawn->command, program) : 0;
    if (cause) {
        *ending = (struct ending){ .start_errno = (uint32_t)cause, .start_step = "" };
        return -1;
    }
    if (script_argv) {
        memcpy(script_argv + SHELL_WORDS, argv->items, argv->count * sizeof(char *));
        pid = vfork_run(run_child, &child);
    }
    if (pid < 0)
        *ending = (struct ending){ .start_errno = (uint32_t)errno, .start_step = "start a process" };
    else if (ending->start_errno)
        waitpid(pid, NULL, 0);
    return ending->start_errno ? -1 : pid;
}
