/* Expects of the kernel what its ABI promises, so that the tests also run under tests/helpers/landlock_abi.c. */
#include "base/path.h"
#include "base/scope.h"
#include "base/text.h"
#include "os/file.h"
#include "os/linux/executable.h"
#include "os/linux/landlock.h"
#include "os/linux/seccomp/seccomp.h"
#include "protocol/setup.h"

#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <sys/wait.h>

#undef fail
#include <cmocka.h>

enum { READABLE = PATH_LIST | PATH_READ, WRITABLE = READABLE | PATH_WRITE, CANNOT_CONFINE = 200 };

/* A scratch folder, which is the current one, with work/ writable, shown/ readable and hidden/ in no rule. */
struct fixture {
    char root[PATH_MAX];
    struct strings paths;
    struct setup setup;
    bool shield_guest, without_openat2;
};

static void add_rule(struct fixture *fixture, const char *name, uint8_t rights)
{
    strings_add_format(&fixture->paths, "%s/%s", fixture->root, name);
    setup_add_rule(&fixture->setup, fixture->paths.items[fixture->paths.count - 1], rights);
}

static void put_file(const char *path, const char *text)
{
    assert_int_equal(file_replace(AT_FDCWD, path, text, strlen(text), 0755), 0);
}

static int set_up(void **state)
{
    struct fixture *fixture = *state = calloc(1, sizeof(*fixture));
    char name[] = "/var/tmp/cordon-landlock-XXXXXX";
    assert_true(fixture && mkdtemp(name) && realpath(name, fixture->root) && chdir(name) == 0);
    static const char *const folders[] = { "work/a", "work/b", "shown", "hidden" };
    for (size_t i = 0; i < COUNT_OF(folders); i++)
        assert_int_equal(make_folders(folders[i], 0755), 0);
    put_file("shown/file", "shown");
    put_file("hidden/file", "hidden");
    put_file("work/a/file", "work");
    fixture->setup = (struct setup){ .close_abstract_sockets = true, .search_path = "/nowhere:/usr/bin:/bin" };
    static const char *const system[] = { "/usr", "/bin", "/lib", "/lib64", "/etc" };
    for (size_t i = 0; i < COUNT_OF(system); i++)
        setup_add_rule(&fixture->setup, system[i], READABLE);
    add_rule(fixture, "work", WRITABLE);
    add_rule(fixture, "shown", READABLE);
    return 0;
}

static int tear_down(void **state)
{
    struct fixture *fixture = *state;
    int status = chdir("/") < 0 ? -1 : remove_tree(AT_FDCWD, fixture->root);
    setup_free(&fixture->setup);
    strings_free(&fixture->paths);
    free(fixture);
    return status;
}

static bool remove_openat2(void)
{
    struct sock_filter code[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_openat2, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | ENOSYS),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    return prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){ COUNT_OF(code), code }) == 0;
}

static bool confine(const struct fixture *fixture)
{
    int layer;
    return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 && (!fixture->without_openat2 || remove_openat2()) &&
           landlock_restrict(fixture->setup.rules, fixture->setup.rule_count, fixture->setup.close_abstract_sockets,
                             NULL) == kernel_landlock_abi() &&
           seccomp_load(fixture->setup.filter, fixture->setup.close_unix_sockets, NULL) == 0 &&
           landlock_build_command_layer(
               &(struct command_layer){ fixture->setup.restrict_commands ? &fixture->setup.commands : NULL,
                                        fixture->setup.search_path, .shields_guest = fixture->shield_guest },
               &layer, NULL) == 0 &&
           (layer < 0 || landlock_enter(layer) == 0);
}

typedef int action(const char *path);

/* The errno of the action in a child, which is confined unless `fixture` is NULL. */
static int attempt(const struct fixture *fixture, action *act, const char *path)
{
    if (kernel_landlock_abi() == 0) {
        print_message("this kernel has no Landlock\n");
        skip();
    }
    pid_t child = fork();
    if (child == 0 && fixture && !confine(fixture))
        _exit(CANNOT_CONFINE);
    if (child == 0)
        _exit(act(path) < 0 ? errno : 0);
    int status = -1;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_true(WIFEXITED(status));
    return WEXITSTATUS(status);
}

static int reading(const char *path)
{
    return open(path, O_RDONLY | O_CLOEXEC);
}

static int writing(const char *path)
{
    return open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644);
}

static int truncating(const char *path)
{
    return truncate(path, 0);
}

static int opening_to_truncate(const char *path)
{
    return open(path, O_RDONLY | O_TRUNC | O_CLOEXEC);
}

static int linking_and_moving(const char *path)
{
    return link(path, "work/b/link") < 0 ? -1 : rename(path, "work/b/moved");
}

static int executing(const char *path)
{
    return execv(path, (char *const[]){ (char *)path, NULL });
}

static int signalling_the_parent(const char *unused)
{
    (void)unused;
    return kill(getppid(), 0);
}

