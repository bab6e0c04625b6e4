#include "plan/remedies.h"

#include "base/path.h"
#include "base/scope.h"
#include "base/text.h"
#include "base/words.h"
#include "os/places.h"
#include "os/system_layout.h"
#include "plan/credentials.h"
#include "protocol/path_rules.h"

#include <string.h>

#define ELSEWHERE "write in the workspace, the home or /tmp"

static void set_text(struct remedy *remedy, const char *text)
{
    text_print(remedy->text, sizeof(remedy->text), "%s", text);
}

/* People paste a remedy into a shell, and the command chose the path. */
static void set_option(struct remedy *remedy, const char *option, const char *path, const char *after)
{
    AUTO(buffer_free) struct buffer word = { 0 };
    words_quote(path, &word);
    if (word.failed || !text_print(remedy->text, sizeof(remedy->text), "%s %s%s", option, word.data, after))
        text_print(remedy->text, sizeof(remedy->text), "%s PATH%s", option, after);
}

bool remedy_for_credentials(const char *home, const char *path, struct remedy *remedy)
{
    static const struct {
        const char *store, *option;
    } options[] = {
        { ".ssh", "--ssh-agent lets ssh and git use your keys" },
        { ".npmrc", "--allow-registry npm brings its registry and token" },
        { ".cargo/credentials", "--allow-registry cargo brings its registry and token" },
        { ".cargo/credentials.toml", "--allow-registry cargo brings its registry and token" },
        { ".m2/settings.xml", "--allow-registry maven brings its registry and token" },
    };
    const char *store = credentials_store_of(home, path);
    if (!store)
        return false;
    remedy->rule = "hidden, as a credential store";
    set_text(remedy,
             "--secret NAME@HOST passes a token unseen; to grant the store takes allow_credentials: true in the "
             "deployment config");
    for (size_t i = 0; i < COUNT_OF(options); i++)
        if (text_equal(store, options[i].store))
            set_text(remedy, options[i].option);
    return true;
}

static bool is_in_place(int (*find)(char out[PATH_MAX], cordon_error *error), const char *path)
{
    char place[PATH_MAX];
    if (find(place, NULL) < 0)
        return false;
    path_clean(place);
    return path_within(path, place);
}

static bool is_named(const struct plan *plan, const struct strings *option, const char *path)
{
    char named[PATH_MAX];
    for (size_t i = 0; i < option->count; i++) {
        if (!path_join(named, plan->workspace, option->items[i]))
            continue;
        path_clean(named);
        if (path_within(path, named))
            return true;
    }
    return false;
}

/* Words the remedy for a path of the host's that no --read or --write can open. */
static bool is_closed(const struct plan *plan, const char *path, bool writing, struct remedy *remedy)
{
    char home[PATH_MAX];
    if (remedy_for_credentials(plan->home, path, remedy) ||
        (place_home(home, NULL) == 0 && remedy_for_credentials(home, path, remedy)))
        return true;
    if (is_in_place(place_state, path) || is_in_place(place_usual_state, path) ||
        (writing && (is_in_place(place_user_config, path) || path_within(path, PLACE_SYSTEM_CONFIG))))
        set_text(remedy, "no option allows it: it is Cordon's own");
    else if (is_named(plan, &plan->policy->deny, path))
        set_text(remedy, "remove the --deny that matches it");
    else if (!config_allows_source(&plan->config, path))
        set_text(remedy, "no option allows it outside the deployment config's mount_roots");
    else
        return false;
    return true;
}

const struct entry *remedy_find_entry(const struct plan *plan, const char *path)
{
    const struct view *view = &plan->view;
    const struct entry *entry = view_find(view, path);
    return entry && entry->idle && entry->kind == ENTRY_HIDDEN ? view_mounted_parent(view, entry) : entry;
}

static bool is_shown_in_part(const struct view *view, const char *path)
{
    for (const struct entry *entry = view->entries; entry < view->entries + view->count; entry++)
        if (entry->kind != ENTRY_HIDDEN &&
            (path_within(entry->path, path) || (entry->kind == ENTRY_LINK && path_within(path, entry->path))))
            return true;
    return false;
}

bool remedy_is_hidden(const struct plan *plan, const char *path)
{
    const struct entry *entry = remedy_find_entry(plan, path);
    if (path_within(path, system_layout.device_folder) || system_layout_is_process_path(path) ||
        is_shown_in_part(&plan->view, path))
        return false;
    if (!entry || entry->kind == ENTRY_HIDDEN || entry->kind == ENTRY_FOLDER)
        return true;
    /* A kept home is a folder of the host's, but another one. */
    return entry->origin == ORIGIN_PRIVATE ||
           (entry->origin != ORIGIN_WORKSPACE && entry->origin != ORIGIN_MOUNT && text_equal(entry->path, plan->home) &&
            !text_equal(entry->source, plan->home));
}

