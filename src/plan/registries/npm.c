/* npm: its variables, and the npmrc files of the user, of the installation's prefix and of npm itself. */
#include "base/words.h"
#include "plan/registries/tools.h"
#include "plan/secret_text.h"
#include "policy/network_verdict.h"

#include <ctype.h>
#include <sodium.h>
#include <string.h>

#define VARIABLE_PREFIX "npm_config_"
#define BASE64 sodium_base64_VARIANT_ORIGINAL

static const char *const passed_keys[] = { "strict-ssl", "replace-registry-host", "always-auth", NULL };
static const char *const read_keys[] = { "userconfig", "globalconfig", "prefix", "cafile", "ca", NULL };

static bool is_registry(const char *key)
{
    return text_equal(key, "registry") || (key[0] == '@' && text_ends_with(key, ":registry"));
}

static bool is_wanted(const char *key)
{
    return is_registry(key) || text_after(key, "//") || words_contain(passed_keys, key) ||
           words_contain(read_keys, key);
}

/* ${NAME} stays as it is if NAME is unset, and ${NAME?} becomes nothing. */
static const char *expand(struct reader *reader, const char *text)
{
    struct buffer out = { 0 };
    for (const char *start; (start = strstr(text, "${")) && strchr(start, '}');) {
        size_t length = strcspn(start + 2, "?}");
        const char *end = strchr(start, '}') + 1;
        const char *value = getenv(reader_format(reader, "%.*s", (int)length, start + 2));
        bool stays = (start > text && start[-1] == '\\') || (!value && start[2 + length] != '?');
        buffer_add(&out, text, (size_t)((stays ? end : start) - text));
        buffer_add_text(&out, value && !stays ? value : "");
        text = end;
    }
    buffer_add_text(&out, text);
    return reader_take(reader, &out);
}

/* Quotes are JSON's. Without them, a comment may follow. */
static const char *unquote(struct reader *reader, char *text)
{
    size_t length = strlen(text = reader_trim(text));
    if (length >= 2 && strchr("\"'", text[0]) && text[length - 1] == text[0]) {
        AUTO_JSON json_t *value = json_loads(text, JSON_DECODE_ANY, NULL);
        return value ? reader_format(reader, "%s", json_string_value(value))
                     : reader_format(reader, "%.*s", (int)length - 2, text + 1);
    }
    char *out = text;
    for (const char *at = text; *at && !strchr(";#", *at); at++)
        *out++ = *(at += *at == '\\' && at[1] && strchr("\\;#", at[1]));
    *out = '\0';
    return reader_trim(text);
}

static void read_line(struct reader *reader, const struct settings_file *file, char *line)
{
    const char *key = unquote(reader, strsep(&line, "="));
    const char *value = line ? unquote(reader, line) : "true";
    /* What a command could have written must not draw the caller's variables into the sandbox. */
    if (!file->is_foreign && strstr(key, "${"))
        key = expand(reader, key);
    if (text_equal(key, "ca[]")) {
        const char *earlier = reader_value(reader, "ca");
        if (!earlier || strlen(earlier) < SETTINGS_MAX_BYTES / 16)
            reader_set(reader, file, "ca", reader_format(reader, "%s\n%s", earlier ? earlier : "", value));
    } else if (is_wanted(key)) {
        reader_set(reader, file, key, file->is_foreign ? value : expand(reader, value));
    }
}

static void read_file(struct reader *reader, struct settings_file *file)
{
    if (strstr(file->text, "_auth") || strstr(file->text, "_password") || hosts_text_has_credentials(file->text))
        reader_hide(reader, file);
    for (char *line; (line = strsep(&file->text, "\r\n")) && (line = reader_trim(line))[0] != '[';)
        if (line[0] && !strchr(";#", line[0]))
            read_line(reader, file, line);
}

static void read_path(struct reader *reader, const char *path, enum settings_place place)
{
    struct settings_file file;
    const char *in_home = text_after(path, "~/");
    if (reader_open(reader, in_home ? reader->planner->host_home : "", in_home ? in_home : path, place, &file))
        read_file(reader, &file);
}

