#include "policy/config.h"

#include "base/path.h"
#include "base/pattern.h"
#include "base/scope.h"
#include "base/words.h"
#include "os/places.h"
#include "policy/hub_url.h"
#include "policy/option.h"
#include "policy/option_value.h"

#include <string.h>
#include <sys/stat.h>

enum { DEFAULT_CPU_MILLIWATTS = 10000, MAX_CPU_MILLIWATTS = 10000000, MAX_MOUNT_ROOTS = 256, MAX_GUARDED_FILES = 256 };

#define DAY_MS (UINT64_C(24) * 60 * 60 * 1000)
#define DEFAULT_UNDO_LIMITS ((struct undo_limits){ .max_bytes = UINT64_C(4) << 30, .max_age_ms = 7 * DAY_MS })
enum { MIN_UNDO_BYTES = 64 << 10, MAX_UNDO_DAYS = 3650 };

typedef int key_reader(struct config *config, const struct document *document, const struct node *node,
                       cordon_error *error);

static void warn_ignored(struct config *config, const struct document *document, const struct node *node)
{
    strings_add_format(&config->warnings, "%s:%u: '%s: %s' is ignored, since an earlier config is stricter",
                       document->name, node->line, node->key, node->text);
}

static void tighten_mode(struct config *config, enum mode mode)
{
    if (!config->mode_stated || mode < config->mode)
        config->mode = mode;
    config->mode_stated = true;
}

static int read_mode(struct config *config, const struct document *document, const struct node *node,
                     cordon_error *error)
{
    (void)error;
    cordon_error cause;
    int mode = parse_choice(node->text ? node->text : "", mode_names, &cause);
    if (mode < 0) {
        strings_add_format(&config->warnings, "%s:%u: unknown mode, which counts as strict: %s", document->name,
                           node->line, cause.message);
        mode = MODE_STRICT;
    }
    tighten_mode(config, (enum mode)mode);
    if (config->mode != (enum mode)mode)
        warn_ignored(config, document, node);
    return 0;
}

static int read_min_tier(struct config *config, const struct document *document, const struct node *node,
                         cordon_error *error)
{
    const char *text;
    if (document_text(document, node, &text, error) < 0)
        return -CORDON_ERROR_INVALID;
    int tier = parse_choice(text, tier_names, error);
    if (tier < 0)
        return document_blame(document, node, tier, error);
    if ((enum tier)tier < config->min_tier)
        warn_ignored(config, document, node);
    else
        config->min_tier = (enum tier)tier;
    return 0;
}

static int add_root(struct strings *roots, const char *text, cordon_error *error)
{
    AUTO(buffer_free) struct buffer path = { 0 };
    char real[PATH_MAX];
    int status = option_value_expand_path(text, false, &path, error);
    if (status < 0)
        return status;
    if (path.data[0] != '/')
        return fail(error, CORDON_ERROR_INVALID, "'%.200s' is not an absolute path", text);
    bool exists = realpath(path.data, real) != NULL;
    path_clean(path.data);
    strings_add(roots, exists ? real : path.data);
    return roots->failed ? fail_memory(error) : 0;
}

/* A list that is empty, null or "" has no root, and so allows nothing. */
static int read_mount_roots(struct config *config, const struct document *document, const struct node *node,
                            cordon_error *error)
{
    AUTO(strings_free) struct strings texts = { 0 };
    struct strings *roots = array_append(&config->mount_roots, &config->mount_root_lists, sizeof(*roots));
    if (!roots)
        return fail_memory(error);
    if (node->kind == NODE_NULL || text_equal(node->text, ""))
        return 0;
    if (node->count > MAX_MOUNT_ROOTS)
        return document_fail(document, node, error, "more than %d entries", MAX_MOUNT_ROOTS);
    int status = document_texts(document, node, &texts, error);
    for (size_t i = 0; status == 0 && i < texts.count; i++)
        if (add_root(roots, texts.items[i], error) < 0)
            status = document_blame(document, node, -CORDON_ERROR_INVALID, error);
    return status;
}

