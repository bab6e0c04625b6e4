#include "api/caller_folder.h"

#include "base/path.h"
#include "base/scope.h"
#include "base/text.h"
#include "client/sandbox.h"
#include "fleet/remote/mirror.h"
#include "store/sandbox_folder.h"

static bool find_here(const cordon_sandbox *sandbox, const char *current, char inside[PATH_MAX])
{
    char workspace[PATH_MAX];
    return sandbox_folder_read_workspace(sandbox->state_path, sandbox->id, workspace) &&
           path_within(current, workspace) && text_print(inside, PATH_MAX, "%s", current);
}

/* Another host may show the workspace at another path. */
static bool find_on_host(const cordon_sandbox *sandbox, const char *current, char inside[PATH_MAX])
{
    AUTO(record_free) struct record record = { 0 };
    AUTO_JSON json_t *facts = mirror_find_open(sandbox->id, &record) ? mirror_facts(&record) : NULL;
    const char *shown_at = json_member_text(facts, "workspace");
    const char *rest = shown_at && record.workspace ? path_relative(current, record.workspace) : NULL;
    return rest && json_is_true(json_object_get(facts, "follows_caller")) && path_join(inside, shown_at, rest);
}

int caller_folder_follow(const char *id_or_name, cordon_command *command, cordon_error *error)
{
    char current[PATH_MAX];
    char inside[PATH_MAX];
    AUTO_SANDBOX cordon_sandbox *sandbox = cordon_sandbox_open(id_or_name, NULL);
    if (!sandbox || !getcwd(current, sizeof(current)) ||
        !(sandbox->host[0] ? find_on_host : find_here)(sandbox, current, inside))
        return 0;
    return cordon_command_set(command, "cwd", inside, error);
}
