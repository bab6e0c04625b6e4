/* Cargo: its variables, and config.toml and credentials.toml in its home. */
#include "plan/registries/toml.h"
#include "plan/registries/tools.h"

#include <ctype.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <glob.h>
#include <string.h>
#include <sys/mman.h>

#define DOT TOML_SEPARATOR
#define DEFAULT_SOURCE "crates-io"
#define SPARSE "sparse+https://"

enum { MAX_MATCHES = 64, INDEX_CONFIG_MAX_BYTES = 64 * 1024 };

enum key_kind { KEY_UNKNOWN, KEY_PLAIN, KEY_URL, KEY_PATH, KEY_TOKEN, KEY_AUTHORITY };

static enum key_kind kind_of(const char *key)
{
    static const struct {
        const char *pattern;
        enum key_kind kind;
    } keys[] = {
        { "registries" DOT "*" DOT "index", KEY_URL },
        { "registries" DOT "*" DOT "token", KEY_TOKEN },
        { "registries" DOT "*" DOT "protocol", KEY_PLAIN },
        { "registry" DOT "default", KEY_PLAIN },
        { "source" DOT "*" DOT "registry", KEY_URL },
        { "source" DOT "*" DOT "git", KEY_URL },
        { "source" DOT "*" DOT "replace-with", KEY_PLAIN },
        { "source" DOT "*" DOT "branch", KEY_PLAIN },
        { "source" DOT "*" DOT "tag", KEY_PLAIN },
        { "source" DOT "*" DOT "rev", KEY_PLAIN },
        { "source" DOT "*" DOT "directory", KEY_PATH },
        { "source" DOT "*" DOT "local-registry", KEY_PATH },
        { "http" DOT "cainfo", KEY_AUTHORITY },
    };
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        if (fnmatch(keys[i].pattern, key, 0) == 0)
            return keys[i].kind;
    return KEY_UNKNOWN;
}

/* The variable that stands for a key, such as CARGO_REGISTRIES_MY_NAME_INDEX. */
static const char *variable_of(struct reader *reader, const char *key)
{
    struct buffer name = { 0 };
    buffer_add_text(&name, "CARGO_");
    for (; *key; key++)
        buffer_put_u8(&name, strchr(DOT "-", *key) ? '_' : (uint8_t)toupper((unsigned char)*key));
    return reader_take(reader, &name);
}

/* A variable does not tell "-" from "_", so a registry has one name here. */
static const char *normalize(struct reader *reader, const char *key)
{
    struct buffer out = { 0 };
    for (const char *at = key; *at; at++)
        buffer_put_u8(&out, *at == '_' ? '-' : (uint8_t)tolower((unsigned char)*at));
    return reader_take(reader, &out);
}

static const struct tool_setting *find_of_registry(struct reader *reader, const char *name, const char *field)
{
    const char *wanted = normalize(reader, reader_format(reader, "registries" DOT "%s" DOT "%s", name, field));
    for (size_t i = 0; i < reader->setting_count; i++)
        if (strlen(reader->settings[i].key) == strlen(wanted) &&
            text_equal(normalize(reader, reader->settings[i].key), wanted))
            return &reader->settings[i];
    return NULL;
}

static void read_variables(struct reader *reader)
{
    static const char *const keys[] = { "registry" DOT "default", "http" DOT "cainfo" };
    for (char **assignment = environ; assignment && *assignment; assignment++) {
        const char *rest = text_after(*assignment, "CARGO_REGISTRIES_");
        const char *value = rest ? strchr(rest, '=') : NULL;
        const char *field = value ? memrchr(rest, '_', (size_t)(value - rest)) : NULL;
        if (!field)
            continue;
        const char *key =
            normalize(reader, reader_format(reader, "registries" DOT "%.*s" DOT "%.*s", (int)(field - rest), rest,
                                            (int)(value - field - 1), field + 1));
        if (kind_of(key))
            reader_set_from_variable(reader, reader_format(reader, "%.*s", (int)(value - *assignment), *assignment),
                                     key, value + 1);
    }
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        reader_set_from_variable(reader, variable_of(reader, keys[i]), keys[i], getenv(variable_of(reader, keys[i])));
}

