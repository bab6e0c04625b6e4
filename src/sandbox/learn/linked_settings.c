#include "sandbox/learn/linked_settings.h"

#include "base/path.h"
#include "base/text.h"
#include "os/file.h"
#include "sandbox/learn/places.h"

#include <fcntl.h>

enum { MAX_DEPTH = 3, MAX_LINKS = 4096, MAX_ENTRIES_OF_FOLDER = 4096 };

static void add_link(struct linked_settings *settings, const struct planner *planner, const char *path)
{
    AUTO_RESOLUTION found = { 0 };
    if (settings->links.count == MAX_LINKS || !resolve(path, &found) || text_equal(found.real, path) ||
        places_is_too_wide(planner, found.real))
        return;
    strings_add(&settings->links, path);
    strings_add(&settings->targets, found.real);
}

/* NOLINTNEXTLINE(misc-no-recursion): at most MAX_DEPTH deep */
static void search(struct linked_settings *settings, const struct planner *planner, const char *folder, int depth)
{
    AUTO_CLOSEDIR DIR *listing = listing_open(AT_FDCWD, folder);
    struct dirent *entry;
    for (size_t seen = 0; listing && seen < MAX_ENTRIES_OF_FOLDER && (entry = listing_next(listing));) {
        char path[PATH_MAX];
        if ((depth == 1 && entry->d_name[0] != '.') || !path_join(path, folder, entry->d_name) ||
            places_is_package_cache(planner, path))
            continue;
        seen++;
        if (entry->d_type == DT_LNK || entry->d_type == DT_UNKNOWN)
            add_link(settings, planner, path);
        if (entry->d_type != DT_REG && depth < MAX_DEPTH)
            search(settings, planner, path, depth + 1);
    }
}

void linked_settings_find(struct linked_settings *settings, const struct planner *planner)
{
    if (planner->host_home[0])
        search(settings, planner, planner->host_home, 1);
}

void linked_settings_free(struct linked_settings *settings)
{
    strings_free(&settings->links);
    strings_free(&settings->targets);
}

bool linked_settings_any(const struct linked_settings *settings, const struct planner *planner, const char *path,
                         bool (*test)(const struct planner *planner, const char *name))
{
    if (settings->links.failed || settings->targets.failed)
        return true;
    for (size_t i = 0; i < settings->links.count; i++) {
        char name[PATH_MAX];
        const char *rest = path_relative(path, settings->targets.items[i]);
        if (rest && text_print(name, sizeof(name), "%s%s%s", settings->links.items[i], rest[0] ? "/" : "", rest) &&
            test(planner, name))
            return true;
    }
    return false;
}
