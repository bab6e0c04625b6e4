#include "sandbox/learn/host_files.h"

#include "os/file.h"
#include "os/locate.h"
#include "os/places.h"
#include "os/system_layout.h"
#include "plan/credentials.h"
#include "plan/secret_text.h"
#include "protocol/learn.h"
#include "sandbox/learn/places.h"

#include <fcntl.h>
#include <string.h>

enum { MAX_INSPECTED_BYTES = 64 << 10, MAX_KEY_FILE_BYTES = 16 << 10 };

static int locate_file(const char *path, struct location *location)
{
    AUTO_CLOSE int root = open_folder(AT_FDCWD, "/");
    return root < 0 ? -1 : locate(root, path[1] ? path + 1 : ".", LOCATE_BENEATH, location);
}

int host_file_open(const struct host_file *file)
{
    AUTO_LOCATION location = NO_LOCATION;
    struct stat status;
    if (locate_file(file->path, &location) < 0)
        return -1;
    AUTO_CLOSE int fd = (S_ISDIR(file->status.st_mode) ? open_folder : open_regular)(location.dir, location.name);
    if (fd < 0 || fstat(fd, &status) < 0)
        return -1;
    errno = ESTALE;
    return status.st_dev == file->status.st_dev && status.st_ino == file->status.st_ino ? take_fd(&fd) : -1;
}

int host_file_read_link(const struct host_file *file, char out[PATH_MAX])
{
    AUTO_LOCATION location = NO_LOCATION;
    return locate_file(file->path, &location) < 0 ? -1 : read_link(location.dir, location.name, out);
}

/* What the plan hides may also be reached by a hard link, another mount or another letter case. */
static const struct entry *find_entry(const struct view *view, const struct host_file *file)
{
    for (const struct entry *entry = view->entries; entry < view->entries + view->count; entry++)
        if (entry->kind == ENTRY_HIDDEN && entry->inode == file->status.st_ino && entry->device == file->status.st_dev)
            return entry;
    return view_find(view, file->path);
}

static enum withheld judge_by_plan(const struct planner *planner, const struct host_file *file)
{
    const struct entry *entry = find_entry(&planner->plan->view, file);
    if (entry && entry->kind == ENTRY_HIDDEN)
        return entry->origin == ORIGIN_DENY         ? WITHHELD_DENIED
               : entry->origin == ORIGIN_CREDENTIAL ? WITHHELD_CREDENTIAL
                                                    : WITHHELD_STATE;
    bool is_empty =
        !entry || entry->kind == ENTRY_FOLDER || (entry->kind == ENTRY_PRIVATE && entry->origin == ORIGIN_PRIVATE);
    return is_empty && !system_layout_is_system_path(file->path) ? NOT_WITHHELD : WITHHELD_SILENTLY;
}

/* The folders and links on the way to a root are needed to reach it. */
static bool is_within_roots(const struct config *config, const struct host_file *file)
{
    AUTO_RESOLUTION found = { 0 };
    const char *real = S_ISLNK(file->status.st_mode) && resolve(file->path, &found) ? found.real : file->path;
    for (size_t list = 0; list < config->mount_root_lists; list++) {
        const struct strings *roots = &config->mount_roots[list];
        size_t i = 0;
        while (i < roots->count && !path_within(real, roots->items[i]) && !path_within(roots->items[i], real))
            i++;
        if (i == roots->count)
            return false;
    }
    return true;
}

static bool is_only_for_root(const struct planner *planner, const struct host_file *file)
{
    bool is_of_a_service =
        (path_within(file->path, "/var") && !path_within(file->path, "/var/tmp")) || path_within(file->path, "/run");
    bool is_own = file->status.st_uid == 0 && (!is_of_a_service || planner_name_in_home(planner, file->path));
    return planner->plan->uid == 0 && !is_own && !(file->status.st_mode & S_IROTH);
}

/* Any folder may be somebody's home, or a backup of one. */
static bool is_named_as_store(const struct host_file *file)
{
    for (const struct host_file *home = file->parent; home; home = home->parent)
        if (credentials_store_of(home->path, file->path))
            return true;
    return false;
}

static bool is_in_own_store(const struct planner *planner, const char *path)
{
    return credentials_store_of(planner->host_home, path);
}

static enum withheld judge(const struct host_files *files, const struct host_file *file)
{
    const struct planner *planner = &files->planner;
    mode_t mode = file->status.st_mode;
    enum withheld by_plan = file->parent ? judge_by_plan(planner, file) : NOT_WITHHELD;
    if (by_plan || places_exists_by_default(planner, file->path))
        return by_plan;
    if (is_named_as_store(file) || linked_settings_any(&files->linked, planner, file->path, is_in_own_store))
        return WITHHELD_CREDENTIAL;
    if (places_is_cordons(file->path))
        return WITHHELD_STATE;
    if (credentials_are_denied(planner, file->path))
        return WITHHELD_DENIED;
    if (places_is_git_setting(planner, file->path))
        return WITHHELD_SILENTLY;
    if (places_is_package_cache(planner, file->path))
        return WITHHELD_CACHE;
    if (!is_within_roots(&planner->plan->config, file))
        return WITHHELD_BY_CONFIG;
    if (mode && !S_ISREG(mode) && !S_ISDIR(mode) && !S_ISLNK(mode))
        return S_ISSOCK(mode) ? WITHHELD_SOCKET : WITHHELD_SILENTLY;
    if (mode && places_has_secret_name(file->path, mode))
        return WITHHELD_SECRET;
    return mode && is_only_for_root(planner, file) ? WITHHELD_FROM_ROOT : NOT_WITHHELD;
}

