#include "client/report_path.h"

#include "base/path.h"
#include "base/text.h"
#include "os/kernel.h"
#include "os/places.h"
#include "plan/resolve.h"

#include <errno.h>
#include <unistd.h>

static bool lies_in(const char *link, const char *current, const char *folder)
{
    AUTO_RESOLUTION found = { 0 };
    return folder && resolve_in(current, folder, &found) && path_within(link, found.real);
}

static bool lies_in_grant(const char *link, const char *current, const cordon_policy *policy)
{
    for (size_t i = 0; i < policy->write.count; i++)
        if (lies_in(link, current, policy->write.items[i]))
            return true;
    return lies_in(link, current, policy->workspace);
}

/* The current directory or a git work tree, short of the home directory and what is above it. */
static bool lies_in_default_workspace(const char *link, const char *current)
{
    char home[PATH_MAX] = "/";
    char folder[PATH_MAX];
    char marker[PATH_MAX];
    AUTO_RESOLUTION found;
    place_home(home, NULL);
    resolve(home, &found);
    text_print(folder, sizeof(folder), "%s", link);
    while (path_to_parent(folder) && !path_within(found.real, folder))
        if (text_equal(folder, current) || (path_join(marker, folder, ".git") && access(marker, F_OK) == 0))
            return true;
    return false;
}

bool report_path_may_be_shared(const char *real, const char *current, const cordon_policy *policy)
{
    for (size_t i = 0; policy && i < policy->read.count; i++)
        if (lies_in(real, current, policy->read.items[i]))
            return true;
    return lies_in_default_workspace(real, current) || (policy && lies_in_grant(real, current, policy));
}

int report_path_open(struct report_file *file, const char *path, const cordon_policy *policy, cordon_error *error)
{
    char current[PATH_MAX];
    char folder[PATH_MAX];
    if (!getcwd(current, sizeof(current)))
        text_print(current, sizeof(current), "/");
    if (!text_print(folder, sizeof(folder), "%.*s.", (int)(path_name(path) - path), path))
        return fail_errno(error, "write '%s'", path);
    AUTO_RESOLUTION found = { 0 };
    resolve_in(current, folder, &found);
    if (found.links.failed)
        return fail_memory(error);
    for (size_t i = 0; i < found.links.count; i++) {
        const char *link = found.links.items[i];
        if (lies_in_default_workspace(link, current) || (policy && lies_in_grant(link, current, policy)))
            return fail(error, CORDON_ERROR_REFUSED,
                        "cannot write '%s' through the link '%s', which a sandbox could have made; if you mean it, "
                        "name '%s/%s' itself",
                        path, link, found.real, path_name(path));
    }
    /* A link there, such as that of a descriptor, leads to what is open and not to a path. */
    if (path[0] == '/' && path_within(found.real, kernel_process_folder))
        return report_file_open(file, path, error);
    errno = found.cause;
    if (found.cause || !path_join(folder, found.real, path_name(path)))
        return fail_errno(error, "write '%s'", path);
    return report_file_open(file, folder, error);
}
