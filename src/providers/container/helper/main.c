/* cordon-engine: serves one request of a keeper's. See providers/container/engine.h. */
#include "base/progress.h"
#include "base/scope.h"
#include "os/helper.h"
#include "providers/container/engine.h"
#include "providers/container/helper/attach_stream.h"
#include "providers/container/helper/container.h"
#include "providers/container/helper/control.h"
#include "providers/container/helper/list.h"

#include <signal.h>
#include <stdio.h>

/* It may be on a disk that is to be unmounted while the sandbox lives. */
static void leave_working_directory(void)
{
    const char *certificates = getenv("DOCKER_CERT_PATH");
    if ((!certificates || certificates[0] == '/') && chdir("/") < 0)
        return;
}

static void run(struct container *container, const json_t *description, cordon_error *error)
{
    static struct relay relay;
    json_t *applied = container_start(container, description, error);
    bool started = applied != NULL;
    control_answer(applied, error);
    if (!started)
        return;
    relay.attachment = container->attachment;
    leave_working_directory();
    bool container_ended = attach_stream_relay(&relay);
    close(ENGINE_WIRE_FD);
    uint16_t type = 0;
    AUTO_JSON json_t *question = control_receive(&type);
    if (type == ENGINE_EXPLAIN)
        control_answer(container_ended ? container_explain(container, relay.complaint) : json_object(), error);
}

int engine_main(int argc, char **argv)
{
    (void)argc;
    (void)argv;
    /* Whatever ends the keeper along with its whole service must leave time to remove the container. */
    static const int ignored[] = { SIGPIPE, SIGHUP, SIGINT, SIGTERM };
    for (size_t i = 0; i < COUNT_OF(ignored); i++)
        (void)signal(ignored[i], SIG_IGN);
    progress_listen(control_tell_progress, NULL);
    uint16_t type = 0;
    AUTO_JSON json_t *request = control_receive(&type);
    if (!json_member_text(request, "address")) {
        (void)fputs("cordon-engine is started by Cordon, and not by hand\n", stderr);
        return 2;
    }
    cordon_error error = { .code = CORDON_ERROR_SYSTEM, .message = "out of memory" };
    AUTO(api_close) struct api api;
    struct container container = {
        .api = &api, .name = json_member_text(request, "name"), .may_exist = type == ENGINE_REMOVE, .process = -1
    };
    if (api_open(&api, json_member_text(request, "address"), &error) < 0) {
        control_answer(NULL, &error);
        return 0;
    }
    if (type == ENGINE_EXAMINE)
        control_answer(container_foresee(&api, request, &error), &error);
    else if (type == ENGINE_LIST)
        control_answer(list_containers(&api, &error), &error);
    else if (type == ENGINE_RUN)
        run(&container, request, &error);
    container_remove(&container);
    return 0;
}
