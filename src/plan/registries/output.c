#include "plan/registries/output.h"

#include "plan/registries/hosts.h"

#include <string.h>

#define SPARE_FOLDER "/tmp/.cordon-registries"
#define AUTHORITY_FOLDER ".cordon-registries"
#define CERTIFICATE_BEGIN "-----BEGIN CERTIFICATE-----"
#define CERTIFICATE_END "-----END CERTIFICATE-----"

enum { AUTHORITY_MAX_BYTES = 4 << 20 };

/* npm takes its variables in any letter case. */
static bool is_stated(const struct plan *plan, const char *name)
{
    for (size_t i = 0; i < plan->stated_env.count; i++)
        if (strncasecmp(plan->stated_env.items[i], name, strlen(name)) == 0 &&
            plan->stated_env.items[i][strlen(name)] == '=')
            return true;
    return false;
}

void output_variable(struct reader *reader, const char *name, const char *value)
{
    struct plan *plan = reader->planner->plan;
    const char *assignment = reader_format(reader, "%s=%s", name, value);
    if (is_stated(plan, name) || !assignment[0])
        return;
    strings_assign(&plan->env, assignment);
    strings_assign(&plan->registry_env, assignment);
    plan->env.failed |= plan->registry_env.failed;
}

/* A folder of the home may be a link, which is shown for the sake of a toolchain behind it. */
static bool locate_in_home(const struct plan *plan, const char *name, char out[PATH_MAX])
{
    AUTO_RESOLUTION home;
    resolve(plan->home, &home);
    if (!path_join(out, home.real, name))
        return false;
    for (const struct entry *link = plan->view.entries; link < plan->view.entries + plan->view.count; link++) {
        if (link->kind != ENTRY_LINK || !path_within(out, link->path))
            continue;
        AUTO_RESOLUTION target;
        resolve(out, &target);
        return text_print(out, PATH_MAX, "%s", target.real);
    }
    return true;
}

/* One that is there already has come from the caller on another host. */
static bool add_file(struct plan *plan, char *path, const char *contents)
{
    const struct entry *holder = view_find(&plan->view, path);
    if (holder && holder->kind != ENTRY_PRIVATE)
        return holder->kind == ENTRY_FILE;
    view_add(&plan->view, (struct entry){ ENTRY_FILE, ORIGIN_GENERATED, path, (char *)contents, true, .mode = S_IFREG },
             NULL);
    return true;
}

/* The user has put that very file there. */
static bool is_granted(const struct plan *plan, const char *path)
{
    const struct entry *entry = view_find(&plan->view, path);
    return entry && entry->kind == ENTRY_BIND && text_equal(entry->path, path);
}

static bool add_spare_file(struct reader *reader, const char *locator, const char *contents)
{
    struct plan *plan = reader->planner->plan;
    char path[PATH_MAX];
    if (!locator || plan->isolation.tier != TIER_PROCESS || plan->policy->on ||
        !path_join(path, SPARE_FOLDER, locator) || !add_file(plan, path, contents))
        return false;
    strings_assign(&plan->env, reader_format(reader, "%s=%s", locator, path));
    return true;
}

void output_file(struct reader *reader, const char *name, const char *locator, const struct buffer *text)
{
    struct plan *plan = reader->planner->plan;
    char path[PATH_MAX];
    reader->texts.failed |= text->failed;
    if (!text->size || text->failed || reader->status < 0)
        return;
    if (reader->unreadable)
        strings_add_format(&plan->notices, "cannot read '%s', so %s gets no registry", reader->unreadable,
                           reader->tool);
    if (locate_in_home(plan, name, path) &&
        (add_file(plan, path, text->data) || (!reader->allows && is_granted(plan, path))))
        return;
    if (add_spare_file(reader, locator, text->data))
        return;
    if (reader->allows)
        reader_fail(reader, CORDON_ERROR_REFUSED,
                    "its settings belong at '~/%s', which is in a folder of the host's: leave that grant out", name);
    else
        strings_add_format(&plan->notices, "%s may not find your registries, since '~/%s' is in a folder of the host's",
                           reader->tool, name);
}

/* The file may hold a private key too. */
static void add_certificates(const char *text, struct buffer *out)
{
    for (const char *end; (text = strstr(text, CERTIFICATE_BEGIN)) && (end = strstr(text + 1, "\n-----")); text = end)
        if (text_after(end + 1, CERTIFICATE_END))
            buffer_add_format(out, "%.*s\n" CERTIFICATE_END "\n", (int)(end - text), text);
}

/* A command that could choose the gate's authorities could pose as the registry. */
static bool find_authority(const struct reader *reader, const char *stated, struct resolution *found)
{
    const struct planner *planner = reader->planner;
    const char *in_home = text_after(stated, "~/");
    return (in_home || stated[0] == '/') && resolve_in(planner->host_home, in_home ? in_home : stated, found) &&
           !planner_planted_link(planner, found) && !(reader->allows && planner_may_be_tampered(planner, found->real));
}

const char *output_authority(struct reader *reader, const char *stated, const char *certificates)
{
    struct plan *plan = reader->planner->plan;
    AUTO(buffer_free) struct buffer original = { 0 };
    AUTO(buffer_free) struct buffer text = { 0 };
    AUTO_RESOLUTION found = { 0 };
    char path[PATH_MAX];
    if (stated && !find_authority(reader, stated, &found))
        return NULL;
    bool is_shown =
        stated && reader_is_shown(reader, found.real, found.real) && !planner_name_in_home(reader->planner, found.real);
    if (stated && (reader->allows || !is_shown) && host_lookup_text(found.real, AUTHORITY_MAX_BYTES, &original) < 0)
        return NULL;
    certificates = stated ? original.data : certificates;
    add_certificates(certificates ? certificates : "", &text);
    reader->texts.failed |= text.failed;
    if (reader->allows && text.size)
        hosts_believe(reader, text.data);
    if (is_shown) {
        strings_add(&plan->secrets.trusted_inside, found.real);
        return reader_format(reader, "%s", found.real);
    }
    const char *name = reader_format(reader, AUTHORITY_FOLDER "/%s-ca.pem", reader->tool);
    if (!text.size || !locate_in_home(plan, name, path) || !add_file(plan, path, text.data))
        return NULL;
    return reader_format(reader, "~/%s", name);
}
