/* cordon-pod: the one program of Cordon's in a pod, beside the guest. See providers/kubernetes/pod.h. */
#include "base/text.h"
#include "base/units.h"
#include "os/helper.h"
#include "providers/kubernetes/pod.h"
#include "providers/kubernetes/pod/connect_check.h"
#include "providers/kubernetes/pod/loader.h"
#include "providers/kubernetes/pod/pod_server.h"
#include "providers/kubernetes/pod/sidecar.h"

#include <signal.h>
#include <stdio.h>
#include <unistd.h>

static void exit_on_signal(int signal_number)
{
    _exit(128 + signal_number);
}

static int only_listen(uint64_t timeout_ms, cordon_error *error)
{
    int status = connect_check_listen(error);
    if (status == 0)
        sleep((unsigned)(timeout_ms / 1000));
    return status;
}

static int run(const char *command, const char *argument, cordon_error *error)
{
    uint64_t timeout_ms = 0;
    if (text_equal(command, POD_COMMAND_JOIN))
        return pod_server_join(error);
    if (text_equal(command, POD_COMMAND_ENTER))
        return sidecar_enter_sandbox(argument, error);
    if (text_equal(command, POD_COMMAND_CONNECT))
        return connect_check_run(argument, error);
    int (*long_running)(uint64_t, cordon_error *) = text_equal(command, POD_COMMAND_LOAD)     ? loader_run
                                                    : text_equal(command, POD_COMMAND_RELAY)  ? sidecar_run
                                                    : text_equal(command, POD_COMMAND_LISTEN) ? only_listen
                                                                                              : NULL;
    if (!long_running || parse_duration_ms(argument, &timeout_ms, NULL) < 0)
        return fail(error, CORDON_ERROR_INVALID, "cordon-pod does not know the arguments '%s %s'", command, argument);
    /* A container's first process gets only the signals that it handles. */
    (void)signal(SIGTERM, exit_on_signal);
    return long_running(timeout_ms, error);
}

int pod_main(int argc, char **argv)
{
    cordon_error error;
    (void)signal(SIGPIPE, SIG_IGN);
    if (run(argc > 1 ? argv[1] : "", argc > 2 ? argv[2] : "", &error) >= 0)
        return 0;
    dprintf(STDERR_FILENO, "%s\n", error.message);
    return 125;
}
