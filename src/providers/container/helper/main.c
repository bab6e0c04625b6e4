/* cordon-engine: serves one request of a keeper's. See providers/container/engine.h. */
#include "base/scope.h"
#include "os/helper.h"
#include "providers/common/helper_link.h"
#include "providers/container/engine.h"
#include "providers/container/helper/attach_stream.h"
#include "providers/container/helper/container.h"
#include "providers/container/helper/container_list.h"

/* It may be on a disk that is to be unmounted while the sandbox lives. */
static void leave_working_directory(void)
{
    const char *certificates = getenv("DOCKER_CERT_PATH");
    if ((!certificates || certificates[0] == '/') && chdir("/") < 0)
        return;
}

static void run(struct container *container, const json_t *description, cordon_error *error)
{
    static struct attach_stream stream;
    json_t *applied = container_start(container, description, error);
    bool started = applied != NULL;
    helper_link_answer(applied, error);
    if (!started)
        return;
    stream.attachment = container->attachment;
    leave_working_directory();
    bool container_ended = attach_stream_relay(&stream);
    close(ENGINE_CHANNEL_FD);
    uint16_t type;
    AUTO_JSON json_t *question = helper_link_next_request(&type);
    if (type == HELPER_LINK_EXPLAIN)
        helper_link_answer(container_ended ? container_explain(container, stream.stderr_start) : json_object(), error);
}

int engine_main(int argc, char **argv)
{
    (void)argc;
    (void)argv;
    uint16_t type;
    AUTO_JSON json_t *request = helper_link_accept(&type);
    if (!json_member_text(request, "address"))
        return 2;
    cordon_error error = { .code = CORDON_ERROR_SYSTEM, .message = "out of memory" };
    AUTO(engine_api_close) struct engine_api api;
    struct container container = {
        .api = &api, .name = json_member_text(request, "name"), .may_exist = type == ENGINE_REMOVE, .process = -1
    };
    if (engine_api_open(&api, json_member_text(request, "address"), &error) < 0) {
        helper_link_answer(NULL, &error);
        return 0;
    }
    if (type == ENGINE_EXAMINE)
        helper_link_answer(container_possible_limits(&api, request, &error), &error);
    else if (type == ENGINE_LIST)
        helper_link_answer(container_list(&api, &error), &error);
    else if (type == ENGINE_RUN)
        run(&container, request, &error);
    container_remove(&container);
    return 0;
}
