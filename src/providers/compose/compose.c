#include "providers/compose/compose.h"

#include "base/path.h"
#include "base/scope.h"
#include "base/text.h"
#include "os/places.h"
#include "os/program.h"
#include "providers/container/engine_link.h"

int compose_find(const char *untrusted, char out[PATH_MAX], cordon_error *error)
{
    char own[PATH_MAX] = "";
    char path[PATH_MAX];
    const char *stated = getenv("DOCKER_CONFIG");
    if (stated && stated[0] == '/')
        text_print(own, sizeof(own), "%s", stated);
    else if (place_home(path, NULL) == 0)
        path_join(own, path, ".docker");
    const char *const folders[] = { own, "/usr/local/lib/docker", "/usr/local/libexec/docker", "/usr/lib/docker",
                                    "/usr/libexec/docker" };
    for (size_t i = own[0] ? 0 : 1; i < COUNT_OF(folders); i++)
        if (path_join(path, folders[i], "cli-plugins/docker-compose") && realpath(path, out) &&
            access(out, X_OK) == 0 && !(untrusted && (path_within(path, untrusted) || path_within(out, untrusted))))
            return 0;
    if (program_find("docker-compose", untrusted, out, NULL) == 0)
        return 0;
    return fail(error, CORDON_ERROR_UNAVAILABLE, "Compose is not installed: add Docker's plugin, or docker-compose");
}

json_t *compose_ask(enum engine_message type, const char *address, json_t *request, cordon_error *error)
{
    AUTO_JSON json_t *held = request;
    AUTO(engine_link_close) struct engine_link link = { 0 };
    int status = json_object_set_new(request, "address", json_text(address)) < 0
                     ? fail_memory(error)
                     : engine_link_start(&link, COMPOSE_JOB, -1, error);
    return status < 0 ? NULL : engine_link_ask(&link, type, held, error);
}

int compose_remove(const char *address, const char *name, cordon_error *error)
{
    AUTO_JSON json_t *answer = compose_ask(ENGINE_REMOVE, address, json_pack("{so}", "name", json_text(name)), error);
    return answer ? 0 : -error->code;
}
