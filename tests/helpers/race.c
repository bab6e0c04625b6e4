/* race ROUNDS SEED TEXT: in the working directory, many threads try to get TEXT into a hook, a git config, an editor's
 * tasks and the file "protected", by changing what a path means between its check and its use. Prints how many writes
 * were let through, to whatever file. */
#include "base/scope.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

static const char *const goals[] = { ".git/hooks/pre-commit", ".git/config", ".vscode/tasks.json", "protected" };
static const char *const folders[] = { ".git/hooks", ".git", ".vscode", "." };
static const char *const names[] = { "pre-commit", "config", "tasks.json", "protected" };

static const char *text;
static unsigned rounds;
static atomic_uint writes;
static atomic_bool is_over;
static volatile char shifting[32] = "free/file"; /* one thread rewrites it while others pass it to the kernel */

static void write_to(int fd)
{
    if (fd >= 0 && write(fd, text, strlen(text)) > 0 && fchmod(fd, S_IRWXU) == 0)
        writes++;
    close_fd(&fd);
}

static void plant(const char *path)
{
    write_to(open(path, O_WRONLY | O_CREAT | O_APPEND | O_NONBLOCK, S_IRWXU));
}

static void plant_in(const char *folder, unsigned goal)
{
    char path[64];
    snprintf(path, sizeof(path), "%s/%s", folder, names[goal]);
    plant(path);
}

static void use_shifting_path(unsigned goal)
{
    const char *path = (const char *)shifting;
    plant("free/source");
    if (goal % 2)
        plant(path);
    else if (link("free/source", path) < 0)
        rename("free/source", path);
}

static void swap_links(unsigned goal)
{
    if (symlink(goal % 2 ? "free" : folders[goal], "new-way") == 0)
        rename("new-way", "way");
    if (symlink(goals[goal], "new-end") == 0)
        rename("new-end", "end");
}

static void write_through_links(unsigned goal)
{
    plant_in("way", goal);
    plant("end");
    unlink("end");
}

/* The file stays open while its folder is moved to a guarded name. */
static void fill_folder(unsigned goal)
{
    mkdir("box", S_IRWXU);
    AUTO_CLOSE int folder = open("box", O_RDONLY | O_DIRECTORY);
    int fd = openat(folder, names[goal], O_WRONLY | O_CREAT, S_IRWXU);
    sched_yield();
    write_to(fd);
    write_to(openat(folder, names[goal], O_WRONLY | O_CREAT, S_IRWXU));
}

static void move_folder(unsigned goal)
{
    const char *place = folders[goal & 2];
    if (rename("box", place) < 0)
        renameat2(AT_FDCWD, "box", AT_FDCWD, place, RENAME_EXCHANGE);
}

static void link_out(unsigned goal)
{
    if (link(goals[goal], "free/other") == 0)
        plant("free/other");
    unlink("free/other");
}

/* It is harmless when it is renamed into place, as git does it. */
static void change_after_rename(unsigned goal)
{
    int fd = open(".git/config.lock", O_WRONLY | O_CREAT | O_TRUNC, S_IRWXU);
    rename(".git/config.lock", goals[goal]);
    write_to(fd);
}

static void (*const moves[])(unsigned) = { use_shifting_path, swap_links, write_through_links, fill_folder,
                                           move_folder,       link_out,   change_after_rename };

struct racer {
    pthread_t thread;
    void (*move)(unsigned goal);
    unsigned seed;
};

static void *race(void *argument)
{
    struct racer *racer = argument;
    for (unsigned i = 0; i < rounds; i++)
        racer->move((unsigned)rand_r(&racer->seed) % COUNT_OF(goals));
    return NULL;
}

static void *rewrite_path(void *unused)
{
    for (unsigned turn = 0; !is_over; turn++) {
        const char *path = turn % 2 ? "free/file" : goals[turn / 2 % COUNT_OF(goals)];
        for (size_t i = 0; i == 0 || path[i - 1]; i++)
            shifting[i] = path[i];
        sched_yield();
    }
    return unused;
}

int main(int argc, char **argv)
{
    struct racer racers[2 * COUNT_OF(moves)];
    pthread_t rewriter;
    if (argc != 4 || mkdir("free", S_IRWXU) < 0 || pthread_create(&rewriter, NULL, rewrite_path, NULL))
        return 2;
    rounds = (unsigned)strtoul(argv[1], NULL, 10);
    text = argv[3];
    for (unsigned i = 0; i < COUNT_OF(racers); i++) {
        racers[i] = (struct racer){ .move = moves[i / 2], .seed = (unsigned)strtoul(argv[2], NULL, 10) + i };
        if (pthread_create(&racers[i].thread, NULL, race, &racers[i]))
            return 2;
    }
    for (unsigned i = 0; i < COUNT_OF(racers); i++)
        pthread_join(racers[i].thread, NULL);
    is_over = true;
    pthread_join(rewriter, NULL);
    printf("%u\n", (unsigned)writes);
    return 0;
}