/* secret_text.h knows the shell's way to give a name a value, and a file of settings puts blanks between them. */
static bool holds_secret_setting(char *text)
{
    char *end = text;
    for (const char *at = text; *at; at++) {
        while ((*at == '=' || *at == ':') && end > text && (end[-1] == ' ' || end[-1] == '\t'))
            end--;
        *end++ = *at;
    }
    *end = '\0';
    return secret_text_is_suspect(text);
}

static bool holds_private_key(const char *text)
{
    static const char *const marks[] = { "PRIVATE KEY-----", "PRIVATE KEY BLOCK-----", "AGE-SECRET-KEY-1",
                                         "PuTTY-User-Key-File-", "client-key-data: " };
    for (size_t i = 0; i < COUNT_OF(marks); i++)
        if (strstr(text, marks[i]))
            return true;
    return false;
}

static bool looks_secret(const struct host_files *files, const struct host_file *file)
{
    AUTO(buffer_free) struct buffer text = { 0 };
    const struct planner *planner = &files->planner;
    bool is_setting = places_is_setting(planner, file->path) ||
                      linked_settings_any(&files->linked, planner, file->path, places_is_setting);
    if (is_setting && places_has_database_name(file->path))
        return true;
    /* Settings that are too large to judge are withheld, and programs and data beside them are not. */
    if (file->status.st_size > (is_setting ? MAX_INSPECTED_BYTES : MAX_KEY_FILE_BYTES))
        return is_setting && places_has_settings_name(file->path);
    AUTO_CLOSE int fd = host_file_open(file);
    if (fd < 0 || read_all(fd, MAX_INSPECTED_BYTES, &text) < 0 || !text.size)
        return false;
    return holds_private_key(text.data) || (is_setting && holds_secret_setting(text.data)) ||
           (text_ends_with(file->path, ".git/config") && secret_text_has_url_password(text.data));
}

void host_files_inspect(const struct host_files *files, struct host_file *file)
{
    if (!file->is_inspected && !file->withheld && S_ISREG(file->status.st_mode) && looks_secret(files, file))
        file->withheld = WITHHELD_SECRET;
    file->is_inspected = true;
}

static struct host_file *add(struct host_files *files, struct host_file *parent, const char *path)
{
    AUTO_LOCATION location = NO_LOCATION;
    if (files->count == LEARN_MAX_PATHS || (files->path_bytes += strlen(path)) > LEARN_MAX_PATH_BYTES)
        return NULL;
    AUTO_FREE struct host_file *file = malloc(sizeof(*file) + strlen(path) + 1);
    struct host_file **place = file ? array_append(&files->items, &files->count, sizeof(struct host_file *)) : NULL;
    if (!place)
        return NULL;
    *file = (struct host_file){ memcpy(file + 1, path, strlen(path) + 1), parent, .index = files->count - 1 };
    if (locate_file(path, &location) < 0 ||
        fstatat(location.dir, location.name, &file->status, AT_SYMLINK_NOFOLLOW) < 0)
        file->status = (struct stat){ 0 };
    file->withheld = judge(files, file);
    *place = take_pointer(&file);
    return json_object_set_new_nocheck(files->indexes, path, json_integer((json_int_t)(*place)->index)) < 0 ? NULL
                                                                                                            : *place;
}

static struct host_file *get(struct host_files *files, struct host_file *parent, const char *path)
{
    const json_t *index = json_object_get(files->indexes, path);
    struct host_file *file = index ? files->items[json_integer_value(index)] : add(files, parent, path);
    files->overflowed |= !file;
    return file;
}

struct host_file *host_files_find(struct host_files *files, const char *path)
{
    char part[PATH_MAX];
    struct host_file *file = get(files, NULL, "/");
    for (size_t end = 0; file && path[1] && path[end] && !file->withheld && S_ISDIR(file->status.st_mode);) {
        end += 1 + strcspn(path + end + 1, "/");
        text_print(part, sizeof(part), "%.*s", (int)end, path);
        file = get(files, file, part);
    }
    return file;
}

int host_files_list(struct host_files *files, const struct host_file *folder,
                    bool (*visit)(void *owner, struct host_file *entry), void *owner)
{
    AUTO_CLOSE int fd = host_file_open(folder);
    AUTO_CLOSEDIR DIR *listing = fd < 0 ? NULL : listing_open(fd, ".");
    for (struct dirent *entry; listing && (entry = listing_next(listing));) {
        char path[PATH_MAX];
        if (!path_join(path, folder->path, entry->d_name))
            continue;
        struct host_file *file = get(files, (struct host_file *)folder, path);
        if (!file || !visit(owner, file))
            break;
    }
    return listing ? 0 : -1;
}

void host_files_init(struct host_files *files, struct plan *plan)
{
    *files = (struct host_files){ .planner = { .plan = plan, .policy = plan->policy }, .indexes = json_object() };
    if (!plan->workspace_is_empty || !getcwd(files->planner.base, PATH_MAX))
        text_print(files->planner.base, PATH_MAX, "%s", plan->workspace);
    char home[PATH_MAX];
    AUTO_RESOLUTION found = { 0 };
    if (place_home(home, NULL) == 0 && resolve(home, &found) && found.real[1])
        text_print(files->planner.host_home, PATH_MAX, "%s", found.real);
    linked_settings_find(&files->linked, &files->planner);
}

void host_files_free(struct host_files *files)
{
    for (size_t i = 0; i < files->count; i++) {
        free(files->items[i]->first_written);
        free(files->items[i]);
    }
    free(files->items);
    json_decref(files->indexes);
    linked_settings_free(&files->linked);
}
