/* calls SUBJECT
 * Makes a series of system calls, and prints "NAME ok" or "NAME ERRNO" for each. The tests build it themselves, as a
 * 64-bit and as a 32-bit program. */
#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/openat2.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/sendfile.h>
#include <sys/shm.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <sys/xattr.h>
#include <time.h>
#include <unistd.h>

enum { FCHMODAT2 = 452, SETID_MODE = 06755 };

static void tell(const char *name, long result)
{
    printf("%s %s\n", name, result < 0 ? strerrorname_np(errno) : "ok");
}

static int make_file(const char *name, const char *text)
{
    int fd = open(name, O_RDWR | O_CREAT | O_TRUNC, 0644);
    return fd < 0 || pwrite(fd, text, strlen(text), 0) < 0 ? -1 : fd;
}

static const char *by_descriptor(int fd)
{
    static char path[32];
    snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
    return path;
}

static int make_target(const char *name, int is_folder)
{
    return is_folder ? mkdir(name, 0700) < 0 ? -1 : open(name, O_RDONLY) : make_file(name, "");
}

/* Each target is named for the call that changes it. */
static void change_modes(int folders)
{
    make_target("chmod", folders);
    tell("chmod", chmod("chmod", SETID_MODE));
    tell("fchmod", fchmod(make_target("fchmod", folders), SETID_MODE));
    make_target("fchmodat", folders);
    tell("fchmodat", fchmodat(open(".", O_PATH), "fchmodat", SETID_MODE, 0));
    make_target("nofollow", folders);
    tell("nofollow", fchmodat(AT_FDCWD, "nofollow", SETID_MODE, AT_SYMLINK_NOFOLLOW));
    tell("proc", chmod(by_descriptor(make_target("proc", folders)), SETID_MODE));
    tell("fchmodat2", syscall(FCHMODAT2, make_target("fchmodat2", folders), "", SETID_MODE, AT_EMPTY_PATH));
}

static void chmod_files(void)
{
    change_modes(0);
}

static void chmod_folders(void)
{
    change_modes(1);
}

static void chmod_wrongly(void)
{
    tell("missing", chmod("missing", SETID_MODE));
    tell("empty", chmod("", SETID_MODE));
    tell("closed", fchmod(99, SETID_MODE));
    tell("cwd", fchmod(AT_FDCWD, SETID_MODE));
    tell("address", syscall(SYS_fchmodat, AT_FDCWD, 1L, SETID_MODE));
}

static void create(void)
{
    static const unsigned capability[] = { 0x02000001, 1 << 7, 0, 0, 0 }; /* version 2, effective, CAP_SETUID */
    struct open_how how = { .flags = O_WRONLY | O_CREAT, .mode = SETID_MODE };
#ifdef SYS_open
    tell("open", syscall(SYS_open, "open", O_WRONLY | O_CREAT, SETID_MODE));
    tell("creat", syscall(SYS_creat, "creat", SETID_MODE));
    tell("mknod", syscall(SYS_mknod, "mknod", S_IFREG | SETID_MODE, 0));
#endif
    tell("openat", openat(AT_FDCWD, "openat", O_WRONLY | O_CREAT, SETID_MODE));
    tell("openat2", syscall(SYS_openat2, AT_FDCWD, "openat2", &how, sizeof(how)));
    tell("mknodat", mknodat(AT_FDCWD, "mknodat", S_IFREG | SETID_MODE, 0));
    int unnamed = open(".", O_WRONLY | O_TMPFILE, SETID_MODE);
    tell("tmpfile",
         unnamed < 0 ? -1 : linkat(AT_FDCWD, by_descriptor(unnamed), AT_FDCWD, "tmpfile", AT_SYMLINK_FOLLOW));
    tell("capability",
         fsetxattr(make_file("capability", ""), "security.capability", capability, sizeof(capability), 0));
}

/* A listener of the command's own could let its chmod through. */
static void listen_to_self(void)
{
    struct sock_filter allow = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
    const struct sock_fprog program = { 1, &allow };
    tell("listener", syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_NEW_LISTENER, &program));
    tell("filter", syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &program));
}

static void copy(void)
{
    int ends[2] = { -1, -1 };
    tell("sendfile", sendfile(make_file("sent", "old"), make_file("source", "from a file"), NULL, 100));
    tell("splice-in", pipe(ends) < 0 ? -1 : splice(open("source", O_RDONLY), NULL, ends[1], NULL, 100, 0));
    close(ends[1]);
    tell("splice-out", splice(ends[0], NULL, make_file("spliced", ""), NULL, 100, 0));
    int sockets[2];
    bool ready = socketpair(AF_UNIX, SOCK_STREAM, 0, sockets) == 0 && write(sockets[0], "x", 1) == 1 && pipe(ends) == 0;
    tell("splice-socket", ready ? splice(sockets[1], NULL, ends[1], NULL, 1, 0) : -1);
}

