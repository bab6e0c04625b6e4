#include "sandbox/learn/proposed_paths.h"

#include "plan/credentials.h"
#include "plan/remedies.h"
#include "protocol/path_rules.h"
#include "sandbox/learn/folding.h"
#include "sandbox/learn/places.h"

#include <string.h>

#define RUN_UNASKED "was written, and your shell or tools may run what is there"

enum { MAX_INSPECTED_ENTRIES = 2000, MAX_LINKS = 256 };

struct proposer {
    struct proposal *proposal;
    struct host_files *files;
    const struct planner *planner;
    struct fold *folds;
    size_t count; /* of the folds; looking into a granted folder adds files beyond them */
    size_t inspected;
    /* The links that the command followed and that no grant shows, each with where it leads. */
    struct strings links, targets;
    struct strings shown_links;
};

static const char *key_of(enum access access)
{
    return access == ACCESS_WRITE ? "write" : "read";
}

static void find_links(struct proposer *proposer)
{
    for (size_t i = 0; i < proposer->count && proposer->links.count < MAX_LINKS; i++) {
        const struct host_file *file = proposer->files->items[i];
        AUTO_RESOLUTION found = { 0 };
        if (S_ISLNK(file->status.st_mode) && (file->uses & FILE_LOOKED_AT) && !proposer->folds[i].inherited &&
            !places_exists_by_default(proposer->planner, file->path) && resolve(file->path, &found)) {
            strings_add(&proposer->links, file->path);
            strings_add(&proposer->targets, found.real);
        }
    }
    proposer->proposal->failed |= proposer->links.failed || proposer->targets.failed;
}

/* A grant shows the links by which it is named. */
static void propose(struct proposer *proposer, enum access access, const char *path, const char *reason)
{
    char name[PATH_MAX];
    AUTO_RESOLUTION found;
    resolve(path, &found);
    strings_add_all(&proposer->shown_links, &found.links);
    places_abbreviate(proposer->planner, path, name);
    /* As where ~/.bashrc is a link into a folder of dot-files. */
    if (access == ACCESS_WRITE && found.links.count &&
        places_is_run_unasked(proposer->planner, path, found.status.st_mode))
        proposal_note(proposer->proposal, "%s " RUN_UNASKED, name);
    else
        proposal_add(proposer->proposal, key_of(access), name, "%s", reason);
}

static void describe(const struct proposer *proposer, const struct host_file *file, char reason[PATH_MAX])
{
    const struct fold *fold = &proposer->folds[file->index];
    const struct host_file *example = fold->granted == ACCESS_WRITE ? fold->first_written : fold->first_read;
    const char *path = fold->granted == ACCESS_WRITE && example->first_written ? example->first_written : example->path;
    const char *name = text_equal(path, file->path) ? "it" : path_relative(path, file->path);
    if (fold->granted == ACCESS_WRITE)
        text_print(reason, PATH_MAX, "wrote %s%s", name,
                   !file->status.st_mode ? "; the folder is new, and will be there when the command starts"
                   : places_is_too_wide(proposer->planner, file->path)
                       ? "; this grants all that lies beside the workspace"
                       : "");
    else
        text_print(reason, PATH_MAX, "%s %s",
                   !(example->uses & FILE_READ)       ? "looked for"
                   : S_ISDIR(example->status.st_mode) ? "listed"
                                                      : "read",
                   name);
    size_t length = strlen(reason);
    if (fold->granted == ACCESS_READ && fold->read_count > 1)
        text_print(reason + length, PATH_MAX - length, "; %zu paths were used", fold->read_count);
}

static void propose_grant(struct proposer *proposer, const struct host_file *file)
{
    enum access access = proposer->folds[file->index].granted;
    char reason[PATH_MAX];
    bool is_named = false;
    describe(proposer, file, reason);
    for (size_t i = 0; i < proposer->targets.count; i++) {
        const char *link = proposer->links.items[i];
        const char *rest = path_relative(file->path, proposer->targets.items[i]);
        char path[PATH_MAX];
        if (!rest || (is_named && strings_contain(&proposer->shown_links, link)) || !path_join(path, link, rest))
            continue;
        path_clean(path);
        propose(proposer, access, path, reason);
        is_named = true;
    }
    if (!is_named)
        propose(proposer, access, file->path, reason);
}

/* For a link into what is granted by another name. A grant to read would make the place read-only. */
static void propose_link(struct proposer *proposer, const char *link, const char *target)
{
    const struct entry *holder = view_find(&proposer->planner->plan->view, target);
    const struct host_file *file = host_files_find(proposer->files, target);
    enum access access = ACCESS_NONE;
    if (holder && holder->kind == ENTRY_BIND && planner_shows(proposer->planner, target) && !S_ISCHR(holder->mode))
        access = holder->writable ? ACCESS_WRITE : ACCESS_READ;
    else if (file && file->index < proposer->count && !file->withheld && text_equal(file->path, target))
        access = proposer->folds[file->index].inherited;
    /* The most specific rule wins, so a grant within what is denied or protected would open it. */
    bool is_restricted = path_rules_find(&proposer->planner->plan->rules, target, 0) ||
                         credentials_must_stay_hidden(proposer->planner, target);
    if (access && !is_restricted && config_allows_source(&proposer->planner->plan->config, target) &&
        !strings_contain(&proposer->shown_links, link))
        propose(proposer, access, link, "followed this link to a place that it has by another name");
}