void remedy_for_hidden(const struct plan *plan, const char *path, bool writing, struct remedy *remedy)
{
    const struct entry *entry = remedy_find_entry(plan, path);
    remedy->rule = "hidden from the sandbox";
    if (is_closed(plan, path, writing, remedy))
        return;
    if (entry && entry->kind == ENTRY_HIDDEN)
        set_text(remedy, entry->origin == ORIGIN_DENY ? "remove the --deny that matches it"
                                                      : "`cordon explain PATH` tells by which rule");
    else
        set_option(remedy, writing ? "--write" : "--read", path, "");
}

static bool is_too_wide(const struct plan *plan, const char *folder)
{
    return path_within(plan->home, folder);
}

/* The least that lets the change be made. False if that is the whole home, or more. */
static bool choose_grant(const struct plan *plan, enum write_kind kind, char path[PATH_MAX])
{
    char folder[PATH_MAX];
    text_print(folder, sizeof(folder), "%s", path);
    path_to_parent(folder);
    if (kind >= WRITE_NAME && !is_too_wide(plan, folder))
        path_to_parent(path);
    else if (kind == WRITE_NAME)
        return false;
    return !is_too_wide(plan, path);
}

static void remedy_by_grant(const struct plan *plan, const struct entry *entry, char source[PATH_MAX],
                            enum write_kind kind, struct remedy *remedy)
{
    bool is_read = entry && entry->kind == ENTRY_BIND && entry->origin == ORIGIN_READ;
    bool is_system = entry && entry->origin == ORIGIN_SYSTEM;
    if (is_read && !is_too_wide(plan, entry->source)) /* of two for one path, --read would win */
        set_option(remedy, "--write", entry->source, " in place of --read");
    else if (!choose_grant(plan, kind, source))
        set_text(remedy, ELSEWHERE);
    else if (!is_closed(plan, source, true, remedy))
        set_option(remedy, "--write", source, is_system && plan->uid != 0 ? " (if your user may write there)" : "");
}

void remedy_for_write(const struct plan *plan, const char *path, enum write_kind kind, struct remedy *remedy)
{
    const struct entry *entry = remedy_find_entry(plan, path);
    enum origin origin = entry ? entry->origin : ORIGIN_SYSTEM;
    char source[PATH_MAX];
    if (!entry || !entry_source_of(entry, path, source))
        text_print(source, sizeof(source), "%s", path);
    remedy->rule =
        origin == ORIGIN_READ || origin == ORIGIN_MOUNT ? "granted read-only" : "not writable in the sandbox";
    if (is_closed(plan, source, true, remedy))
        return;
    if (origin == ORIGIN_SOCKET)
        set_text(remedy, "no option allows it: --socket only lets the command connect");
    else if (origin == ORIGIN_MOUNT) /* which is also what a --read becomes on another host */
        set_text(remedy, "--write in place of --read, or :rw at the end of its --mount");
    else if (origin >= ORIGIN_PROTECT)
        remedy_for_guarded(plan, path, remedy);
    else if (origin == ORIGIN_GENERATED || !text_equal(source, path) ||
             path_within(path, system_layout.device_folder) || system_layout_is_process_path(path))
        set_text(remedy, "no option allows it: the sandbox has its own");
    else
        remedy_by_grant(plan, entry, source, kind, remedy);
}

void remedy_for_guarded(const struct plan *plan, const char *path, struct remedy *remedy)
{
    const struct guard_rule *rule = path_rules_find(&plan->rules, path, 0);
    const struct entry *entry = remedy_find_entry(plan, path);
    enum origin origin = rule ? rule->origin : entry && entry->origin > ORIGIN_PROTECT ? entry->origin : ORIGIN_PROTECT;
    char source[PATH_MAX];
    if (!entry || !entry_source_of(entry, path, source))
        text_print(source, sizeof(source), "%s", path);
    if (origin == ORIGIN_DENY)
        set_text(remedy, "remove the --deny that matches it");
    else if (origin == ORIGIN_CORDON)
        set_text(remedy, "no option allows it: it is Cordon's own");
    else if (origin == ORIGIN_PROTECT && ((rule && rule->pattern[0]) || is_named(plan, &plan->policy->protect, source)))
        set_text(remedy, "remove the --protect that matches it"); /* which --unprotect does not lift */
    else if (origin == ORIGIN_SOCKET)
        set_text(remedy, "remove the --socket that holds it");
    else if (origin == ORIGIN_READ)
        set_text(remedy, "remove the --read that holds it");
    else if (origin == ORIGIN_PROTECT && !text_equal(source, path)) /* which is not the sandbox's to know */
        set_text(remedy, "--unprotect, with its path on the host");
    else if (origin == ORIGIN_PROTECT)
        set_option(remedy, "--unprotect", path, "");
    else if (!is_closed(plan, source, true, remedy))
        set_text(remedy, "`cordon explain PATH` tells by which rule");
}