static void *do_nothing(void *argument)
{
    return argument;
}

static long talk_over_pair(void)
{
    int ends[2];
    char byte = 0;
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0 || send(ends[0], "x", 1, 0) < 0 ||
        recv(ends[1], &byte, 1, 0) < 0)
        return -1;
    return byte == 'x' && fcntl(ends[1], F_GETFD) == FD_CLOEXEC ? 0 : -1;
}

static long talk_over_loopback(void)
{
    struct sockaddr_in address = { .sin_family = AF_INET, .sin_addr = { htonl(INADDR_LOOPBACK) } };
    int server = socket(AF_INET, SOCK_STREAM, 0);
    if (server < 0 || bind(server, (void *)&address, sizeof(address)) < 0 || listen(server, 1) < 0 ||
        getsockname(server, (void *)&address, &(socklen_t){ sizeof(address) }) < 0 ||
        connect(socket(AF_INET, SOCK_STREAM, 0), (void *)&address, sizeof(address)) < 0)
        return -1;
    return accept(server, NULL, NULL);
}

/* Sets what the process has already. */
static void adjust(pid_t pid)
{
    cpu_set_t cpus;
    struct rlimit limit;
    const struct sched_param no_priority = { 0 };
    tell("affinity",
         sched_getaffinity(pid, sizeof(cpus), &cpus) < 0 ? -1 : sched_setaffinity(pid, sizeof(cpus), &cpus));
    tell("parameters", sched_setparam(pid, &no_priority));
    tell("scheduler", sched_setscheduler(pid, SCHED_OTHER, &no_priority));
    tell("priority", setpriority(PRIO_PROCESS, (id_t)pid, getpriority(PRIO_PROCESS, (id_t)pid)));
    tell("io", syscall(SYS_ioprio_set, 1, pid, 0));
    tell("limit", prlimit(pid, RLIMIT_CORE, NULL, &limit) < 0 ? -1 : prlimit(pid, RLIMIT_CORE, &limit, NULL));
}

static void *adjust_thread(void *unused)
{
    adjust(gettid());
    return unused;
}

static void adjust_self(void)
{
    pthread_t thread;
    if (pthread_create(&thread, NULL, adjust_thread, NULL) == 0)
        pthread_join(thread, NULL);
}

static void adjust_other(void)
{
    const char *pid = getenv("OTHER_PID");
    adjust(pid ? (pid_t)strtol(pid, NULL, 10) : -1);
}

static void work(void)
{
    pthread_t thread;
    struct stat status;
    tell("thread", (errno = pthread_create(&thread, NULL, do_nothing, NULL)) ? -1 : pthread_join(thread, NULL));
    tell("shell", system("true") == 0 ? 0 : -1); /* NOLINT(cert-env33-c) */
    tell("signal", signal(SIGUSR1, SIG_IGN) == SIG_ERR ? -1 : raise(SIGUSR1));
    tell("sleep", nanosleep(&(struct timespec){ .tv_nsec = 1 }, NULL));
    tell("stat", stat(".", &status));
    tell("pair", talk_over_pair());
    tell("rename", rename("folder", "moved"));
}

/* What is allowed here depends on the provider. */
static void meet_walls(void)
{
    int ends[2];
    int segment = shmget(IPC_PRIVATE, 1, 0600);
    tell("ipc", segment < 0 ? -1 : shmctl(segment, IPC_RMID, NULL));
    tell("tcp", talk_over_loopback());
    tell("unix", socket(AF_UNIX, SOCK_STREAM, 0));
    tell("datagram-pair", socketpair(AF_UNIX, SOCK_DGRAM, 0, ends));
    tell("packet", socket(AF_PACKET, SOCK_DGRAM, 0));
    tell("terminal", ioctl(-1, TIOCSTI, NULL));
    tell("namespace", unshare(CLONE_NEWUSER));
}

static const struct {
    const char *name;
    void (*run)(void);
} subjects[] = {
    { "adjust-other", adjust_other },
    { "adjust-self", adjust_self },
    { "chmod-files", chmod_files },
    { "chmod-folders", chmod_folders },
    { "chmod-wrongly", chmod_wrongly },
    { "copy", copy },
    { "create", create },
    { "listen", listen_to_self },
    { "walls", meet_walls },
    { "work", work },
};

int main(int argc, char **argv)
{
    for (size_t i = 0; argc == 2 && i < sizeof(subjects) / sizeof(subjects[0]); i++) {
        if (strcmp(subjects[i].name, argv[1]) == 0) {
            subjects[i].run();
            return 0;
        }
    }
    fputs("calls: no such subject\n", stderr);
    return 2;
}
