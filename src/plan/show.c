/* Adding the host's files to the view. */
#include "plan/planner.h"

#include <string.h>

const char *survey_planted_link(const struct survey *survey, const struct resolution *found)
{
    const char *planted = NULL;
    for (size_t w = 0; w < survey->writable.count; w++) {
        if (path_within(found->real, survey->writable.items[w]))
            continue;
        for (size_t i = 0; !planted && i < found->links.count; i++)
            if (path_within(found->links.items[i], survey->writable.items[w]))
                planted = found->links.items[i];
    }
    return planted;
}

const char *survey_writable_link(const struct survey *survey, const struct resolution *found)
{
    for (size_t i = 0; i < found->links.count; i++)
        for (size_t w = 0; w < survey->writable.count; w++)
            if (path_within(found->links.items[i], survey->writable.items[w]))
                return found->links.items[i];
    return NULL;
}

void show_links(struct survey *survey, const struct resolution *found, enum origin origin)
{
    for (size_t i = 0; i < found->links.count && i < found->link_texts.count; i++) {
        struct entry link = { ENTRY_LINK, origin, found->links.items[i], found->link_texts.items[i], .mode = S_IFLNK };
        if (!path_within(link.path, "/proc"))
            view_add(&survey->plan->view, link, NULL);
    }
}

static bool is_system_folder(const char *real)
{
    static const char *const folders[] = { "/etc", "/usr", "/boot", "/sys", "/proc", "/dev" };
    for (size_t i = 0; i < COUNT_OF(folders); i++)
        if (path_within(real, folders[i]))
            return true;
    return strcmp(real, "/") == 0;
}

bool survey_reaches_as_caller(const struct survey *survey, const struct resolution *found, enum origin origin,
                              bool writable)
{
    if (origin == ORIGIN_SYSTEM || origin == ORIGIN_DEVICE)
        return false;
    if (origin == ORIGIN_TOOLCHAIN)
        return survey->host_home[0] && path_within(found->real, survey->host_home);
    /* Root may name one of its own files, but a look at a whole system folder does not open them all. */
    return writable || !S_ISDIR(found->status.st_mode) || !is_system_folder(found->real);
}

void show_found(struct survey *survey, const struct resolution *found, enum origin origin, bool writable)
{
    char *real = (char *)found->real;
    /* The caller's variables name the toolchains, and no variable may loosen the config. */
    if (origin == ORIGIN_TOOLCHAIN && !config_allows_source(&survey->plan->config, real) && !survey_shows(survey, real))
        return;
    show_links(survey, found, origin);
    view_add(&survey->plan->view,
             (struct entry){ ENTRY_BIND, origin, real, real, writable,
                             .as_caller = survey_reaches_as_caller(survey, found, origin, writable) },
             &found->status);
}

bool show_if_present(struct survey *survey, const char *folder, const char *name, enum origin origin)
{
    AUTO_RESOLUTION found;
    if (!resolve_in(folder, name, &found) || survey_planted_link(survey, &found))
        return false;
    /* A link to the home directory or above it would show everything. */
    if (strcmp(found.real, "/") == 0 || (origin == ORIGIN_TOOLCHAIN && path_within(survey->host_home, found.real)))
        return false;
    if (!S_ISDIR(found.status.st_mode) && !S_ISREG(found.status.st_mode))
        return false;
    show_found(survey, &found, origin, false);
    return origin != ORIGIN_TOOLCHAIN || survey_shows(survey, found.real);
}

void show_generated(struct survey *survey, const char *path, const char *contents)
{
    AUTO_RESOLUTION found;
    resolve(path, &found);
    show_links(survey, &found, ORIGIN_GENERATED);
    view_add(&survey->plan->view,
             (struct entry){ ENTRY_FILE, ORIGIN_GENERATED, found.real, (char *)contents, .mode = S_IFREG }, NULL);
}

bool survey_shows(const struct survey *survey, const char *real)
{
    const struct entry *entry = view_find(&survey->plan->view, real);
    return entry && entry->kind == ENTRY_BIND && strcmp(entry->path, entry->source) == 0;
}
