/* Who the command is: its account and its private home. */
#include "os/places.h"
#include "plan/private_root/steps.h"
#include "plan/show.h"
#include "plan/steps/steps.h"

#include <string.h>

enum { ACCOUNTS_MAX_BYTES = 16 << 20, FIELD_ID = 2, FIELD_HOME = 5 };

/* Root without capabilities cannot map itself into a user namespace, and Chromium will not confine itself as root. So
 * under --nested it goes by the name and the id that distroless images use. */
#define NONROOT_NAME "nonroot"
enum { NONROOT_ID = 65532 };
/* In a private root, the account that a stated home names is the usual first one, whoever the caller is. */
enum { FIRST_USER_ID = 1000 };

/* The files are read directly: the name service would load libraries and ask daemons that the sandbox cannot reach. */
static const char *field(const char *line, int index)
{
    for (; line && index > 0; index--) {
        line += strcspn(line, ":\n");
        line = *line == ':' ? line + 1 : NULL;
    }
    return line;
}

static const char *find_account(const struct buffer *accounts, unsigned long id)
{
    for (const char *line = accounts->data; line && *line; line += strcspn(line, "\n"), line += *line == '\n') {
        const char *digits = field(line, FIELD_ID);
        char *end;
        if (digits && strtoul(digits, &end, 10) == id && end != digits && *end == ':')
            return line;
    }
    return NULL;
}

static bool fits_field(const char *text)
{
    return text && text[0] && !text[strcspn(text, ":\n")];
}

/* The first line for an id is the one that counts. */
static void prepend_account(struct planner *planner, const char *file, char *line, const struct buffer *accounts)
{
    AUTO_FREE char *contents = line ? text_format("%s\n%s", line, accounts->data ? accounts->data : "") : NULL;
    free(line);
    if (contents)
        show_generated(planner, file, contents);
    else
        planner->plan->view.failed = true;
}

static int use_stated_home(struct plan *plan, const char *home, cordon_error *error)
{
    if (home[0] != '/' || !fits_field(home) || !path_name(home)[0] || path_name(home)[0] == '.')
        return fail(error, CORDON_ERROR_INVALID, "home: '%s' is not an absolute path that ends in a name", home);
    free(plan->user);
    free(plan->home);
    plan->user = strdup(path_name(home));
    plan->home = strdup(home);
    return plan->user && plan->home ? 0 : fail_memory(error);
}

/* `line` is the host's for the account, or NULL. */
static void list_account(struct planner *planner, const char *line, struct buffer *users)
{
    const struct plan *plan = planner->plan;
    AUTO(buffer_free) struct buffer groups = { 0 };
    /* Java and ssh take the home directory from the account. */
    const char *listed_home = field(line, FIELD_HOME);
    const char *rest = listed_home ? text_after(listed_home, plan->home) : NULL;
    if (listed_home && listed_home[0] == '/' && (!rest || *rest != ':'))
        text_print(planner->account_home, PATH_MAX, "%.*s", (int)strcspn(listed_home, ":\n"), listed_home);
    host_lookup_text("/etc/group", ACCOUNTS_MAX_BYTES, &groups);
    if (plan->root.is_on) {
        private_root_list_accounts(planner, users, &groups);
        return;
    }
    if (!rest || *rest != ':')
        prepend_account(planner, "/etc/passwd",
                        text_format("%s:x:%u:%u:%s:%s:/bin/sh", plan->user, plan->inner_uid, plan->inner_gid,
                                    plan->user, fits_field(plan->home) ? plan->home : "/tmp"),
                        users);
    if (!find_account(&groups, plan->inner_gid))
        prepend_account(planner, "/etc/group", text_format("%s:x:%u:", plan->user, plan->inner_gid), &groups);
}

static int choose_account(struct planner *planner, cordon_error *error)
{
    struct plan *plan = planner->plan;
    AUTO(buffer_free) struct buffer users = { 0 };
    char home[PATH_MAX];
    host_lookup_text("/etc/passwd", ACCOUNTS_MAX_BYTES, &users);
    bool is_nonroot = plan->uid == 0 && planner->policy->nested && plan->isolation.tier == TIER_PROCESS;
    plan->inner_uid = is_nonroot ? NONROOT_ID : plan->uid;
    plan->inner_gid = is_nonroot ? NONROOT_ID : plan->gid;
    const char *line = find_account(&users, plan->inner_uid);
    const char *login = is_nonroot ? NONROOT_NAME : getenv("USER");
    plan->user = line ? strndup(line, strcspn(line, ":"))
                      : strdup(fits_field(login) && !strchr(login, '/') && strcmp(login, "root") != 0 ? login : "user");
    if (!plan->user)
        return fail_memory(error);
    plan->home =
        planner->host_home[0] && place_home(home, NULL) == 0 ? strdup(home) : text_format("/home/%s", plan->user);
    if (!plan->home)
        return fail_memory(error);
    int status = planner->policy->home ? use_stated_home(plan, planner->policy->home, error) : 0;
    if (status < 0)
        return status;
    if (plan->root.is_on && planner->policy->home)
        plan->inner_uid = plan->inner_gid = text_equal(plan->user, "root") && plan->uid == 0 ? 0 : FIRST_USER_ID;
    list_account(planner, line, &users);
    return 0;
}

int step_account(struct planner *planner, cordon_error *error)
{
    int status = choose_account(planner, error);
    if (status == 0)
        show_private_folder(planner, planner->plan->home, 0700);
    return status;
}