/* A pattern that can match nothing would leave its file unguarded without a word. */
static const char *fault_of_pattern(const char *pattern)
{
    if (pattern[0] == '!')
        return "cannot take a file off the list; --unprotect does that for one run";
    if (pattern[0] == '~' || pattern[0] == '$' || strstr(pattern, "../") || text_ends_with(pattern, ".."))
        return "must be a pattern within the workspace, such as tools/hooks/ or *.rc";
    if (strchr(pattern, '\\') && !strpbrk(pattern, "*?[/"))
        return "has a backslash; write / between folders";
    if (!pattern[strspn(pattern, "/. ")] || strstr(pattern, "//") || strstr(pattern, "/./") ||
        !pattern_is_valid(pattern))
        return "can match nothing";
    return NULL;
}

/* Each file adds to those before it. */
static int read_guarded_files(struct config *config, const struct document *document, const struct node *node,
                              cordon_error *error)
{
    AUTO(strings_free) struct strings texts = { 0 };
    if (node->kind == NODE_NULL || text_equal(node->text, ""))
        return 0;
    if (node->count > MAX_GUARDED_FILES)
        return document_fail(document, node, error, "more than %d entries", MAX_GUARDED_FILES);
    int status = document_texts(document, node, &texts, error);
    for (size_t i = 0; status == 0 && i < texts.count; i++) {
        const char *pattern = texts.items[i] + (text_after(texts.items[i], "./") != NULL);
        const char *fault = fault_of_pattern(pattern);
        if (fault)
            return document_fail(document, node, error, "'%.200s' %s", texts.items[i], fault);
        strings_add(&config->guarded_files, pattern);
    }
    return status == 0 && config->guarded_files.failed ? fail_memory(error) : status;
}

static int read_allow_credentials(struct config *config, const struct document *document, const struct node *node,
                                  cordon_error *error)
{
    bool allowed = false;
    if (document_switch(document, node, &allowed, error) < 0)
        return -CORDON_ERROR_INVALID;
    if (allowed && config->allow_credentials_stated && !config->allow_credentials)
        warn_ignored(config, document, node);
    else
        config->allow_credentials = allowed;
    config->allow_credentials_stated = true;
    return 0;
}

static int read_allow_nested(struct config *config, const struct document *document, const struct node *node,
                             cordon_error *error)
{
    bool allowed = false;
    if (document_switch(document, node, &allowed, error) < 0)
        return -CORDON_ERROR_INVALID;
    if (allowed && config->refuses_nested)
        warn_ignored(config, document, node);
    config->refuses_nested |= !allowed;
    return 0;
}

static int read_cpu_watts(struct config *config, const struct document *document, const struct node *node,
                          cordon_error *error)
{
    if (document_quantity(document, node, parse_thousandths, &config->cpu_milliwatts, error) < 0)
        return -CORDON_ERROR_INVALID;
    if (config->cpu_milliwatts > MAX_CPU_MILLIWATTS)
        return document_fail(document, node, error, "must be at most %d", MAX_CPU_MILLIWATTS / 1000);
    return 0;
}

static int read_undo_max_size(struct config *config, const struct document *document, const struct node *node,
                              cordon_error *error)
{
    if (document_quantity(document, node, parse_size_bytes, &config->undo.max_bytes, error) < 0)
        return -CORDON_ERROR_INVALID;
    if (config->undo.max_bytes < MIN_UNDO_BYTES)
        return document_fail(document, node, error, "must be at least %dK", MIN_UNDO_BYTES >> 10);
    return 0;
}

static int read_undo_max_age(struct config *config, const struct document *document, const struct node *node,
                             cordon_error *error)
{
    if (document_quantity(document, node, parse_duration_ms, &config->undo.max_age_ms, error) < 0)
        return -CORDON_ERROR_INVALID;
    if (config->undo.max_age_ms == 0 || config->undo.max_age_ms > MAX_UNDO_DAYS * DAY_MS)
        return document_fail(document, node, error, "must be more than 0 and at most %dd", MAX_UNDO_DAYS);
    return 0;
}

