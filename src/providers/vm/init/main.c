#include "base/scope.h"
#include "os/helper.h"
#include "protocol/tree.h"
#include "providers/vm/init/init.h"

#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/reboot.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <termios.h>

static int tell_usage(struct init *init, cordon_error *error)
{
    AUTO(buffer_free) struct buffer body = { 0 };
    struct usage usage = sandbox_usage(init);
    buffer_put_u64(&body, (uint64_t)usage.cpu_us);
    buffer_put_u64(&body, (uint64_t)usage.peak_memory_bytes);
    buffer_put_u64(&body, (uint64_t)usage.oom_kills);
    buffer_put_u64(&body, (uint64_t)usage.refused_forks);
    return files_send_body(&init->service, ORDER_USAGE, &body, error);
}

static int obey(struct init *init, cordon_error *error)
{
    struct cursor *body = &init->service.message.body;
    int type = files_receive(&init->service, error);
    switch (type) {
    case ORDER_CONFIGURE:
        return sandbox_configure(init, body, error);
    case ORDER_START:
        return sandbox_start(init, error) < 0 ? -error->code : files_send(&init->service, FILES_DONE, NULL, 0, error);
    case ORDER_USAGE:
        return tell_usage(init, error);
    case ORDER_SEND_BACK:
        sandbox_end(init);
        return tree_send(&init->service, init->scratch, cursor_string(body), "the workspace", NULL, error);
    default:
        return type < 0 ? type : root_obey(init, (enum order)type, body, error);
    }
}

/* The host cannot see a port close, so a guest that ends unasked is announced. */
static int await_order(struct init *init, cordon_error *error)
{
    AUTO_CLOSE int guest = init->guest > 0 ? (int)syscall(SYS_pidfd_open, init->guest, 0) : -1;
    struct pollfd waits[] = { { .fd = init->service.socket, .events = POLLIN }, { .fd = guest, .events = POLLIN } };
    if (poll(waits, COUNT_OF(waits), -1) < 0 || !waits[1].revents)
        return 0;
    int ending = 0;
    waitpid(init->guest, &ending, 0);
    init->guest = 0;
    return ending == 0 ? 0
                       : fail(error, CORDON_ERROR_GONE, "the guest was killed%s",
                              sandbox_usage(init).oom_kills > 0 ? " for want of memory: raise --memory" : "");
}

int vm_init_main(int argc, char **argv)
{
    (void)argc;
    (void)argv;
    struct init init = { .service = { .socket = -1, .timeout_ms = -1 } };
    cordon_error error;
    if (getpid() != 1) {
        dprintf(STDERR_FILENO, "cordon-vm-init runs only as the first process of Cordon's virtual machines\n");
        return 125;
    }
    umask(0);
    int status = boot(&init, &error);
    if (status == 0)
        status = files_send(&init.service, MACHINE_BOOTED, NULL, 0, &error);
    while (status >= 0 && (status = await_order(&init, &error)) == 0)
        status = obey(&init, &error);
    dprintf(STDERR_FILENO, "%s\n", error.message);
    tcdrain(STDERR_FILENO);
    if (init.relay > 0) {
        files_refuse(init.service.socket, &error, -1);
        files_link_close(&init.service);
        waitpid(init.relay, NULL, 0);
    }
    return reboot(RB_POWER_OFF);
}
