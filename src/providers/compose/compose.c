#include "providers/compose/compose.h"

#include "base/path.h"
#include "base/scope.h"
#include "base/text.h"
#include "os/places.h"
#include "os/program.h"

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

int compose_remove(const char *address, const char *name, cordon_error *error)
{
    AUTO_JSON json_t *answer =
        engine_ask_once(COMPOSE_JOB, ENGINE_REMOVE, address, json_pack("{so}", "name", json_text(name)), error);
    return answer ? 0 : -error->code;
}