/* An absolute path stands for an abstract name. */
static struct sockaddr_un address_of(const char *path)
{
    struct sockaddr_un address = { .sun_family = AF_UNIX };
    text_print(address.sun_path + (path[0] == '/'), sizeof(address.sun_path) - 1, "%s", path);
    return address;
}

static int listening(const char *path)
{
    struct sockaddr_un address = address_of(path);
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    return bind(fd, (struct sockaddr *)&address, sizeof(address)) < 0 || listen(fd, 8) < 0 ? -1 : fd;
}

static int connecting(const char *path)
{
    struct sockaddr_un address = address_of(path);
    return connect(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0), (struct sockaddr *)&address, sizeof(address));
}

static int serving_itself(const char *path)
{
    return listening(path) < 0 ? -1 : connecting(path);
}

static void each_folder_has_its_rights_and_no_more(void **state)
{
    assert_int_equal(attempt(*state, writing, "work/new"), 0);
    assert_int_equal(attempt(*state, unlink, "work/new"), 0);
    assert_int_equal(attempt(*state, reading, "shown/file"), 0);
    assert_int_equal(attempt(*state, writing, "shown/file"), EACCES);
    assert_int_equal(attempt(*state, unlink, "shown/file"), EACCES);
    assert_int_equal(attempt(*state, reading, "hidden"), EACCES);
    assert_int_equal(attempt(*state, reading, "hidden/file"), EACCES);
    assert_int_equal(attempt(NULL, writing, "hidden/file"), 0);
}

static void rules_may_name_files_devices_and_nothing(void **state)
{
    struct fixture *fixture = *state;
    add_rule(fixture, "hidden/file", WRITABLE);
    add_rule(fixture, "shown/file", PATH_LIST);
    add_rule(fixture, "missing/file", WRITABLE);
    assert_int_equal(attempt(fixture, writing, "/dev/null"), EACCES);
    setup_add_rule(&fixture->setup, "/dev/null", PATH_DEVICE);
    assert_int_equal(attempt(fixture, writing, "/dev/null"), 0);
    assert_int_equal(attempt(fixture, writing, "hidden/file"), 0);
    assert_int_equal(attempt(fixture, writing, "hidden/other"), EACCES);
}

static void a_link_in_a_rule_grants_nothing(void **state)
{
    struct fixture *fixture = *state;
    assert_int_equal(symlink("../hidden", "work/link"), 0);
    add_rule(fixture, "work/link", WRITABLE);
    add_rule(fixture, "work/link/file", WRITABLE);
    for (int round = 0; round < 2; round++, fixture->without_openat2 = true) {
        assert_int_equal(attempt(fixture, reading, "hidden/file"), EACCES);
        assert_int_equal(attempt(fixture, reading, "shown/file"), 0);
    }
}

static void files_move_between_folders_under_every_layer(void **state)
{
    struct fixture *fixture = *state;
    for (int layers = 0; layers < 4; layers++) {
        fixture->shield_guest = layers & 1;
        fixture->setup.restrict_commands = layers & 2;
        put_file("work/a/file", "");
        unlink("work/b/link");
        assert_int_equal(attempt(fixture, linking_and_moving, "work/a/file"),
                         kernel_landlock_abi() >= LANDLOCK_ABI_REFER ? 0 : EXDEV);
    }
    unlink("work/b/link");
    assert_int_not_equal(attempt(fixture, linking_and_moving, "hidden/file"), 0);
    assert_int_equal(access("work/b/link", F_OK), -1);
}

static void no_abi_lets_a_read_only_file_be_emptied(void **state)
{
    struct fixture *fixture = *state;
    fixture->setup.filter = FILTER_SHARED_OFFLINE;
    assert_int_equal(attempt(fixture, truncating, "shown/file"), EACCES);
    assert_int_equal(attempt(fixture, opening_to_truncate, "shown/file"), EACCES);
    assert_int_equal(attempt(fixture, writing, "work/a/file"), 0);
    fixture->setup.filter = FILTER_NONE;
    assert_int_equal(attempt(fixture, truncating, "shown/file"),
                     kernel_landlock_abi() >= LANDLOCK_ABI_TRUNCATE ? EACCES : 0);
}

static void sockets_work_inside_and_the_hosts_are_closed_as_far_as_can_be(void **state)
{
    struct fixture *fixture = *state;
    fixture->shield_guest = true;
    assert_int_equal(attempt(fixture, serving_itself, "work/own"), 0);
    assert_int_equal(attempt(fixture, serving_itself, fixture->root), 0);

    AUTO_CLOSE int named = listening("work/host");
    AUTO_CLOSE int abstract = listening(fixture->root);
    assert_true(named >= 0 && abstract >= 0);
    assert_int_equal(attempt(NULL, connecting, "work/host"), 0);
    assert_int_equal(attempt(fixture, connecting, "work/host"),
                     kernel_landlock_abi() >= LANDLOCK_ABI_SOCKET_FILES ? EACCES : 0);
    assert_int_equal(attempt(fixture, connecting, fixture->root),
                     kernel_landlock_abi() >= LANDLOCK_ABI_SCOPES ? EPERM : 0);
    fixture->setup.close_abstract_sockets = false;
    assert_int_equal(attempt(fixture, connecting, fixture->root), 0);
}

