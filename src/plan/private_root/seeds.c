/* What package managers expect of a system, and the sandbox is not shown of the host's: the folders of /var, and files
 * that only root can read. The private root gets new ones. */
#include "os/sandbox_root.h"
#include "plan/private_root/steps.h"

#include <string.h>

static const struct {
    enum seed_kind kind;
    mode_t mode;
    const char *paths, *text;
} usual[] = {
    { SEED_FOLDER, 0755,
      "/boot /home /media /mnt /opt /srv /var/backups /var/local /var/mail /var/opt /var/spool /var/log/apt "
      "/var/cache/apt/archives /var/cache/debconf /var/cache/ldconfig /var/lib/misc /var/lib/pam /var/lib/sgml-base "
      "/var/lib/systemd /var/lib/ucf /var/lib/xml-core",
      NULL },
    { SEED_FOLDER, 0700, "/root", NULL },
    { SEED_EMPTY_FOLDER, 0700, "/var/lib/apt/lists/partial", NULL },
    { SEED_EMPTY_FOLDER, 0750, "/etc/sudoers.d", NULL },
    { SEED_NOTHING, 0,
      "/etc/.pwd.lock /etc/passwd- /etc/group- /etc/subuid- /etc/subgid- /etc/sudoers /var/lib/apt/lists/lock "
      "/var/lib/dpkg/lock /var/lib/dpkg/lock-frontend /var/lib/dpkg/triggers/Lock",
      NULL },
    { SEED_LINK, 0, "/usr/bin/sudo /usr/local/bin/sudo", SANDBOX_ROOT_SUDO },
};

/* Of two for one path, the first counts. */
static void add_at(struct plan *plan, enum seed_kind kind, mode_t mode, const char *path, const char *text)
{
    const struct entry *holder = view_find(&plan->view, path);
    while (holder && holder->idle)
        holder = view_parent(&plan->view, holder);
    if (holder && (!holder->copy_on_write || text_equal(holder->path, path)))
        return;
    struct seed *seed = array_append(&plan->root.seeds, &plan->root.seed_count, sizeof(*seed));
    if (seed)
        *seed = (struct seed){ kind, mode, strdup(path), strdup(text ? text : "") };
    plan->view.failed |= !seed || !seed->path || !seed->text;
}

/* The host's links on the way are followed, since a folder in their place would hide them. */
static void add(struct plan *plan, enum seed_kind kind, mode_t mode, const char *path, const char *text)
{
    char folder[PATH_MAX];
    char real[PATH_MAX];
    AUTO_RESOLUTION found;
    text_print(folder, sizeof(folder), "%s", path);
    path_to_parent(folder);
    bool is_needless = !resolve(folder, &found) && kind != SEED_FOLDER;
    if (!is_needless && path_join(real, found.real, path_name(path)))
        add_at(plan, kind, mode, real, text);
}

/* A line for each account or group, with no password. */
static void add_shadow_file(struct plan *plan, const char *path, const char *list_path, const char *rest)
{
    AUTO(buffer_free) struct buffer text = { 0 };
    const struct entry *list = view_find(&plan->view, list_path);
    const char *line = list && list->kind == ENTRY_FILE ? list->source : "";
    for (; *line; line += strcspn(line, "\n"), line += *line == '\n')
        if (!strchr("#+-\n", *line))
            buffer_add_format(&text, "%.*s%s\n", (int)strcspn(line, ":\n"), line, rest);
    plan->view.failed |= text.failed;
    add(plan, SEED_FILE, 0600, path, text.data);
}

/* A mount over a credential store would keep a package from making a new one. What only root can read gets no mount
 * either, and may itself be one of the host's. */
static void replace_credential_stores(struct plan *plan)
{
    for (struct entry *entry = plan->view.entries; entry < plan->view.entries + plan->view.count; entry++) {
        bool is_replaced = entry->origin == ORIGIN_CREDENTIAL || entry->root_only;
        const struct entry *holder = is_replaced ? view_parent(&plan->view, entry) : NULL;
        if (entry->kind != ENTRY_HIDDEN || !holder || !holder->copy_on_write)
            continue;
        entry->idle = true;
        if (!text_equal(entry->path, "/etc/shadow") && !text_equal(entry->path, "/etc/gshadow"))
            add_at(plan, S_ISDIR(entry->mode) ? SEED_EMPTY_FOLDER : SEED_NOTHING, entry->mode & ACCESSPERMS,
                   entry->path, NULL);
    }
}

/* Distributions keep pip from changing their Python, which here harms nothing, and many have no `python`. */
static void open_python(struct plan *plan, const char *libraries)
{
    AUTO_CLOSEDIR DIR *listing = host_lookup_listing(libraries);
    char marker[PATH_MAX];
    for (struct dirent *child; listing && (child = host_lookup_next(listing, libraries));)
        if (text_after(child->d_name, "python3.") &&
            text_print(marker, sizeof(marker), "%s/%s/EXTERNALLY-MANAGED", libraries, child->d_name) &&
            host_lookup_access(marker, F_OK) == 0)
            add(plan, SEED_NOTHING, 0, marker, NULL);
}

static void name_python(struct plan *plan)
{
    if (host_lookup_access("/usr/bin/python3", X_OK) == 0 && host_lookup_access("/usr/bin/python", F_OK) < 0)
        add(plan, SEED_LINK, 0, "/usr/bin/python", "python3");
}

int private_root_add_seeds(struct planner *planner, cordon_error *error)
{
    struct plan *plan = planner->plan;
    (void)error;
    if (!plan->root.is_on)
        return 0;
    replace_credential_stores(plan);
    add_shadow_file(plan, "/etc/shadow", "/etc/passwd", ":*:::::::");
    add_shadow_file(plan, "/etc/gshadow", "/etc/group", ":*::");
    for (size_t i = 0; i < COUNT_OF(usual); i++) {
        for (const char *at = usual[i].paths; *(at += strspn(at, " ")); at += strcspn(at, " ")) {
            char path[PATH_MAX];
            text_print(path, sizeof(path), "%.*s", (int)strcspn(at, " "), at);
            add(plan, usual[i].kind, usual[i].mode, path, usual[i].text);
        }
    }
    open_python(plan, "/usr/lib");
    name_python(plan);
    return 0;
}