static void read_variables(struct reader *reader)
{
    for (char **assignment = environ; assignment && *assignment; assignment++) {
        char key[PATH_MAX];
        int length = (int)strcspn(*assignment, "=");
        if (strncasecmp(*assignment, VARIABLE_PREFIX, strlen(VARIABLE_PREFIX)) != 0 || !(*assignment)[length])
            continue;
        const char *name = reader_format(reader, "%.*s", length, *assignment);
        if (!name[0] || !text_print(key, sizeof(key), "%s", name + strlen(VARIABLE_PREFIX)))
            continue;
        for (char *at = key; *at && !text_after(key, "//"); at++)
            *at = (char)(*at == '_' && at > key ? '-' : tolower((unsigned char)*at));
        if (is_wanted(key))
            reader_set_from_variable(reader, name, key, expand(reader, *assignment + length + 1));
    }
}

/* A command that could write one file must not choose which other is read. */
static const char *own_value(const struct reader *reader, const char *key)
{
    const struct tool_setting *setting = reader_find(reader, key);
    return setting && !setting->is_foreign ? setting->value : NULL;
}

/* False if no setting says where the global file is. */
static bool read_moved_global(struct reader *reader, enum settings_place place)
{
    const char *global = own_value(reader, "globalconfig");
    const char *prefix = own_value(reader, "prefix");
    if (global || prefix)
        read_path(reader, global ? global : reader_format(reader, "%s/etc/npmrc", prefix), place);
    return global || prefix;
}

static void read_files(struct reader *reader)
{
    struct settings_file file;
    const char *user = own_value(reader, "userconfig");
    read_path(reader, user ? user : "~/.npmrc", user ? PLACE_NAMED : PLACE_USUAL);
    if (read_moved_global(reader, PLACE_NAMED))
        return;
    if (tool_open_settings(reader, "node", "etc/npmrc", &file))
        read_file(reader, &file);
    /* Distributions and Homebrew use npm's own file to move the global one. */
    if (tool_open_settings(reader, "npm", "npmrc", &file)) {
        read_file(reader, &file);
        read_moved_global(reader, PLACE_USUAL);
    }
}

static void write_setting(struct reader *reader, const struct tool_setting *setting, const char *value,
                          struct buffer *text)
{
    if (setting->is_variable) {
        output_variable(reader, setting->source, value);
        return;
    }
    AUTO_FREE char *quoted =
        strpbrk(value, ";#\"'\\\r\n") ? json_finish(json_pack("[o]", json_text(value)), NULL) : NULL;
    if (quoted)
        value = reader_format(reader, "%.*s", (int)strlen(quoted) - 2, quoted + 1);
    if (!strpbrk(setting->key, "\r\n") && !strpbrk(value, "\r\n"))
        buffer_add_format(text, "%s=%s\n", setting->key, value);
}

static bool is_expanded(struct reader *reader, const struct tool_setting *setting)
{
    const char *start = reader->allows ? strstr(setting->value, "${") : NULL;
    if (start && strchr(start, '}'))
        reader_fail(reader, CORDON_ERROR_INVALID, "%s needs the variable %.*s, which is not set", setting->source,
                    (int)strcspn(start + 2, "}"), start + 2);
    return reader->status == 0;
}

static void allow_default(struct reader *reader)
{
    static const char *const argv[] = { "npm",
                                        "config",
                                        "get",
                                        "registry",
                                        "--userconfig=/dev/null/none",
                                        "--cache=/dev/null",
                                        "--logs-max=0",
                                        "--no-update-notifier",
                                        NULL };
    const char *global = own_value(reader, "globalconfig");
    const char *variables[] = { global ? reader_format(reader, VARIABLE_PREFIX "globalconfig=%s", global) : NULL,
                                NULL };
    const char *answer = tool_ask(reader, argv, variables, "\nhttp");
    if (answer)
        hosts_allow_reported(reader, reader_format(reader, "http%s", answer), "npm's default");
    else
        tool_report_silence(reader, "npm");
}

/* A key such as //HOST/PATH/:_authToken has no scheme. A host that only the project names has its token if the policy
 * allows that host. */
