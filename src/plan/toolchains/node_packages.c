#include "plan/toolchains/node_packages.h"

#include "base/words.h"
#include "os/file.h"
#include "plan/cover.h"
#include "plan/toolchains/installation.h"

#include <fcntl.h>
#include <string.h>

#define MODULES "node_modules"

enum { MAX_PACKAGES = 8192, MAX_MANIFEST_BYTES = 1 << 20, MAX_PUBLISHED = 64 };

/* Any other dot-name is a build's cache or output, such as .cache and .vite, with the project's sources and settings
 * compiled into it. */
static void hide_caches(struct planner *planner, const char *folder)
{
    static const char *const stores[] = { ".bin", ".pnpm", ".store", ".bun", ".deno", NULL };
    AUTO_CLOSEDIR DIR *listing = listing_open(AT_FDCWD, folder);
    struct dirent *entry;
    for (size_t seen = 0; listing && seen < MAX_PACKAGES && (entry = listing_next(listing)); seen++) {
        if (entry->d_name[0] != '.' || words_contain(stores, entry->d_name))
            continue;
        AUTO_RESOLUTION found;
        if (resolve_in(folder, entry->d_name, &found) && !found.links.count)
            cover_hidden(planner, &found, ORIGIN_CREDENTIAL);
    }
}

/* Node looks in the node_modules of every folder above, where a workspace of packages keeps what they share. */
static void show_modules_from(struct planner *planner, const char *start)
{
    char folder[PATH_MAX];
    text_print(folder, sizeof(folder), "%s", start);
    do {
        AUTO_RESOLUTION found;
        if (resolve_in(folder, MODULES, &found) && !found.links.count && S_ISDIR(found.status.st_mode) &&
            !planner_shows(planner, found.real) && installation_show_whole(planner, found.real))
            hide_caches(planner, found.real);
    } while (path_to_parent(folder));
}

bool node_packages_show_modules(struct planner *planner, const char *real)
{
    char project[PATH_MAX];
    const char *outermost = strstr(real, "/" MODULES "/");
    if (outermost && text_print(project, sizeof(project), "%.*s", (int)(outermost - real), real))
        show_modules_from(planner, project[0] ? project : "/");
    return outermost != NULL;
}

/* Of an entry such as "dist/<pattern>", the part before the pattern. */
static void show_published(struct planner *planner, const char *package, const char *entry)
{
    char name[PATH_MAX];
    entry = entry && text_after(entry, "./") ? entry + strlen("./") : entry;
    if (!entry || !text_print(name, sizeof(name), "%s", entry + strspn(entry, "/")))
        return;
    char *pattern = strpbrk(name, "*?[{!");
    while (pattern && pattern > name && *pattern != '/')
        pattern--;
    if (pattern)
        *pattern = '\0';
    AUTO_RESOLUTION found;
    if (resolve_in(package, name, &found) && name[0] != '.' && path_within(found.real, package) &&
        strcmp(found.real, package) != 0 && !planner_shows(planner, found.real))
        installation_show_whole(planner, found.real);
}

static bool show_package(struct planner *planner, const char *package)
{
    static const char *const usual[] = { "bin", "lib", "dist", "build", "src", "index.js" };
    AUTO(buffer_free) struct buffer text = { 0 };
    char path[PATH_MAX];
    if (!path_join(path, package, "package.json") || host_lookup_text(path, MAX_MANIFEST_BYTES, &text) < 0)
        return false;
    AUTO_JSON json_t *manifest = json_loadb(text.data, text.size, 0, NULL);
    const json_t *files = json_object_get(manifest, "files");
    show_published(planner, package, "package.json");
    show_published(planner, package, json_string_value(json_object_get(manifest, "main")));
    for (size_t i = 0; i < json_array_size(files) && i < MAX_PUBLISHED; i++)
        show_published(planner, package, json_string_value(json_array_get(files, i)));
    for (size_t i = 0; !files && i < COUNT_OF(usual); i++)
        show_published(planner, package, usual[i]);
    show_modules_from(planner, package);
    return true;
}

bool node_packages_show_linked(struct planner *planner, const struct resolution *program)
{
    for (size_t i = program->links.count; i-- > 0;) {
        if (!strstr(program->links.items[i], "/" MODULES "/"))
            continue;
        AUTO_RESOLUTION package;
        if (resolve(program->links.items[i], &package) && S_ISDIR(package.status.st_mode) &&
            path_within(program->real, package.real) && !path_within(planner->host_home, package.real))
            return show_package(planner, package.real);
    }
    return false;
}
