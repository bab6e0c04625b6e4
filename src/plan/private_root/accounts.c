/* The host's accounts, with the default one in place of any that has its name or id: useradd and its like refuse a file
 * that lists one twice. */
#include "plan/private_root/steps.h"
#include "plan/show.h"

#include <string.h>

/* Lines are NAME:PASSWORD:ID:... */
static bool has_id(const char *line, unsigned long id)
{
    for (int colons = 0; colons < 2; colons++) {
        line += strcspn(line, ":\n");
        if (*line++ != ':')
            return false;
    }
    char *end;
    return strtoul(line, &end, 10) == id && end != line && *end == ':';
}

static bool has_name(const char *line, const char *name)
{
    const char *rest = text_after(line, name);
    return rest && *rest == ':';
}

static const char *next_line(const char *line)
{
    line += strcspn(line, "\n");
    return line + (*line == '\n');
}

static void show_list(struct planner *planner, const char *path, const struct buffer *list, unsigned long id, char *own)
{
    AUTO(buffer_free) struct buffer text = { .failed = !own };
    buffer_add_format(&text, "%s\n", own ? own : "");
    free(own);
    for (const char *line = list->data; line && *line; line = next_line(line))
        if (!has_id(line, id) && !has_name(line, planner->plan->user))
            buffer_add_format(&text, "%.*s\n", (int)strcspn(line, "\n"), line);
    if (text.failed)
        planner->plan->view.failed = true;
    else
        show_generated(planner, path, text.data);
}

static bool lists_id(const struct buffer *list, unsigned long id)
{
    for (const char *line = list->data; line && *line; line = next_line(line))
        if (has_id(line, id))
            return true;
    return false;
}

void private_root_list_accounts(struct planner *planner, const struct buffer *users, const struct buffer *groups)
{
    const struct plan *plan = planner->plan;
    const char *home = plan->home[strcspn(plan->home, ":\n")] ? "/tmp" : plan->home;
    const char *shell = host_lookup_access("/bin/bash", X_OK) == 0 ? "/bin/bash" : "/bin/sh";
    show_list(
        planner, "/etc/passwd", users, plan->inner_uid,
        text_format("%s:x:%u:%u:%s:%s:%s", plan->user, plan->inner_uid, plan->inner_gid, plan->user, home, shell));
    if (planner->policy->home || !lists_id(groups, plan->inner_gid))
        show_list(planner, "/etc/group", groups, plan->inner_gid, text_format("%s:x:%u:", plan->user, plan->inner_gid));
    else
        show_generated(planner, "/etc/group", groups->data);
}
