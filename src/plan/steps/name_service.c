/* Under an allow-list, every name must be asked of the guest: an answer from one of the host's files or services would
 * be an address that leads nowhere. The gate consults those itself, outside. */
#include "os/file.h"
#include "plan/show.h"
#include "plan/steps/steps.h"
#include "policy/network_rules.h"
#include "protocol/gate.h"

#include <fcntl.h>
#include <string.h>

enum { SWITCH_MAX_BYTES = 64 * 1024 };

static void show_made(struct planner *planner, const char *path, char *contents)
{
    if (contents)
        show_generated(planner, path, contents);
    planner->plan->view.failed |= !contents;
    free(contents);
}

/* Java and others look up the machine's own name, and expect an answer. */
static void show_hosts(struct planner *planner)
{
    char own[HOST_NAME_SIZE + 1] = "";
    char name[HOST_NAME_SIZE];
    if (gethostname(own, sizeof(own) - 1) < 0 || !host_name_clean(own, strlen(own), name))
        name[0] = '\0';
    show_made(planner, "/etc/hosts", text_format("127.0.0.1 localhost %s\n::1 localhost ip6-localhost\n", name));
}

/* Other sources need daemons that the sandbox cannot reach, and then give way to DNS, if that is listed at all. */
static void show_switch(struct planner *planner)
{
    AUTO(buffer_free) struct buffer text = { 0 };
    if (file_read(AT_FDCWD, "/etc/nsswitch.conf", SWITCH_MAX_BYTES, &text) < 0)
        return;
    for (char *line = text.data; line && *line; line += strcspn(line, "\n"), line += *line == '\n') {
        size_t length = strcspn(line, "#\n");
        if (!text_after(line + strspn(line, " \t"), "hosts:") || memmem(line, length, " dns", strlen(" dns")))
            continue;
        show_made(
            planner, "/etc/nsswitch.conf",
            text_format("%.*shosts: files dns%s", (int)(line - text.data), text.data, line + strcspn(line, "\n")));
        return;
    }
}

/* A gate that may never be wanted is no reason to cover a file that the command may write, or to rebuild /etc. */
static bool is_resolver_replaceable(const struct planner *planner)
{
    struct stat status;
    return !planner_can_write(planner, "/etc/resolv.conf") && host_lookup_status("/etc/resolv.conf", &status) == 0;
}

int step_name_service(struct planner *planner, cordon_error *error)
{
    planner->plan->keeps_resolver = plan_may_gain_gate(planner->plan) &&
                                    planner->plan->isolation.tier < TIER_CONTAINER && !is_resolver_replaceable(planner);
    if (plan_has_gate(planner->plan) || plan_may_gain_gate(planner->plan)) {
        show_generated(planner, "/etc/resolv.conf", GATE_RESOLV_CONF);
        show_switch(planner);
    }
    /* With no allow-list the host's /etc/hosts stays, for the names that it gives to loopback. */
    if (!plan_has_gate(planner->plan))
        return 0;
    AUTO(host_rules_free) struct host_rules rules = { 0 };
    int status = host_rules_parse(planner->policy, &rules, error);
    if (status < 0)
        return status;
    for (size_t i = 0; i < rules.allow.count; i++)
        if (host_pattern_matches_name(&rules.allow.items[i].pattern, "localhost"))
            strings_add_format(&planner->plan->notices,
                               "--allow-host %s opens nothing, since localhost is the sandbox's own: use --host-port",
                               rules.allow.items[i].text);
    show_hosts(planner);
    return 0;
}
