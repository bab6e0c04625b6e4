#include "base/text.h"
#include "base/units.h"
#include "os/helper.h"
#include "providers/kubernetes/pod/modes.h"

#include <signal.h>
#include <stdio.h>
#include <unistd.h>

static void leave(int signal_number)
{
    _exit(128 + signal_number);
}

static int witness(uint64_t patience_ms, cordon_error *error)
{
    int status = knock_listen(error);
    if (status == 0)
        sleep((unsigned)(patience_ms / 1000));
    return status;
}

static int run(const char *verb, const char *argument, cordon_error *error)
{
    uint64_t patience_ms = 0;
    if (text_equal(verb, "join"))
        return post_join(error);
    if (text_equal(verb, "enter"))
        return relay_enter(argument, error);
    if (text_equal(verb, "knock"))
        return knock(argument, error);
    int (*lasting)(uint64_t, cordon_error *) = text_equal(verb, "load")      ? loader_run
                                               : text_equal(verb, "relay")   ? relay_run
                                               : text_equal(verb, "witness") ? witness
                                                                             : NULL;
    if (!lasting || parse_duration_ms(argument, &patience_ms, NULL) < 0)
        return fail(error, CORDON_ERROR_INVALID, "cordon-pod is started by Cordon, in its own pods");
    /* A container's first process gets only the signals that it handles. */
    (void)signal(SIGTERM, leave);
    return lasting(patience_ms, error);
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
