#include "policy/profile_catalogue.h"

#include "base/path.h"
#include "base/scope.h"
#include "base/words.h"
#include "os/file.h"
#include "os/places.h"

#include <fcntl.h>
#include <string.h>

/* For a fault that comes before the id, such as a Markdown fence. */
static char *id_by_its_line(const char *path)
{
    AUTO(buffer_free) struct buffer text = { 0 };
    buffer_add_text(&text, "\n");
    const char *line = document_read("profile", path, &text, NULL) == 0 ? strstr(text.data, "\nid:") : NULL;
    if (!line)
        return NULL;
    line += strlen("\nid:");
    line += strspn(line, " \t\"'\u00a0");
    AUTO_FREE char *id = strndup(line, strcspn(line, " \t\r\n\"'"));
    return id && check_name(id, NULL) == 0 ? take_pointer(&id) : NULL;
}

static char *id_of_broken_file(const char *path)
{
    AUTO(document_free) struct document document = { 0 };
    (void)document_load(&document, "profile", path, NULL);
    /* What was read before the fault is still there. */
    const struct node *id = node_member(&document.root, "id");
    if (id && id->text && check_name(id->text, NULL) == 0)
        return strdup(id->text);
    char *written = id_by_its_line(path);
    if (written)
        return written;
    const char *name = path_name(path);
    const char *at = strchr(name, '@');
    return strndup(name, (size_t)((at ? at : strrchr(name, '.')) - name));
}

static int add_file(struct catalogue *catalogue, enum catalogue_place place, const char *path, cordon_error *error)
{
    struct catalogue_entry *entry = array_append(&catalogue->entries, &catalogue->count, sizeof(*entry));
    if (!entry)
        return fail_memory(error);
    cordon_error cause;
    entry->place = place;
    entry->path = strdup(path);
    if (profile_load(path, &entry->profile, &cause) < 0)
        entry->problem = strdup(cause.message);
    entry->id = entry->profile ? strdup(entry->profile->id) : id_of_broken_file(path);
    return entry->path && entry->id && (entry->profile || entry->problem) ? 0 : fail_memory(error);
}

static bool is_profile_file(const char *name)
{
    const char *end = strrchr(name, '.');
    return name[0] != '.' && end &&
           (!strcasecmp(end, ".yaml") || !strcasecmp(end, ".yml") || !strcasecmp(end, ".json"));
}

static int add_folder(struct catalogue *catalogue, enum catalogue_place place, const char *config, cordon_error *error)
{
    AUTO(strings_free) struct strings paths = { 0 };
    char folder[PATH_MAX];
    AUTO_CLOSEDIR DIR *listing = path_join(folder, config, "profiles") ? opendir(folder) : NULL;
    if (!listing) {
        int cause = errno;
        /* Another user's home, as after `su`, holds no profile of this user's. */
        if (cause == ENOENT || cause == ENOTDIR || (cause == EACCES && access(config, F_OK) < 0))
            return 0;
        errno = cause;
        return fail_errno(error, "list the profiles in '%s'", folder);
    }
    for (struct dirent *file = listing_next(listing); file; file = listing_next(listing)) {
        if (is_profile_file(file->d_name))
            strings_add_format(&paths, "%s/%s", folder, file->d_name);
        if (paths.count > CATALOGUE_MAX_FILES)
            return fail(error, CORDON_ERROR_LIMIT, "'%s' holds more than %d profiles", folder, CATALOGUE_MAX_FILES);
    }
    strings_sort(&paths);
    int status = paths.failed ? fail_memory(error) : 0;
    for (size_t i = 0; status == 0 && i < paths.count; i++)
        status = add_file(catalogue, place, paths.items[i], error);
    return status;
}

static int add_built_in(struct catalogue *catalogue, const char *text, cordon_error *error)
{
    struct catalogue_entry *entry = array_append(&catalogue->entries, &catalogue->count, sizeof(*entry));
    if (!entry)
        return fail_memory(error);
    entry->place = CATALOGUE_BUILT_IN;
    int status = profile_parse(NULL, text, strlen(text), &entry->profile, error);
    if (status < 0)
        return status;
    entry->id = strdup(entry->profile->id);
    return entry->id ? 0 : fail_memory(error);
}

const char *catalogue_built_in_text(const char *id)
{
    for (const char *const *text = built_in_profiles; *text; text++) {
        const char *rest = text_after(*text + strlen("id: "), id);
        if (rest && *rest == '\n')
            return *text;
    }
    return NULL;
}

/* With `only_built_in`, the other built-in profiles are left out. */
static int load(struct catalogue *catalogue, const char *only_built_in, cordon_error *error)
{
    char config[PATH_MAX];
    *catalogue = (struct catalogue){ 0 };
    int status = place_user_config(config, NULL) == 0 ? add_folder(catalogue, CATALOGUE_USER, config, error) : 0;
    if (status == 0)
        status = add_folder(catalogue, CATALOGUE_SYSTEM, PLACE_SYSTEM_CONFIG, error);
    for (size_t i = 0; status == 0 && built_in_profiles[i]; i++)
        if (!only_built_in || only_built_in == built_in_profiles[i])
            status = add_built_in(catalogue, built_in_profiles[i], error);
    return status;
}

