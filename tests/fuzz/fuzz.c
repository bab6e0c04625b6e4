#include "fuzz.h"

#include "base/text.h"
#include "os/file.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/landlock.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

static const struct target {
    const char *name;
    void (*run)(struct cursor input);
} targets[] = {
    { "answer", fuzz_answer },     { "bodies", fuzz_bodies },
    { "broker", fuzz_broker },     { "channel", fuzz_channel },
    { "compose", fuzz_compose },   { "documents", fuzz_documents },
    { "envd", fuzz_envd },         { "git", fuzz_git },
    { "guard", fuzz_guard },       { "learn", fuzz_learn },
    { "mcp", fuzz_mcp },           { "network", fuzz_network },
    { "policy", fuzz_policy },     { "proxy", fuzz_proxy },
    { "receipt", fuzz_receipt },   { "registries", fuzz_registries },
    { "rewriter", fuzz_rewriter }, { "ssh", fuzz_ssh },
    { "terminal", fuzz_terminal }, { "tree", fuzz_tree },
    { "tunnel", fuzz_tunnel },
};

static const struct target *target;
static char scratch[PATH_MAX];

void fuzz_fail(const char *file, int line, const char *condition)
{
    fprintf(stderr, "%s:%d: this does not hold: %s\n", file, line, condition);
    abort();
}

const char *fuzz_scratch(void)
{
    return scratch;
}

char *fuzz_text(struct cursor input)
{
    char *text = strndup(input.left ? (const char *)input.at : "", input.left);
    REQUIRE(text);
    return text;
}

void *fuzz_exact_copy(const void *bytes, size_t size)
{
    void *copy = malloc(size ? size : 1);
    REQUIRE(copy);
    return size ? memcpy(copy, bytes, size) : copy;
}

bool fuzz_same(const struct buffer *a, const struct buffer *b)
{
    return a->size == b->size && (!a->size || memcmp(a->data, b->data, a->size) == 0);
}

void fuzz_check_error(const cordon_error *error)
{
    REQUIRE(error->code > CORDON_OK && error->code <= CORDON_ERROR_SYSTEM);
    REQUIRE(error->message[0] && memchr(error->message, '\0', sizeof(error->message)));
}

uint64_t fuzz_open_descriptors(void)
{
    struct pollfd all[64];
    uint64_t open = 0;
    for (size_t i = 0; i < COUNT_OF(all); i++)
        all[i] = (struct pollfd){ .fd = (int)i };
    REQUIRE(poll(all, COUNT_OF(all), 0) >= 0);
    for (size_t i = 0; i < COUNT_OF(all); i++)
        open |= (uint64_t) !(all[i].revents & POLLNVAL) << i;
    return open;
}

/* Should a target find a way out of its destination, that leads no further than the working directory. */
static void confine_writes(void)
{
    const uint64_t reading = LANDLOCK_ACCESS_FS_EXECUTE | LANDLOCK_ACCESS_FS_READ_FILE | LANDLOCK_ACCESS_FS_READ_DIR;
    const uint64_t writing = ((LANDLOCK_ACCESS_FS_MAKE_SYM << 1) - 1) & ~reading;
    AUTO_CLOSE int rules = (int)syscall(SYS_landlock_create_ruleset, &writing, sizeof(writing), 0);
    AUTO_CLOSE int here = open(".", O_PATH | O_CLOEXEC);
    if (rules < 0)
        return;
    struct landlock_path_beneath_attr rule = { .allowed_access = writing, .parent_fd = here };
    REQUIRE(syscall(SYS_landlock_add_rule, rules, LANDLOCK_RULE_PATH_BENEATH, &rule, 0) == 0);
    REQUIRE(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 && syscall(SYS_landlock_restrict_self, rules, 0) == 0);
}

static void remove_scratch(void)
{
    remove_tree(AT_FDCWD, scratch);
}

int LLVMFuzzerInitialize(const int *argc, char ***argv)
{
    const char *name = *argc > 1 ? text_after((*argv)[1], "--target=") : NULL;
    for (size_t i = 0; i < COUNT_OF(targets); i++)
        if (text_equal(name, targets[i].name))
            target = &targets[i];
    if (!target) {
        for (size_t i = 0; i < COUNT_OF(targets); i++)
            puts(targets[i].name);
        fprintf(stderr, "Give --target=NAME first, with one of these names.\n");
        exit(2);
    }
    char template[] = "scratch-XXXXXX";
    REQUIRE(mkdtemp(template) && realpath(template, scratch) && atexit(remove_scratch) == 0);
    REQUIRE(setenv("HOME", scratch, 1) == 0);
    unsetenv("XDG_CONFIG_HOME");
    unsetenv("XDG_STATE_HOME");
    unsetenv("CORDON_STATE_DIR");
    signal(SIGPIPE, SIG_IGN);
    confine_writes();
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    target->run(cursor_over(bytes, size));
    return 0;
}
