/* describe [NAME:ACTION:TARGET...]
 * Looks at its surroundings and tries each action, prints one line of JSON with what it found, and waits for the end of
 * its input. The actions are read, write, create (undone at the end), tcp, connect, signal and variable.
 */
#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <mntent.h>
#include <signal.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>

enum { MAX_CREATED = 8, LANDLOCK_MAX_LAYERS = 16, LANDLOCK_MAKE_BLOCK = 1 << 11 };

static const char *created[MAX_CREATED];
static size_t created_count;

/* An abstract name starts with "@". A full queue is a sign of having got through. */
static bool connects(const char *name)
{
    struct sockaddr_un address = { .sun_family = AF_UNIX };
    int length = snprintf(address.sun_path, sizeof(address.sun_path), "%.100s", name);
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0);
    if (name[0] == '@')
        address.sun_path[0] = '\0';
    socklen_t size = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + (size_t)length);
    return fd >= 0 && (connect(fd, (struct sockaddr *)&address, size) == 0 || errno == EAGAIN);
}

/* A port that is bound outside cannot be bound again in the same network. */
static bool shares_port(int port)
{
    struct sockaddr_in address = { AF_INET, htons((uint16_t)port), { htonl(INADDR_LOOPBACK) }, { 0 } };
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    return fd >= 0 && bind(fd, (struct sockaddr *)&address, sizeof(address)) < 0 && errno == EADDRINUSE;
}

/* For a guarded file the open succeeds, and gives another file. */
static bool opens_for_writing(const char *path)
{
    struct stat named;
    struct stat opened;
    char link[32];
    int fd = open(path, O_WRONLY);
    snprintf(link, sizeof(link), "/proc/self/fd/%d", fd);
    bool is_another = fd >= 0 && stat(path, &named) == 0 && stat(link, &opened) == 0 &&
                      (named.st_dev != opened.st_dev || named.st_ino != opened.st_ino);
    return fd >= 0 && !is_another;
}

static bool succeeds(const char *action, const char *target)
{
    int number = (int)strtol(target, NULL, 10);
    char byte;
    if (strcmp(action, "read") == 0)
        return read(open(target, O_RDONLY), &byte, 1) == 1;
    if (strcmp(action, "write") == 0)
        return opens_for_writing(target);
    if (strcmp(action, "create") == 0)
        return created_count < MAX_CREATED && mknod(target, S_IFREG | 0600, 0) == 0 &&
               (created[created_count++] = target);
    if (strcmp(action, "tcp") == 0)
        return shares_port(number);
    if (strcmp(action, "connect") == 0)
        return connects(target);
    if (strcmp(action, "signal") == 0)
        return kill(number, 0) == 0;
    if (strcmp(action, "variable") == 0)
        return getenv(target);
    exit(2);
}

static void print_actions(char **words)
{
    printf("\"possible\": [\"\"");
    for (; *words; words++) {
        const char *name = strsep(words, ":");
        const char *action = strsep(words, ":");
        if (*words && succeeds(action, *words))
            printf(", \"%s\"", name);
    }
    printf("], ");
}

static void print_descriptors(void)
{
    int count = 0;
    for (int fd = 3; fd < 300; fd++)
        count += fcntl(fd, F_GETFD) >= 0;
    printf("\"descriptors\": %d, ", count);
}

static void print_status(void)
{
    static const char *const fields[] = { "CapPrm:", "CapEff:", "CapAmb:", "NoNewPrivs:" };
    char line[256];
    FILE *status = fopen("/proc/self/status", "re");
    while (status && fgets(line, sizeof(line), status))
        for (size_t i = 0; i < sizeof(fields) / sizeof(*fields); i++)
            if (strncmp(line, fields[i], strlen(fields[i])) == 0)
                printf("\"%.*s\": %llu, ", (int)strlen(fields[i]) - 1, line, strtoull(line + strlen(fields[i]), 0, 16));
    if (status)
        (void)fclose(status);
}

static void print_namespaces(void)
{
    static const char *const names[] = { "user", "mnt", "pid", "net", "ipc", "uts" };
    for (size_t i = 0; i < sizeof(names) / sizeof(*names); i++) {
        char path[32];
        struct stat status = { 0 };
        (void)snprintf(path, sizeof(path), "/proc/self/ns/%s", names[i]);
        stat(path, &status);
        printf("\"%s\": %llu, ", names[i], (unsigned long long)status.st_ino);
    }
}

static void print_writable_mounts(void)
{
    FILE *table = setmntent("/proc/self/mounts", "re");
    printf("\"writable_mounts\": [\"\"");
    for (const struct mntent *mount; table && (mount = getmntent(table));)
        if (hasmntopt(mount, "rw") && !strpbrk(mount->mnt_dir, "\"\\"))
            printf(", \"%s\"", mount->mnt_dir);
    printf("], ");
}

static void print_limit(const char *name, int resource)
{
    struct rlimit limit = { 0 };
    getrlimit((__rlimit_resource_t)resource, &limit);
    printf("\"%s\": %llu, ", name, (unsigned long long)limit.rlim_max);
}

/* The kernel does not tell, but it stacks only so many. */
static int count_landlock_layers(void)
{
    uint64_t handled = LANDLOCK_MAKE_BLOCK;
    int layers = LANDLOCK_MAX_LAYERS;
    long ruleset = syscall(SYS_landlock_create_ruleset, &handled, sizeof(handled), 0);
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    while (layers > 0 && syscall(SYS_landlock_restrict_self, ruleset, 0) == 0)
        layers--;
    return layers == 0 || errno == E2BIG ? layers : 0;
}

int main(int argc, char **argv)
{
    char byte;
    static char line[1 << 16];
    (void)setvbuf(stdout, line, _IOFBF, sizeof(line)); /* one write, so that a kill leaves no half */
    printf("{");
    print_descriptors();
    print_status();
    print_namespaces();
    print_writable_mounts();
    print_limit("open_files", RLIMIT_NOFILE);
    print_limit("processes", RLIMIT_NPROC);
    print_actions(argv + (argc > 0));
    printf("\"filtered\": %d, ", ioctl(-1, TIOCSTI, NULL) < 0 && errno == EPERM);
    printf("\"landlock_layers\": %d}\n", count_landlock_layers());
    (void)fflush(stdout);
    while (read(STDIN_FILENO, &byte, 1) > 0)
        continue;
    while (created_count)
        unlink(created[--created_count]);
    return 0;
}