struct parsing {
    struct reader *reader;
    const struct settings_file *file;
    bool has_credentials;
};

/* A relative path starts from the folder above the one that holds the file. */
static void take_setting(void *context, const char *key, const char *value)
{
    struct parsing *parsing = context;
    struct reader *reader = parsing->reader;
    enum key_kind kind = kind_of(key);
    char base[PATH_MAX];
    parsing->has_credentials |= text_ends_with(key, DOT "token") || hosts_text_has_credentials(value);
    if (!kind || (parsing->file->is_foreign && kind >= KEY_TOKEN) ||
        (text_after(key, "registries") && reader_variable(variable_of(reader, key))))
        return;
    if ((kind == KEY_PATH || kind == KEY_AUTHORITY) && value[0] != '/' &&
        text_print(base, sizeof(base), "%s", parsing->file->path) && path_to_parent(base) && path_to_parent(base))
        value = reader_format(reader, "%s/%s", base, value);
    reader_set(reader, parsing->file, key, value);
}

/* The old name, with no ".toml", wins. */
static void read_file(struct reader *reader, const char *folder, const char *name, enum settings_place place)
{
    struct settings_file file;
    struct parsing parsing = { reader, &file, false };
    if (!reader_open(reader, folder, name, place, &file) &&
        !reader_open(reader, folder, reader_format(reader, "%s.toml", name), place, &file))
        return;
    size_t line = toml_parse(file.text, file.size, take_setting, &parsing);
    if (line)
        reader_reject(reader, file.path, reader_format(reader, "line %zu is not TOML", line));
    if (parsing.has_credentials)
        reader_hide(reader, &file);
}

/* Cargo also reads the folders above the project, which are hidden. They may be another project's. */
static void read_files(struct reader *reader, const char *home)
{
    const struct plan *plan = reader->planner->plan;
    char folder[PATH_MAX];
    text_print(folder, sizeof(folder), "%s", plan->workspace_is_empty ? "/" : plan->workspace);
    while (path_to_parent(folder)) {
        char own[PATH_MAX];
        struct stat status;
        if (path_join(own, folder, ".cargo") && !text_equal(own, home) && host_lookup_status(own, &status) == 0)
            read_file(reader, own, "config", PLACE_PROJECT);
    }
    enum settings_place place = reader_variable("CARGO_HOME") ? PLACE_NAMED : PLACE_USUAL;
    if (reader->allows)
        read_file(reader, home, "credentials", place);
    read_file(reader, home, "config", place);
}

/* The folder is HOST-HASH, and another host's name may begin with this one's. */
static bool is_copy_of(const char *path, const struct registry_host *index)
{
    const char *hash = strrchr(path, '-');
    size_t length = strlen(index->pattern.name);
    return *(hash - length - 1) == '/' && strncmp(hash - length, index->pattern.name, length) == 0;
}

/* An index names the host of its downloads, in a file of which cargo keeps a copy. Returns whether there is one. */
static bool allow_downloads(struct reader *reader, const char *home, const struct registry_host *index,
                            const char *token)
{
    glob_t matches;
    bool is_known = false;
    if (index->pattern.kind != HOST_NAME ||
        glob(reader_format(reader, "%s/registry/index/%s-*/config.json", home, index->pattern.name), 0, NULL,
             &matches) != 0)
        return false;
    for (size_t i = 0; i < matches.gl_pathc && i < MAX_MATCHES; i++) {
        AUTO(buffer_free) struct buffer text = { 0 };
        AUTO_RESOLUTION found;
        struct registry_host host;
        if (!resolve(matches.gl_pathv[i], &found) || !is_copy_of(matches.gl_pathv[i], index) ||
            planner_may_be_tampered(reader->planner, found.real) || planner_writable_link(reader->planner, &found) ||
            host_lookup_text(found.real, INDEX_CONFIG_MAX_BYTES, &text) < 0)
            continue;
        AUTO_JSON json_t *config = json_loadb(text.data, text.size, 0, NULL);
        const char *url = json_member_text(config, "dl");
        if (!url || !hosts_parse(url, &host))
            continue;
        is_known = true;
        hosts_allow_reported(reader, url, matches.gl_pathv[i]);
        if (token && json_is_true(json_object_get(config, "auth-required")) && hosts_contain(reader, &host) &&
            host.plain_http == index->plain_http)
            hosts_add_token(reader, &host, token);
    }
    globfree(&matches);
    return is_known;
}

