#include "providers/vm/init/workload.h"

#include "base/scope.h"
#include "base/text.h"
#include "os/file.h"
#include "os/linux/network_setup.h"
#include "providers/vm/init/boot.h"
#include "providers/vm/init/init.h"
#include "providers/vm/init/rootfs.h"

#include <fcntl.h>
#include <inttypes.h>
#include <linux/random.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>

enum { CPU_PERIOD_US = 100 * 1000, OPEN_FILES = 1 << 16, FREEZE_ATTEMPTS = 1000, FREEZE_PAUSE_MS = 2 };

#define HOSTNAME "cordon"

static int set_limit(const struct init *init, const char *file, uint64_t value, cordon_error *error)
{
    char text[32];
    text_print(text, sizeof(text), "%" PRIu64, value);
    return file_write_text(init->cgroups, file, text) < 0 ? fail_errno(error, "set %s in the virtual machine", file)
                                                          : 0;
}

static int make_cgroup(struct init *init, struct cursor *body, cordon_error *error)
{
    int status = boot_mount("cgroup2", "/cgroups", 0, NULL, error);
    if (status < 0)
        return status;
    if ((init->cgroups = open("/cgroups", O_RDONLY | O_DIRECTORY | O_CLOEXEC)) < 0 ||
        file_write_text(init->cgroups, "cgroup.subtree_control", "+memory +cpu +pids") < 0 ||
        mkdirat(init->cgroups, "sandbox", 0755) < 0)
        return fail_errno(error, "use the memory, cpu and pids controllers of the image's kernel");
    if ((status = set_limit(init, "sandbox/memory.max", cursor_u64(body), error)) < 0 ||
        (status = set_limit(init, "sandbox/cpu.max", cursor_u64(body) * CPU_PERIOD_US / 1000, error)) < 0)
        return status;
    return set_limit(init, "sandbox/pids.max", cursor_u64(body), error);
}

/* A new machine has no entropy, and its clock is right only to the second. A restored one has the random state of every
 * other from its snapshot, which the kernel would go on using for up to a minute. */
static int set_clock_and_seed(struct cursor *body, cordon_error *error)
{
    uint64_t wall_ms = cursor_u64(body);
    const struct timespec now = { (time_t)(wall_ms / 1000), (long)(wall_ms % 1000 * 1000 * 1000) };
    const void *bytes = cursor_bytes(body, MACHINE_SEED_BYTES);
    struct {
        int bits, size;
        char bytes[MACHINE_SEED_BYTES];
    } seed = { MACHINE_SEED_BYTES * 8, MACHINE_SEED_BYTES, { 0 } };
    if (!bytes)
        return fail(error, CORDON_ERROR_PROTOCOL, "the virtual machine's configuration is cut short");
    memcpy(seed.bytes, bytes, sizeof(seed.bytes));
    AUTO_CLOSE int random = open("/dev/random", O_WRONLY | O_CLOEXEC);
    if (clock_settime(CLOCK_REALTIME, &now) < 0 || random < 0 || ioctl(random, RNDADDENTROPY, &seed) < 0 ||
        ioctl(random, RNDRESEEDCRNG) < 0)
        return fail_errno(error, "set the virtual machine's clock and seed");
    return 0;
}

int workload_configure(struct init *init, struct cursor *body, cordon_error *error)
{
    init->uid = cursor_u32(body);
    init->gid = cursor_u32(body);
    if ((init->guest_program = open("/" INITRAMFS_GUEST, O_PATH | O_CLOEXEC)) < 0)
        return fail_errno(error, "find Cordon inside the virtual machine");
    int status = make_cgroup(init, body, error);
    if (status < 0 || (status = set_clock_and_seed(body, error)) < 0 || (status = rootfs_enter(init, error)) < 0)
        return status;
    /* Runtimes reserve far more than they use, and the machine is hardly larger than the limit. */
    if (file_write_text(AT_FDCWD, "/proc/sys/vm/overcommit_memory", "1") < 0)
        return fail_errno(error, "let the virtual machine overcommit memory");
    /* The gate listens on ports 53, 80 and 443, and the guest has no capabilities. */
    if (sethostname(HOSTNAME, strlen(HOSTNAME)) < 0 || loopback_raise() < 0 ||
        file_write_text(AT_FDCWD, "/proc/sys/net/ipv4/ip_unprivileged_port_start", "0") < 0)
        return fail_errno(error, "set up the virtual machine's loopback");
    return 0;
}