static bool inspect_entry(void *owner, struct host_file *entry)
{
    struct proposer *proposer = owner;
    host_files_inspect(proposer->files, entry);
    return ++proposer->inspected < MAX_INSPECTED_ENTRIES;
}

static bool is_granted(const struct proposer *proposer, const struct host_file *folder)
{
    const struct fold *fold = folder->index < proposer->count ? &proposer->folds[folder->index] : NULL;
    return fold && (fold->granted || fold->inherited);
}

/* A grant must not show what was withheld while the command ran. The plan hides only the home's own stores. */
static void deny_secret(struct proposer *proposer, const struct host_file *file)
{
    const struct entry *entry = view_find(&proposer->planner->plan->view, file->path);
    char name[PATH_MAX];
    if ((file->withheld != WITHHELD_SECRET && file->withheld != WITHHELD_CREDENTIAL) || !file->status.st_mode ||
        !is_granted(proposer, file->parent) || (entry && entry->kind == ENTRY_HIDDEN))
        return;
    places_abbreviate(proposer->planner, file->path, name);
    if (strpbrk(file->path, "*?["))
        proposal_note(proposer->proposal, "%s looks secret and lies in a folder that is granted: add a deny", name);
    else
        proposal_add(proposer->proposal, "deny", name, "looks secret, and lies in a folder that is granted");
}

static void note_file(struct proposer *proposer, const struct host_file *file)
{
    static const char *const reasons[] = {
        [WITHHELD_CREDENTIAL] = "is a credential store: use --secret NAME@HOST for a token",
        [WITHHELD_SECRET] = "looks secret: use --secret NAME@HOST for a token, or --read if it is harmless",
        [WITHHELD_STATE] = "is Cordon's own, which no sandbox may see",
        [WITHHELD_DENIED] = "is denied by the policy",
        [WITHHELD_BY_CONFIG] = "is outside the deployment config's mount_roots",
        [WITHHELD_CACHE] = "is a package cache, and the command began with an empty one: --caches shows yours",
        [WITHHELD_SOCKET] = "is a socket of the host's: --socket lets the command connect to it",
        [WITHHELD_FROM_ROOT] = "is not readable by everyone, and is not yours: name it with --read",
    };
    struct proposal *proposal = proposer->proposal;
    struct remedy remedy;
    char name[PATH_MAX];
    if (!file->uses && !proposer->folds[file->index].is_write_withheld)
        return;
    places_abbreviate(proposer->planner, file->path, name);
    if ((file->uses & FILE_ASKED_FOR) && file->withheld == WITHHELD_CREDENTIAL &&
        remedy_for_credentials(proposer->planner->host_home, file->path, &remedy))
        proposal_note(proposal, "%s is a credential store: %s", name, remedy.text);
    else if ((file->uses & FILE_ASKED_FOR) && reasons[file->withheld])
        proposal_note(proposal, "%s %s", name, reasons[file->withheld]);
    else if (proposer->folds[file->index].is_write_withheld)
        proposal_note(proposal, "%s " RUN_UNASKED, name);
    else if (file->uses & FILE_NOT_COPIED)
        proposal_note(proposal, "%s could not be copied in, so the command was refused its contents", name);
    else if ((file->uses & FILE_READ) && places_is_too_wide(proposer->planner, file->path))
        proposal_note(proposal, "%s was listed, and is too wide to grant: it showed nothing more than usual", name);
}

static void note_all(const struct proposer *proposer, const struct strings *paths, const char *remark)
{
    char name[PATH_MAX];
    for (size_t i = 0; i < paths->count; i++)
        proposal_note(proposer->proposal, "%s %s", places_abbreviate(proposer->planner, paths->items[i], name), remark);
}

static void propose_all(struct proposer *proposer)
{
    struct host_files *files = proposer->files;
    find_links(proposer);
    for (size_t i = 0; i < proposer->count && !proposer->proposal->failed; i++) {
        const struct host_file *file = files->items[i];
        if (!proposer->folds[i].granted)
            continue;
        propose_grant(proposer, file);
        proposer->inspected = 0;
        if (S_ISDIR(file->status.st_mode))
            (void)host_files_list(files, file, inspect_entry, proposer);
    }
    for (size_t i = 0; i < proposer->links.count && !proposer->proposal->failed; i++)
        propose_link(proposer, proposer->links.items[i], proposer->targets.items[i]);
    for (size_t i = 1; i < files->count; i++)
        deny_secret(proposer, files->items[i]);
    for (size_t i = 0; i < proposer->count; i++)
        note_file(proposer, files->items[i]);
}

void proposed_paths_add(struct proposal *proposal, struct file_uses *uses)
{
    struct host_files *files = &uses->files;
    AUTO_FREE struct fold *folds = folding_choose_grants(files);
    struct proposer proposer = { proposal, files, &files->planner, folds, .count = files->count };
    proposal->failed |= !folds;
    if (folds)
        propose_all(&proposer);
    note_all(&proposer, &uses->refused_writes, "is read-only, and a write was refused: add --write if it matters");
    note_all(&proposer, &uses->private_writes, "was written, which works in the private home: --write saves it");
    note_all(&proposer, &uses->wide_writes,
             "was written, and its folder is too wide to grant: create it, and learn again");
    strings_free(&proposer.links);
    strings_free(&proposer.targets);
    strings_free(&proposer.shown_links);
}