static bool find_index_in(const char *program, struct registry_host *index)
{
    struct stat status;
    AUTO_CLOSE int fd = open(program, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0 || fstat(fd, &status) < 0 || !S_ISREG(status.st_mode))
        return false;
    char *bytes = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
    if (bytes == MAP_FAILED)
        return false;
    bool found = false;
    const char *end = bytes + status.st_size;
    for (const char *at = bytes; !found && (at = memmem(at, (size_t)(end - at), SPARSE, strlen(SPARSE))); at++) {
        char url[ENDPOINT_TEXT_SIZE] = "";
        memcpy(url, at, (size_t)(end - at) < sizeof(url) ? (size_t)(end - at) : sizeof(url) - 1);
        found = strchr(url + strlen(SPARSE), '/') && hosts_parse(url, index) && strchr(index->pattern.name, '.');
    }
    munmap(bytes, (size_t)status.st_size);
    return found;
}

/* No stable command of cargo's prints its default index, but it is the one sparse URL in the program. On PATH may be
 * only rustup's proxy for it. */
static bool find_default_index(struct reader *reader, struct registry_host *index)
{
    char program[PATH_MAX];
    glob_t matches;
    const char *rustup = reader_variable("RUSTUP_HOME");
    bool found = tool_find(reader->planner, "cargo", program) && find_index_in(program, index);
    rustup = rustup ? rustup : reader_format(reader, "%s/.rustup", reader->planner->host_home);
    if (found || glob(reader_format(reader, "%s/toolchains/*/bin/cargo", rustup), 0, NULL, &matches) != 0)
        return found;
    for (size_t i = 0; !found && i < matches.gl_pathc && i < MAX_MATCHES; i++)
        found = tool_is_trusted(reader->planner, matches.gl_pathv[i]) && find_index_in(matches.gl_pathv[i], index);
    globfree(&matches);
    return found;
}

static void allow_default(struct reader *reader, const char *home)
{
    struct registry_host index;
    if (!find_default_index(reader, &index)) {
        tool_report_silence(reader, "cargo");
        return;
    }
    hosts_allow_reported(reader, reader_format(reader, "https://%s", index.pattern.name), "cargo's default");
    const char *domain = strchr(index.pattern.name, '.');
    if (!allow_downloads(reader, home, &index, NULL) && strchr(domain + 1, '.'))
        hosts_allow_domain(reader, domain + 1, "the domain of cargo's default, for its downloads");
}

static void write_setting(const char *key, const char *value, struct buffer *text)
{
    for (size_t length;; key += length + 1) {
        toml_add_string(text, key, length = strcspn(key, DOT));
        buffer_add_text(text, key[length] ? "." : " = ");
        if (!key[length])
            break;
    }
    toml_add_string(text, value, strlen(value));
    buffer_add_text(text, "\n");
}

static void pass_setting(struct reader *reader, const struct tool_setting *setting, const char *value,
                         struct buffer *text)
{
    if (setting->is_variable)
        output_variable(reader, setting->source, value);
    else
        write_setting(setting->key, value, text);
}

/* The NAME of TABLE.NAME.FIELD. */
static const char *name_in(struct reader *reader, const char *key)
{
    const char *name = strstr(key, DOT) + 1;
    return reader_format(reader, "%.*s", (int)strcspn(name, DOT), name);
}

