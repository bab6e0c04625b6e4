/* The policy's --socket, and the socket of its --ssh-agent. */
#include "os/kernel.h"
#include "os/socket_file.h"
#include "plan/cover.h"
#include "plan/show.h"
#include "plan/socket_risks.h"
#include "plan/steps/steps.h"

#include <string.h>

#define START_AN_AGENT "start one with `eval \"$(ssh-agent)\"`, and add a key with ssh-add"

static bool forbids_credentials(const struct config *config)
{
    return config->allow_credentials_stated && !config->allow_credentials;
}

static int check_source(const struct planner *planner, const char *path, const struct resolution *found,
                        cordon_error *error)
{
    if (found->cause)
        return fail(error, CORDON_ERROR_INVALID, "cannot use '%s': %s", path, strerror(found->cause));
    /* Even one that stays within its folder could lead to a neighbour. */
    const char *link = planner_writable_link(planner, found);
    if (link)
        return fail(error, CORDON_ERROR_REFUSED,
                    "'%s' leads through the link '%s', which a sandbox could have made; if you mean it, name '%s' "
                    "itself",
                    path, link, found->real);
    if (!S_ISSOCK(found->status.st_mode))
        return fail(error, CORDON_ERROR_INVALID, "'%s' is not a socket%s", path,
                    S_ISDIR(found->status.st_mode) ? ", but a folder: name the socket in it" : "");
    if (!config_allows_source(&planner->plan->config, found->real))
        return fail(error, CORDON_ERROR_REFUSED, "'%s' is outside the deployment config's mount_roots", found->real);
    return 0;
}

/* Fills in all but the path inside. Returns whether a server is there. */
static int examine(const struct planner *planner, const char *path, struct resolution *found,
                   struct socket_grant *grant, cordon_error *error)
{
    resolve_in(planner->base, path, found);
    int status = check_source(planner, path, found, error);
    if (status < 0)
        return status;
    AUTO_CLOSE int file = socket_file_open(found->real);
    int is_stream = file < 0 ? -1 : socket_file_is_stream(file);
    if (is_stream < 0 && errno != ECONNREFUSED)
        return fail(error, CORDON_ERROR_INVALID, "cannot connect to '%s': %s", path, strerror(errno));
    *grant = (struct socket_grant){ .source = found->real,
                                    .status = found->status,
                                    .is_stream = is_stream != 0,
                                    .is_in_writable_folder = planner_may_be_tampered(planner, found->real) };
    return is_stream >= 0;
}

static const struct socket_grant *find_grant(const struct plan *plan, const char *path)
{
    for (size_t i = 0; i < plan->sockets.count; i++)
        if (text_equal(plan->sockets.items[i].path, path))
            return &plan->sockets.items[i];
    return NULL;
}

static int show_at(struct plan *plan, struct socket_grant grant, const char *path, cordon_error *error)
{
    if (find_grant(plan, path))
        return 0;
    if (plan->sockets.count == SOCKET_GRANTS_MAX)
        return fail(error, CORDON_ERROR_LIMIT, "a sandbox may have %d sockets", SOCKET_GRANTS_MAX);
    grant.path = (char *)path;
    /* The view never names the agent itself, so that no provider could mount it. */
    char *source = grant.is_ssh_agent ? "Cordon's filter" : grant.source;
    view_add(&plan->view, (struct entry){ ENTRY_BIND, ORIGIN_SOCKET, grant.path, source, .as_caller = true },
             &grant.status);
    return socket_grants_add(&plan->sockets, grant) ? 0 : fail_memory(error);
}

static bool shows_any_link(const struct view *view, const struct resolution *found)
{
    for (size_t i = 0; i < view->count; i++)
        if (view->entries[i].kind == ENTRY_LINK && !entry_comes_with_image(&view->entries[i]) &&
            strings_contain(&found->links, view->entries[i].path))
            return true;
    return false;
}

/* An image's root has no room for the host's links, so there the socket is at both of its names. */
static int show_way_to(struct planner *planner, const char *stated, const struct resolution *found,
                       const struct socket_grant *grant, cordon_error *error)
{
    char path[PATH_MAX];
    if (planner->plan->isolation.tier < TIER_CONTAINER || shows_any_link(&planner->plan->view, found) ||
        !path_join(path, planner->base, stated)) {
        show_links(planner, found, ORIGIN_SOCKET);
        return 0;
    }
    path_clean(path);
    return show_at(planner->plan, *grant, path, error);
}