static int read_hosts(struct config *config, const struct document *document, const struct node *node,
                      cordon_error *error)
{
    return host_table_apply(&config->hosts, document, node, error);
}

static int read_kubernetes(struct config *config, const struct document *document, const struct node *node,
                           cordon_error *error)
{
    return cluster_settings_read(&config->kubernetes, document, node, &config->warnings, error);
}

/* Null or "" takes back an earlier file's. */
static int read_hub(struct config *config, const struct document *document, const struct node *node,
                    cordon_error *error)
{
    const char *text = "";
    free(take_pointer(&config->hub));
    if (node->kind != NODE_NULL && document_text(document, node, &text, error) < 0)
        return -CORDON_ERROR_INVALID;
    int status = text[0] ? hub_url_parse(text, &config->hub, error) : 0;
    return status < 0 ? document_blame(document, node, status, error) : 0;
}

static int read_container_image(struct config *config, const struct document *document, const struct node *node,
                                cordon_error *error)
{
    const char *text = "";
    free(take_pointer(&config->container_image));
    if (node->kind != NODE_NULL && document_text(document, node, &text, error) < 0)
        return -CORDON_ERROR_INVALID;
    return text[0] && !(config->container_image = strdup(text)) ? fail_memory(error) : 0;
}

static const struct {
    const char *key;
    key_reader *read;
} config_keys[] = {
    { "mode", read_mode },
    { "min_tier", read_min_tier },
    { "mount_roots", read_mount_roots },
    { "guarded_files", read_guarded_files },
    { "allow_credentials", read_allow_credentials },
    { "allow_nested", read_allow_nested },
    { "hosts", read_hosts },
    { "cpu_watts", read_cpu_watts },
    { "undo_max_size", read_undo_max_size },
    { "undo_max_age", read_undo_max_age },
    { "hub", read_hub },
    { "container_image", read_container_image },
    { "kubernetes", read_kubernetes },
};

/* Rules about files mean nothing without isolation. So they call for it, unless the config itself has done without. */
static void require_isolation_for_file_rules(struct config *config, const struct document *document)
{
    bool rules_files = config->mount_root_lists > 0 || (config->allow_credentials_stated && !config->allow_credentials);
    bool waived = config->mode_stated && config->mode > MODE_STANDARD;
    if (rules_files && !waived && config->min_tier < TIER_BASIC)
        config->min_tier = TIER_BASIC;
    if (config->mode_stated && config->mode == MODE_DISABLED && config->min_tier > TIER_NONE) {
        config->mode = MODE_STANDARD;
        strings_add_format(&config->warnings, "%s: the mode is standard, not disabled, since the config needs tier %s",
                           document->name, tier_name(config->min_tier));
    }
}

int config_apply(struct config *config, const struct document *document, cordon_error *error)
{
    const char *keys[COUNT_OF(config_keys) + 2] = { "schema_version" };
    for (size_t i = 0; i < COUNT_OF(config_keys); i++)
        keys[i + 1] = config_keys[i].key;
    if (document->root.kind == NODE_NULL)
        return 0;
    if (document_mapping(document, &document->root, keys, error) < 0 || document_check_version(document, error) < 0)
        return -CORDON_ERROR_INVALID;
    for (size_t i = 0; i < COUNT_OF(config_keys); i++) {
        const struct node *node = node_member(&document->root, config_keys[i].key);
        int status = node ? config_keys[i].read(config, document, node, error) : 0;
        if (status < 0)
            return status;
    }
    require_isolation_for_file_rules(config, document);
    return 0;
}

/* A dangling link and a closed "cordon" folder are configs that cannot be read. A closed folder further up is another
 * user's home, as after `su` or `setpriv`, and holds no config of this user's. */