/* A source that is replaced is named only to be recognized. Returns whether a token was passed. */
static bool pass_index(struct reader *reader, const char *home, struct tool_setting setting, struct buffer *text)
{
    struct registry_host host;
    const char *name = name_in(reader, setting.key);
    bool is_source = text_after(setting.key, "source");
    setting.is_foreign |=
        is_source && reader_find(reader, reader_format(reader, "source" DOT "%s" DOT "replace-with", name));
    pass_setting(reader, &setting, hosts_use(reader, setting.value, &setting), text);
    if (setting.is_foreign || !hosts_parse(setting.value, &host) || !hosts_contain(reader, &host))
        return false;
    const struct tool_setting *token = is_source ? NULL : find_of_registry(reader, name, "token");
    if (token)
        pass_setting(reader, token, hosts_add_token(reader, &host, token->value), text);
    allow_downloads(reader, home, &host, token ? token->value : NULL);
    return token != NULL;
}

/* Cargo's folder is where the caller has it, if that is in the home and the sandbox has this host's files. */
static const char *folder_inside(struct reader *reader)
{
    const struct plan *plan = reader->planner->plan;
    const char *stated = strings_value(&plan->env, "CARGO_HOME");
    const char *name = stated ? planner_name_in_home(reader->planner, stated) : NULL;
    return name && name[0] && reader_shows_system(reader) ? stated : ".cargo";
}

static void pass_settings(struct reader *reader, const char *home, struct buffer *text)
{
    bool has_token = false;
    for (size_t i = 0; i < reader->setting_count; i++) {
        const struct tool_setting *setting = &reader->settings[i];
        enum key_kind kind = kind_of(setting->key);
        if (kind == KEY_URL)
            has_token |= pass_index(reader, home, *setting, text);
        else if (kind == KEY_PLAIN || kind == KEY_PATH)
            pass_setting(reader, setting, setting->value, text);
    }
    if (has_token)
        buffer_add_text(text, "registry.global-credential-providers = [\"cargo:token\"]\n");
    if (reader->allows && !reader_find(reader, "source" DOT DEFAULT_SOURCE DOT "replace-with"))
        allow_default(reader, home);
    const char *copy = output_authority(reader, reader_value(reader, "http" DOT "cainfo"), NULL);
    /* Cargo knows no "~", but a relative path starts from the folder above its own. */
    if (copy && copy[0] == '~')
        copy = folder_inside(reader)[0] == '/' ? reader_format(reader, "%s%s", reader->planner->plan->home, copy + 1)
                                               : copy + strlen("~/");
    if (copy)
        write_setting("http" DOT "cainfo", copy, text);
}

void cargo_settings_pass(struct reader *reader)
{
    AUTO(buffer_free) struct buffer text = { 0 };
    struct plan *plan = reader->planner->plan;
    const char *host_home = reader->planner->host_home;
    const char *home = reader_variable("CARGO_HOME");
    if (!home)
        home = host_home[0] ? reader_format(reader, "%s/.cargo", host_home) : "";
    read_variables(reader);
    read_files(reader, home);
    if (reader->unreadable)
        buffer_add_text(&text, "source." DEFAULT_SOURCE ".replace-with = \"unknown\"\n"
                               "source.unknown.registry = \"sparse+" URL_OF_UNREADABLE "\"\n");
    else
        pass_settings(reader, home, &text);
    output_file(reader, reader_format(reader, "%s/config.toml", folder_inside(reader)), NULL, &text);
    /* Images of Rust have a CARGO_HOME of their own, which only a stated variable overrides. */
    if (text.size && plan->isolation.tier > TIER_PROCESS && !plan->policy->on &&
        !strings_value(&plan->stated_env, "CARGO_HOME"))
        strings_add_format(&plan->stated_env, "CARGO_HOME=%s/.cargo", plan->home);
}
