/* cordon-vm-init: boots a virtual machine, serves the provider's requests and switches the machine off. */
#include "base/scope.h"
#include "os/helper.h"
#include "os/process.h"
#include "protocol/tree.h"
#include "providers/common/usage_report.h"
#include "providers/vm/init/boot.h"
#include "providers/vm/init/init.h"
#include "providers/vm/init/rootfs.h"
#include "providers/vm/init/workload.h"

#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/reboot.h>
#include <sys/wait.h>
#include <termios.h>

static int tell_usage(struct init *init, cordon_error *error)
{
    AUTO(buffer_free) struct buffer body = { 0 };
    usage_report_put(&body, workload_usage(init));
    return files_send_body(&init->service, INIT_USAGE, &body, error);
}

static int confirm(struct init *init, int status, cordon_error *error)
{
    return status < 0 ? status : files_send(&init->service, FILES_DONE, NULL, 0, error);
}

static int serve_request(struct init *init, cordon_error *error)
{
    struct cursor *body = &init->service.message.body;
    int type = files_receive(&init->service, error);
    switch (type) {
    case INIT_CONFIGURE:
        return workload_configure(init, body, error);
    case INIT_START:
        return confirm(init, workload_start(init, error), error);
    case INIT_FREEZE:
        return confirm(init, workload_freeze(init, error), error);
    case INIT_THAW:
        return confirm(init, workload_thaw(init, body, error), error);
    case INIT_USAGE:
        return tell_usage(init, error);
    case INIT_SEND_BACK:
        workload_end(init);
        return tree_send(&init->service, init->scratch, cursor_string(body), "the workspace", NULL, error);
    default:
        return type < 0 ? type : rootfs_serve(init, (enum init_request)type, body, error);
    }
}

/* The host cannot see a port close, so a guest that ends unasked is announced. */
static int wait_for_request(struct init *init, cordon_error *error)
{
    AUTO_CLOSE int guest = init->guest > 0 ? process_open(init->guest) : -1;
    struct pollfd waits[] = { { .fd = init->service.socket, .events = POLLIN }, { .fd = guest, .events = POLLIN } };
    if (poll(waits, COUNT_OF(waits), -1) < 0 || !waits[1].revents)
        return 0;
    int ending = 0;
    waitpid(init->guest, &ending, 0);
    init->guest = 0;
    return ending == 0 ? 0
                       : fail(error, CORDON_ERROR_GONE, "Cordon inside the sandbox was killed%s",
                              workload_usage(init).oom_kills > 0 ? " for want of memory: raise --memory" : "");
}

int vm_init_main(int argc, char **argv)
{
    (void)argc;
    (void)argv;
    struct init init = { .service = { .socket = -1, .timeout_ms = -1 } };
    cordon_error error;
    /* Anywhere else it would mount over /dev and switch the computer off. */
    if (getpid() != 1) {
        dprintf(STDERR_FILENO, "cordon-vm-init runs only as the first process of Cordon's virtual machines\n");
        return 125;
    }
    umask(0);
    int status = boot_start(&init, &error);
    if (status == 0)
        status = files_send(&init.service, INIT_BOOTED, NULL, 0, &error);
    while (status >= 0 && (status = wait_for_request(&init, &error)) == 0)
        status = serve_request(&init, &error);
    dprintf(STDERR_FILENO, "%s\n", error.message);
    tcdrain(STDERR_FILENO);
    if (init.relay > 0) {
        files_refuse(init.service.socket, &error, -1);
        files_link_close(&init.service);
        waitpid(init.relay, NULL, 0);
    }
    return reboot(RB_POWER_OFF);
}