static bool is_absent(const char *path)
{
    struct stat status;
    char folder[PATH_MAX];
    if (lstat(path, &status) == 0)
        return false;
    if (errno != EACCES)
        return errno == ENOENT || errno == ENOTDIR;
    return text_print(folder, sizeof(folder), "%s", path) && path_to_parent(folder) && lstat(folder, &status) < 0;
}

static int load_file(struct config *config, const char *path, cordon_error *error)
{
    strings_add(&config->files, path);
    AUTO(document_free) struct document document = { 0 };
    AUTO(buffer_free) struct buffer bytes = { 0 };
    int status = document_read("config file", path, &bytes, error);
    if (status < 0)
        return status;
    /* It may be what a failed write left of a strict one. */
    if (bytes.size == 0)
        strings_add_format(&config->warnings, "the config file '%s' is empty, and so requires nothing", path);
    status = document_parse(&document, path, bytes.data, bytes.size, error);
    return status < 0 ? status : config_apply(config, &document, error);
}

/* Each is read, if there are several: one that was passed over might be the strict one. */
static int load_folder(struct config *config, const char *folder, cordon_error *error)
{
    static const char *const names[] = { "config.yaml", "config.yml", "config.json" };
    char path[PATH_MAX];
    int status = 0;
    if (access(folder, F_OK) < 0 && errno == ENOENT)
        return 0;
    for (size_t i = 0; status == 0 && i < COUNT_OF(names); i++)
        if (path_join(path, folder, names[i]) && !is_absent(path))
            status = load_file(config, path, error);
    return status;
}

static int load_named_file(struct config *config, cordon_error *error)
{
    const char *named = getenv("CORDON_CONFIG");
    AUTO(buffer_free) struct buffer path = { 0 };
    if (!named || !named[0])
        return 0;
    int status = option_value_expand_path(named, true, &path, error);
    return status < 0 ? status : load_file(config, path.data, error);
}

static int load_requirement(struct config *config, cordon_error *error)
{
    const char *text = getenv("CORDON_REQUIRE_SANDBOX");
    bool required = false;
    if (text && text[0] && parse_switch(text, &required, error) < 0) {
        error_prefix(error, "CORDON_REQUIRE_SANDBOX");
        return -CORDON_ERROR_INVALID;
    }
    if (required)
        tighten_mode(config, MODE_STANDARD);
    return 0;
}

int config_load(struct config *config, cordon_error *error)
{
    *config =
        (struct config){ .mode = MODE_STANDARD, .cpu_milliwatts = DEFAULT_CPU_MILLIWATTS, .undo = DEFAULT_UNDO_LIMITS };
    char folder[PATH_MAX];
    int status = load_folder(config, PLACE_SYSTEM_CONFIG, error);
    /* A user with no home has no config. */
    if (status == 0 && place_user_config(folder, NULL) == 0)
        status = load_folder(config, folder, error);
    if (status == 0)
        status = load_named_file(config, error);
    if (status == 0)
        status = load_requirement(config, error);
    return status == 0 && (config->files.failed || config->warnings.failed) ? fail_memory(error) : status;
}

void config_free(struct config *config)
{
    for (size_t i = 0; i < config->mount_root_lists; i++)
        strings_free(&config->mount_roots[i]);
    free(config->mount_roots);
    host_table_free(&config->hosts);
    free(config->hub);
    free(config->container_image);
    cluster_settings_free(&config->kubernetes);
    strings_free(&config->guarded_files);
    strings_free(&config->files);
    strings_free(&config->warnings);
    *config = (struct config){ 0 };
}

static bool within_any(const struct strings *roots, const char *real_path)
{
    for (size_t i = 0; i < roots->count; i++)
        if (path_within(real_path, roots->items[i]))
            return true;
    return false;
}

bool config_allows_source(const struct config *config, const char *real_path)
{
    for (size_t i = 0; i < config->mount_root_lists; i++)
        if (!within_any(&config->mount_roots[i], real_path))
            return false;
    return true;
}