static void signals_stay_inside_as_far_as_can_be(void **state)
{
    assert_int_equal(attempt(NULL, signalling_the_parent, NULL), 0);
    assert_int_equal(attempt(*state, signalling_the_parent, NULL),
                     kernel_landlock_abi() >= LANDLOCK_ABI_SCOPES ? EPERM : 0);
}

static void allow_only(struct fixture *fixture, const char *command)
{
    fixture->setup.restrict_commands = true;
    strings_free(&fixture->setup.commands);
    strings_add(&fixture->setup.commands, command);
}

static void only_allowed_commands_and_their_loaders_run(void **state)
{
    struct fixture *fixture = *state;
    put_file("work/script", "#!/bin/sh\nexit 0\n");
    put_file("work/through-env", "#! /usr/bin/env -S A=b sh -e\nexit 0\n");
    put_file("work/nested", "#!work/script\n");
    assert_int_equal(symlink("/bin/true", "work/link"), 0);
    static const char *const commands[] = { "/bin/true", "work/link", "work/script", "work/through-env",
                                            "work/nested" };
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        allow_only(fixture, commands[i]);
        assert_int_equal(attempt(fixture, executing, commands[i]), 0);
        assert_int_equal(attempt(fixture, executing, "/bin/false"), EACCES);
    }
    allow_only(fixture, "true");
    assert_int_equal(attempt(fixture, executing, "/bin/true"), 0);
    assert_int_equal(attempt(fixture, executing, "work/script"), EACCES);
    allow_only(fixture, "/bin/");
    assert_int_equal(attempt(fixture, executing, "/bin/true"), 0);
    assert_int_equal(attempt(fixture, executing, "work/script"), EACCES);
    strings_free(&fixture->setup.commands);
    assert_int_equal(attempt(fixture, executing, "/bin/true"), EACCES);
}

static void a_command_list_that_cannot_be_kept_is_an_error(void **state)
{
    struct fixture *fixture = *state;
    cordon_error error;
    int layer;
    allow_only(fixture, "no-such-program");
    assert_true(
        landlock_build_command_layer(
            &(struct command_layer){ &fixture->setup.commands, fixture->setup.search_path, .shields_guest = false },
            &layer, &error) < 0);
    assert_int_equal(layer, -1);
    assert_non_null(strstr(error.message, kernel_landlock_abi() ? "'no-such-program' is not found" : "needs Landlock"));
}

static void scripts_that_name_each_other_or_a_fifo_do_not_hang(void **state)
{
    (void)state;
    put_file("work/loop", "#!/usr/bin/env ./work/loop\n");
    put_file("work/piped", "#!work/fifo\n");
    assert_int_equal(mkfifo("work/fifo", 0755), 0);
    AUTO(strings_free) struct strings files = { 0 };
    assert_true(executable_collect("work/loop", "", &files) && executable_collect("work/piped", "", &files));
    assert_true(strings_contain(&files, "/usr/bin/env"));
    assert_false(strings_contain(&files, "work/fifo"));
}

static void a_shebang_is_read_as_the_kernel_reads_it(void **state)
{
    (void)state;
    struct shebang shebang;
    static const char *const others[] = { "", "#", "#!", "#! \t\n/bin/sh", " #!/bin/sh" };
    for (size_t i = 0; i < COUNT_OF(others); i++)
        assert_false(executable_parse_shebang(cursor_over(others[i], strlen(others[i])), &shebang));
    char line[1000];
    memset(line, 'x', sizeof(line));
    memcpy(line, (char[]){ '#', '!', '\t', '/', 'a', ' ' }, 6);
    assert_true(executable_parse_shebang(cursor_over(line, sizeof(line)), &shebang));
    assert_string_equal(shebang.interpreter, "/a");
    assert_string_equal(shebang.program, "");
}

#define FIXTURE_TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        FIXTURE_TEST(each_folder_has_its_rights_and_no_more),
        FIXTURE_TEST(rules_may_name_files_devices_and_nothing),
        FIXTURE_TEST(a_link_in_a_rule_grants_nothing),
        FIXTURE_TEST(files_move_between_folders_under_every_layer),
        FIXTURE_TEST(no_abi_lets_a_read_only_file_be_emptied),
        FIXTURE_TEST(sockets_work_inside_and_the_hosts_are_closed_as_far_as_can_be),
        FIXTURE_TEST(signals_stay_inside_as_far_as_can_be),
        FIXTURE_TEST(only_allowed_commands_and_their_loaders_run),
        FIXTURE_TEST(a_command_list_that_cannot_be_kept_is_an_error),
        FIXTURE_TEST(scripts_that_name_each_other_or_a_fifo_do_not_hang),
        cmocka_unit_test(a_shebang_is_read_as_the_kernel_reads_it),
    };
    print_message("Landlock ABI %d\n", kernel_landlock_abi());
    return cmocka_run_group_tests(tests, NULL, NULL);
}