static int warn_of_risk(struct plan *plan, const char *path, const struct resolution *found, cordon_error *error)
{
    const struct socket_risk *risk = socket_risk_of(found);
    if (risk && risk->holds_credentials && forbids_credentials(&plan->config))
        return fail(error, CORDON_ERROR_REFUSED,
                    "'%s' is %s socket, and the deployment config has allow_credentials: false", path, risk->owner);
    if (risk)
        strings_add_format(&plan->notices, "warning: '%s' is %s socket, and a key to the host: the command can %s",
                           path, risk->owner, risk->effect);
    return 0;
}

static int grant_socket(struct planner *planner, const char *path, cordon_error *error)
{
    AUTO_RESOLUTION found;
    struct socket_grant grant;
    int status = examine(planner, path, &found, &grant, error);
    if (status < 0)
        return status;
    if (status == 0)
        strings_add_format(&planner->plan->notices, "no server listens on the socket '%s' at present", path);
    if ((status = warn_of_risk(planner->plan, path, &found, error)) < 0 ||
        (status = show_at(planner->plan, grant, found.real, error)) < 0)
        return status;
    return show_way_to(planner, path, &found, &grant, error);
}

static int grant_ssh_agent(struct planner *planner, cordon_error *error)
{
    struct plan *plan = planner->plan;
    const char *path = getenv("SSH_AUTH_SOCK");
    if (forbids_credentials(&plan->config))
        return fail(error, CORDON_ERROR_REFUSED, "the deployment config has allow_credentials: false");
    if (!path || !path[0])
        return fail(error, CORDON_ERROR_INVALID, "there is no agent, as SSH_AUTH_SOCK is not set: " START_AN_AGENT);
    AUTO_RESOLUTION found;
    struct socket_grant grant;
    int status = examine(planner, path, &found, &grant, error);
    if (found.cause == ENOENT || status == 0 || (status > 0 && !grant.is_stream))
        return fail(error, CORDON_ERROR_INVALID, "no agent listens on SSH_AUTH_SOCK, '%s': " START_AN_AGENT, path);
    if (status < 0) {
        error_prefix(error, "SSH_AUTH_SOCK");
        return status;
    }
    if (find_grant(plan, found.real) || find_grant(plan, SSH_AGENT_INSIDE))
        return fail(error, CORDON_ERROR_INVALID,
                    "--socket gives the whole agent, unfiltered: leave out one of the two");
    /* Before Landlock could close a socket, only a mount over it does. */
    AUTO(strings_free) struct strings shown_at = { 0 };
    planner_find_visible(planner, found.real, false, &shown_at);
    if (shown_at.count && plan->isolation.tier >= TIER_PROCESS)
        cover_hidden(planner, &found, ORIGIN_CREDENTIAL);
    grant.is_ssh_agent = true;
    strings_assign(&plan->stated_env, "SSH_AUTH_SOCK=" SSH_AGENT_INSIDE);
    return show_at(plan, grant, SSH_AGENT_INSIDE, error);
}

static void note_closed_sockets(struct plan *plan)
{
    for (const struct entry *entry = plan->view.entries; entry < plan->view.entries + plan->view.count; entry++)
        if (entry->kind == ENTRY_BIND && S_ISSOCK(entry->mode) && entry->origin != ORIGIN_SOCKET &&
            plan->isolation.tier > TIER_NONE && !plan->policy->nested &&
            kernel_landlock_abi() >= LANDLOCK_ABI_SOCKET_FILES)
            strings_add_format(&plan->notices, "--%s shows the socket '%s', but it takes --socket to connect to one",
                               origin_name(entry->origin), entry->source);
}

int step_sockets(struct planner *planner, cordon_error *error)
{
    const cordon_policy *policy = planner->policy;
    int status = 0;
    for (size_t i = 0; status == 0 && i < policy->socket.count; i++)
        if ((status = grant_socket(planner, policy->socket.items[i], error)) < 0)
            error_prefix(error, "socket");
    if (status == 0 && policy->ssh_agent && (status = grant_ssh_agent(planner, error)) < 0)
        error_prefix(error, "ssh_agent");
    note_closed_sockets(planner->plan);
    if (planner->plan->sockets.count)
        planner->plan->required |= CAN(SOCKET_GRANTS);
    return status;
}
