#include "client/host_index.h"

#include "base/path.h"
#include "base/text.h"
#include "os/places.h"
#include "policy/ssh_hosts.h"

#include <string.h>
#include <unistd.h>

bool host_index_in_use(void)
{
    char state[PATH_MAX];
    char path[PATH_MAX];
    return place_state(state, NULL) == 0 && path_join(path, state, SSH_FOLDER) && access(path, F_OK) == 0;
}

static bool entry_path(const char *state, const char *id, char out[PATH_MAX])
{
    return sandbox_id_valid(id) && text_print(out, PATH_MAX, "%s/" SSH_FOLDER "/%s.host", state, id);
}

bool host_index_policy_path(const char *id, char out[PATH_MAX])
{
    char state[PATH_MAX];
    return sandbox_id_valid(id) && place_state(state, NULL) == 0 &&
           text_print(out, PATH_MAX, "%s/" SSH_FOLDER "/%s.policy", state, id);
}

void host_index_set(const char *id, const char *host)
{
    char state[PATH_MAX];
    char path[PATH_MAX];
    if (place_state(state, NULL) < 0 || !entry_path(state, id, path))
        return;
    if (!host || symlink(host, path) < 0)
        unlink(path);
    if (!host && host_index_policy_path(id, path))
        unlink(path);
}

bool host_index_lookup(cordon_sandbox *sandbox, const char *id)
{
    char path[PATH_MAX];
    ssize_t length =
        entry_path(sandbox->state_path, id, path) ? readlink(path, sandbox->host, HOST_NAME_MAX_BYTES) : -1;
    if (length <= 0)
        return false;
    sandbox->host[length] = '\0';
    memcpy(sandbox->id, id, SANDBOX_ID_SIZE);
    return true;
}