static bool find_host(struct reader *reader, const char *key, struct registry_host *host)
{
    struct verdict verdict;
    const char *authority = reader_format(reader, "%.*s", (int)(strrchr(key, ':') - key), key);
    if (hosts_parse(reader_format(reader, "http:%s", authority), host) && hosts_contain(reader, host))
        return true;
    if (!hosts_parse(reader_format(reader, "https:%s", authority), host))
        return false;
    const char *subject = reader_format(reader, "%s:%u", host->pattern.name, host->pattern.port);
    if (!hosts_contain(reader, host) && host->pattern.kind == HOST_NAME &&
        verdict_for_subject(reader->planner->policy, subject, &verdict, NULL) == 0 && verdict.allowed)
        hosts_allow_reported(reader, reader_format(reader, "https:%s", authority), "--allow-host");
    return hosts_contain(reader, host);
}

/* _password is a password in base64, and _auth is USER:PASSWORD in base64. */
static const char *replace_encoded(struct reader *reader, const struct registry_host *host, const char *value,
                                   bool has_user)
{
    char plain[SECRET_MAX_BYTES + 1] = "";
    char encoded[sodium_base64_ENCODED_LEN(2 * SECRET_MAX_BYTES, BASE64)];
    if (sodium_base642bin((unsigned char *)plain, sizeof(plain) - 1, value, strlen(value), "=", NULL, NULL,
                          sodium_base64_VARIANT_ORIGINAL_NO_PADDING) < 0 &&
        !has_user)
        reader_fail(reader, CORDON_ERROR_INVALID, "a _password is not in base64");
    const char *colon = strchr(plain, ':');
    /* npm sends _auth as it is, so one that is no name with a password can be replaced whole. */
    bool is_whole = has_user && (!colon || strlen(colon + 1) < SECRET_MIN_BYTES ||
                                 secret_text_is_suspect(reader_format(reader, "%.*s", (int)(colon - plain), plain)));
    const char *password = has_user && colon ? colon + 1 : plain;
    const char *placeholder = hosts_add_token(reader, host, is_whole ? value : password);
    const char *replaced = reader_format(reader, "%.*s%s", (int)(password - plain), plain, placeholder);
    sodium_memzero(plain, sizeof(plain));
    if (is_whole)
        return placeholder;
    return reader_format(
        reader, "%s",
        sodium_bin2base64(encoded, sizeof(encoded), (const unsigned char *)replaced, strlen(replaced), BASE64));
}

static void pass_credential(struct reader *reader, const struct tool_setting *setting, struct buffer *text)
{
    static const char *const fields[] = { ":_authToken", ":_auth", ":_password", ":username", NULL };
    const char *field = strrchr(setting->key, ':');
    const char *value = setting->value;
    struct registry_host host;
    if (!field || !words_contain(fields, field) || !value[0] || !find_host(reader, setting->key, &host) ||
        !is_expanded(reader, setting))
        return;
    if (text_equal(field, ":_authToken"))
        value = hosts_add_token(reader, &host, value);
    else if (!text_equal(field, ":username"))
        value = replace_encoded(reader, &host, value, text_equal(field, ":_auth"));
    /* In the file, since a shell drops a variable with such a name. */
    write_setting(reader, &(struct tool_setting){ .key = setting->key }, value, text);
}

void npm_settings_pass(struct reader *reader)
{
    AUTO(buffer_free) struct buffer text = { 0 };
    read_variables(reader);
    read_files(reader);
    for (size_t i = 0; i < reader->setting_count; i++) {
        const struct tool_setting *setting = &reader->settings[i];
        if (is_registry(setting->key) && is_expanded(reader, setting))
            write_setting(reader, setting, hosts_use(reader, setting->value, setting), &text);
        else if (words_contain(passed_keys, setting->key))
            write_setting(reader, setting, setting->value, &text);
    }
    if (reader->unreadable)
        buffer_add_text(&text, "registry=" URL_OF_UNREADABLE "\n");
    if (reader->allows && !reader_find(reader, "registry"))
        allow_default(reader);
    for (size_t i = 0; reader->allows && i < reader->setting_count; i++)
        if (text_after(reader->settings[i].key, "//"))
            pass_credential(reader, &reader->settings[i], &text);
    const char *copy = output_authority(reader, own_value(reader, "cafile"), own_value(reader, "ca"));
    if (copy)
        buffer_add_format(&text, "cafile=%s\n", copy);
    output_file(reader, ".npmrc", "NPM_CONFIG_USERCONFIG", &text);
}