int catalogue_load(struct catalogue *catalogue, cordon_error *error)
{
    return load(catalogue, NULL, error);
}

void catalogue_free(struct catalogue *catalogue)
{
    for (size_t i = 0; i < catalogue->count; i++) {
        free(catalogue->entries[i].path);
        free(catalogue->entries[i].id);
        free(catalogue->entries[i].problem);
        profile_free(catalogue->entries[i].profile);
    }
    free(catalogue->entries);
    *catalogue = (struct catalogue){ 0 };
}

/* Reads one number of a version, which counts as followed by zeros. */
static unsigned long next_part(const char **version)
{
    char *end;
    unsigned long part = strtoul(*version, &end, 10);
    *version = end + (*end == '.');
    return part;
}

static int compare_versions(const char *a, const char *b)
{
    while (*a || *b) {
        unsigned long of_a = next_part(&a);
        unsigned long of_b = next_part(&b);
        if (of_a != of_b)
            return of_a < of_b ? -1 : 1;
    }
    return 0;
}

static bool version_matches(const char *version, const char *wanted)
{
    if (wanted[strspn(wanted, "0123456789.")])
        return false;
    while (*wanted)
        if (*wanted == '.' || next_part(&wanted) != next_part(&version))
            return false;
    return true;
}

static int fail_not_found(const struct catalogue *catalogue, const char *id, const char *version, cordon_error *error)
{
    AUTO(buffer_free) struct buffer versions = { 0 };
    struct nearest nearest = { .typed = id };
    for (size_t i = 0; i < catalogue->count; i++) {
        const struct catalogue_entry *entry = &catalogue->entries[i];
        nearest_offer(&nearest, entry->id);
        if (entry->profile && text_equal(entry->id, id))
            buffer_add_format(&versions, "%s%s", versions.size ? ", " : "", entry->profile->version);
    }
    if (versions.size)
        return fail(error, CORDON_ERROR_NOT_FOUND, "the profile '%s' has no version '%.64s', only %s", id, version,
                    versions.data);
    for (size_t i = 0; !nearest.best && i < catalogue->count; i++)
        if (catalogue->entries[i].problem)
            return fail(error, CORDON_ERROR_NOT_FOUND, "unknown profile '%s', unless it is this broken one: %s", id,
                        catalogue->entries[i].problem);
    if (nearest.best)
        return fail(error, CORDON_ERROR_NOT_FOUND, "unknown profile '%s'; did you mean '%s'?", id, nearest.best);
    return fail(error, CORDON_ERROR_NOT_FOUND, "unknown profile '%s'; `cordon profiles` lists them", id);
}

int catalogue_choose(const struct catalogue *catalogue, const char *reference, struct catalogue_entry **entry,
                     cordon_error *error)
{
    size_t length = strcspn(reference, "@");
    const char *version = reference + length + (reference[length] == '@');
    AUTO_FREE char *id = strndup(reference, length);
    if (!id)
        return fail_memory(error);
    if (check_name(id, NULL) < 0 || (reference[length] && !version[0]))
        return fail(error, CORDON_ERROR_INVALID,
                    "'%.200s' is not a profile's NAME or NAME@VERSION; `cordon profiles` lists them", reference);
    struct catalogue_entry *best = NULL;
    const struct catalogue_entry *duplicate = NULL;
    for (size_t i = 0; i < catalogue->count && (!best || catalogue->entries[i].place == best->place); i++) {
        struct catalogue_entry *candidate = &catalogue->entries[i];
        if (!text_equal(candidate->id, id))
            continue;
        if (!candidate->profile)
            return fail(error, CORDON_ERROR_INVALID, "%s", candidate->problem);
        int order = best ? compare_versions(candidate->profile->version, best->profile->version) : 1;
        if (order < 0 || !version_matches(candidate->profile->version, version))
            continue;
        duplicate = order == 0 ? best : NULL;
        best = candidate;
    }
    if (!best)
        return fail_not_found(catalogue, id, version, error);
    if (duplicate)
        return fail(error, CORDON_ERROR_CONFLICT, "both '%s' and '%s' are the profile %s@%s: remove one",
                    duplicate->path, best->path, id, best->profile->version);
    *entry = best;
    return 0;
}

int profile_find(const char *reference, struct profile **profile, cordon_error *error)
{
    AUTO(catalogue_free) struct catalogue catalogue = { 0 };
    struct catalogue_entry *entry = NULL;
    int status = load(&catalogue, catalogue_built_in_text(reference), error);
    if (status == 0)
        status = catalogue_choose(&catalogue, reference, &entry, error);
    if (status == 0)
        *profile = take_pointer(&entry->profile);
    return status;
}