/* Uid 0 may write to these even without capabilities, and could have the kernel run a program outside the walls. */
static int protect_kernel_settings(cordon_error *error)
{
    static const char *const paths[] = { "/proc/sys", "/proc/sysrq-trigger", "/proc/irq", "/proc/bus" };
    int status = boot_mount("proc", "/proc", MS_NOSUID | MS_NODEV | MS_NOEXEC, NULL, error);
    for (size_t i = 0; status == 0 && i < COUNT_OF(paths); i++)
        status = rootfs_make_read_only(paths[i], error);
    return status;
}

static int become_guest(const struct init *init, cordon_error *error)
{
    static char *argv[] = { INITRAMFS_GUEST, "stream", "network", NULL };
    if (file_write_text(init->cgroups, "sandbox/cgroup.procs", "0") < 0 || chdir("/") < 0 ||
        unshare(CLONE_NEWNS | CLONE_NEWIPC | CLONE_NEWCGROUP) < 0 ||
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){ OPEN_FILES, OPEN_FILES }) < 0)
        return fail_errno(error, "enter the sandbox");
    int status = protect_kernel_settings(error);
    if (status < 0)
        return status;
    umask(022);
    if (dup2(init->channel, STDIN_FILENO) >= 0 && dup2(init->channel, STDOUT_FILENO) >= 0)
        fexecve(init->guest_program, argv, argv + COUNT_OF(argv) - 1);
    return fail_errno(error, "start Cordon inside the sandbox");
}

int workload_start(struct init *init, cordon_error *error)
{
    int status = rootfs_make_read_only("/dev", error);
    if (status < 0 || (status = rootfs_make_read_only("/", error)) < 0)
        return status;
    if (unshare(CLONE_NEWPID) < 0 || (init->guest = fork()) < 0)
        return fail_errno(error, "make the sandbox's namespaces");
    if (init->guest == 0) {
        become_guest(init, error);
        dprintf(STDERR_FILENO, "%s\n", error->message);
        _exit(1);
    }
    close_fd(&init->channel);
    return 0;
}

/* `key` is what stands before the number. */
static int64_t read_figure(const struct init *init, const char *file, const char *key)
{
    AUTO(buffer_free) struct buffer text = { 0 };
    const char *found = file_read(init->cgroups, file, 4096, &text) == 0 && text.size ? strstr(text.data, key) : NULL;
    return found ? strtoll(found + strlen(key), NULL, 10) : -1;
}

/* One that sleeps in the kernel is late, but cannot return to its own code either. */
int workload_freeze(const struct init *init, cordon_error *error)
{
    int status = set_limit(init, "sandbox/cgroup.freeze", 1, error);
    for (int i = 0; status == 0 && i < FREEZE_ATTEMPTS && read_figure(init, "sandbox/cgroup.events", "frozen ") == 0;
         i++)
        poll(NULL, 0, FREEZE_PAUSE_MS);
    return status;
}

int workload_thaw(const struct init *init, struct cursor *body, cordon_error *error)
{
    int status = set_clock_and_seed(body, error);
    return status < 0 ? status : set_limit(init, "sandbox/cgroup.freeze", 0, error);
}

struct usage workload_usage(const struct init *init)
{
    return (struct usage){ read_figure(init, "sandbox/cpu.stat", "usage_usec "),
                           read_figure(init, "sandbox/memory.peak", ""),
                           read_figure(init, "sandbox/memory.events", "oom_kill "),
                           read_figure(init, "sandbox/pids.events", "max ") };
}

void workload_end(struct init *init)
{
    if (init->guest > 0 && kill(init->guest, SIGKILL) == 0)
        waitpid(init->guest, NULL, 0);
    init->guest = 0;
}
