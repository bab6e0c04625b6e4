/* Maven: the settings.xml of the user and of the installation. The reader's settings map the id of each repository and
 * mirror that was allowed to its URL. */
#include "os/system_layout.h"
#include "plan/registries/tools.h"
#include "plan/registries/xml.h"
#include "plan/show.h"

#include <string.h>

#define DEFAULT_ID "central"

struct settings_xml {
    struct settings_file file;
    struct xml *root;
};

struct maven {
    struct reader *reader;
    struct settings_xml documents[2];   /* the user's first */
    const struct settings_xml *current; /* the one that is being written out */
    bool names_repository, replaces_default;
    struct buffer text;
};

typedef void item_writer(struct maven *maven, const struct xml *item);

static const char *find_property(const struct maven *maven, const char *name)
{
    if (text_after(name, "env."))
        return getenv(name + strlen("env."));
    for (size_t i = 0; i < COUNT_OF(maven->documents); i++)
        for (const struct xml *profile = xml_items(maven->documents[i].root, "profiles"); profile;
             profile = profile->next)
            if (xml_child(xml_child(profile, "properties"), name))
                return xml_child_text(xml_child(profile, "properties"), name);
    return NULL;
}

/* What a command could have written must not draw the caller's variables into the sandbox. */
static const char *expanded_text(struct maven *maven, const struct xml *element, const char *name)
{
    struct reader *reader = maven->reader;
    struct buffer out = { 0 };
    const char *text = xml_child_text(element, name);
    for (const char *start, *end; !maven->current->file.is_foreign && out.size < SETTINGS_MAX_BYTES &&
                                  (start = strstr(text, "${")) && (end = strchr(start, '}'));
         text = end + 1) {
        const char *property = reader_format(reader, "%.*s", (int)(end - start - 2), start + 2);
        const char *value = find_property(maven, property);
        if (!value && reader->allows && text_after(property, "env."))
            reader_fail(reader, CORDON_ERROR_INVALID, "%s needs the variable %s, which is not set",
                        maven->current->file.path, property + strlen("env."));
        buffer_add(&out, text, (size_t)((value ? start : end + 1) - text));
        buffer_add_text(&out, value ? value : "");
    }
    buffer_add_text(&out, text);
    return reader_take(reader, &out);
}

/* `patterns` is a mirrorOf, such as "*,!snapshots". */
static bool is_mirror_of(const char *patterns, const char *id, const char *url)
{
    struct registry_host host;
    bool is_external = hosts_parse(url, &host) && !text_equal(host.pattern.name, "localhost") &&
                       !address_equal(&host.pattern.range.first, &address_loopback_ipv4);
    bool matches = false;
    for (size_t length; *(patterns += strspn(patterns, ", \t\r\n")); patterns += length) {
        char word[PATH_MAX];
        text_print(word, sizeof(word), "%.*s", (int)(length = strcspn(patterns, ", \t\r\n")), patterns);
        if (text_equal(word + (word[0] == '!'), id))
            return word[0] != '!';
        matches |= text_equal(word, "*") || (is_external && text_equal(word, "external:*")) ||
                   (is_external && host.plain_http && text_equal(word, "external:http:*"));
    }
    return matches;
}

static bool is_mirrored(const struct maven *maven, const char *id, const char *url)
{
    for (size_t i = 0; i < COUNT_OF(maven->documents); i++)
        for (const struct xml *mirror = xml_items(maven->documents[i].root, "mirrors"); mirror; mirror = mirror->next)
            if (is_mirror_of(xml_child_text(mirror, "mirrorOf"), id, url))
                return true;
    return false;
}

/* Writes a mirror or a repository. Maven never connects to one that is blocked, or that has a mirror. */
static void write_repository(struct maven *maven, const struct xml *item)
{
    struct reader *reader = maven->reader;
    const char *id = xml_child_text(item, "id");
    const char *url = expanded_text(maven, item, "url");
    bool is_mirror = text_equal(item->name, "mirror");
    bool is_unused = is_mirror ? strcasecmp(xml_child_text(item, "blocked"), "true") == 0 : is_mirrored(maven, id, url);
    struct tool_setting setting = { .source = maven->current->file.path,
                                    .is_foreign = is_unused || maven->current->file.is_foreign };
    maven->names_repository |= !is_unused;
    if (!setting.is_foreign)
        reader_set(reader, &maven->current->file, id, url);
    buffer_add_format(&maven->text, "<%s>\n", item->name);
    for (const struct xml *field = xml_first(item); field; field = field->next)
        if (!text_equal(field->name, "url"))
            xml_add(&maven->text, field);
    xml_add_text(&maven->text, "url", hosts_use(reader, url, &setting));
    buffer_add_format(&maven->text, "</%s>\n", item->name);
}

/* Its properties stay out, since they hold passwords as often as not. */
static void write_profile(struct maven *maven, const struct xml *profile)
{
    static const char *const lists[] = { "repositories", "pluginRepositories" };
    size_t defaults = 0;
    buffer_add_text(&maven->text, "<profile>\n");
    xml_add(&maven->text, xml_child(profile, "id"));
    xml_add(&maven->text, xml_child(profile, "activation"));
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        buffer_add_format(&maven->text, "<%s>\n", lists[i]);
        for (const struct xml *repository = xml_items(profile, lists[i]); repository; repository = repository->next) {
            write_repository(maven, repository);
            defaults += text_equal(xml_child_text(repository, "id"), DEFAULT_ID);
        }
        buffer_add_format(&maven->text, "</%s>\n", lists[i]);
    }
    buffer_add_text(&maven->text, "</profile>\n");
    maven->replaces_default |= defaults >= COUNT_OF(lists);
}

static void write_headers(struct maven *maven, const struct xml *headers, const struct registry_host *host)
{
    buffer_add_text(&maven->text, "<configuration><httpHeaders>\n");
    for (const struct xml *header = xml_first(headers); header; header = header->next) {
        const char *value = expanded_text(maven, header, "value");
        buffer_add_text(&maven->text, "<property>\n");
        xml_add(&maven->text, xml_child(header, "name"));
        xml_add_text(&maven->text, "value",
                     strlen(value) < SECRET_MIN_BYTES ? value : hosts_add_token(maven->reader, host, value));
        buffer_add_text(&maven->text, "</property>\n");
    }
    buffer_add_text(&maven->text, "</httpHeaders></configuration>\n");
}

static void write_server(struct maven *maven, const struct xml *server)
{
    struct reader *reader = maven->reader;
    struct registry_host host;
    const char *id = xml_child_text(server, "id");
    const char *url = reader_value(reader, id);
    if (!url || !hosts_parse(url, &host) || !hosts_contain(reader, &host))
        return;
    const char *password = expanded_text(maven, server, "password");
    const struct xml *headers = xml_child(xml_child(server, "configuration"), "httpHeaders");
    if (password[0] == '{' && text_ends_with(password, "}"))
        reader_fail(reader, CORDON_ERROR_REFUSED,
                    "the password of the server '%.100s' is encrypted, which only Maven can undo: write ${env.NAME} in "
                    "its place",
                    id);
    buffer_add_text(&maven->text, "<server>\n");
    xml_add_text(&maven->text, "id", id);
    if (password[0]) {
        xml_add_text(&maven->text, "username", expanded_text(maven, server, "username"));
        xml_add_text(&maven->text, "password", hosts_add_token(reader, &host, password));
    }
    if (headers)
        write_headers(maven, headers, &host);
    buffer_add_text(&maven->text, "</server>\n");
}

static void write_as_it_is(struct maven *maven, const struct xml *item)
{
    xml_add(&maven->text, item);
}

static bool has_id(const struct xml *list, const char *id)
{
    for (const struct xml *item = xml_first(list); item; item = item->next)
        if (id[0] && text_equal(xml_child_text(item, "id"), id))
            return true;
    return false;
}

/* An item of the user's replaces the installation's of the same id. */
static void write_list(struct maven *maven, const char *name, item_writer *write_item)
{
    buffer_add_format(&maven->text, "<%s>\n", name);
    for (size_t i = 0; i < COUNT_OF(maven->documents); i++) {
        maven->current = &maven->documents[i];
        for (const struct xml *item = xml_items(maven->current->root, name); item; item = item->next)
            if (i == 0 || !has_id(xml_child(maven->documents[0].root, name), xml_child_text(item, "id")))
                write_item(maven, item);
    }
    buffer_add_format(&maven->text, "</%s>\n", name);
}

/* Maven names its default when it is offline and lacks a plugin. Its local repository is a folder that none can write.
 */
static void allow_default(struct reader *reader)
{
    static const char *const variables[] = {
        "MAVEN_SKIP_RC=1", "MAVEN_OPTS=-XX:TieredStopAtLevel=1 -XX:-UsePerfData -Duser.home=/dev/null", NULL
    };
    const char *repository = reader_format(reader, "-Dmaven.repo.local=%s", system_layout.process_folder);
    const char *answer = tool_ask(
        reader, (const char *const[]){ "mvn", "--batch-mode", "--offline", repository, "none:none:0:none", NULL },
        variables, DEFAULT_ID " (");
    if (!answer) {
        tool_report_silence(reader, "mvn");
        return;
    }
    const char *url = reader_format(reader, "%.*s", (int)strcspn(answer, ",)"), answer);
    hosts_allow_reported(reader, url, "Maven's default");
    reader_set(reader, &(struct settings_file){ .path = "Maven's default" }, DEFAULT_ID, url);
}

static void parse_document(struct reader *reader, struct settings_xml *document)
{
    size_t line;
    if (!(document->root = xml_parse(document->file.text, document->file.size, &line)))
        reader_reject(reader, document->file.path, reader_format(reader, "line %zu is not XML", line));
}

/* Maven does not start if it cannot read the installation's file, so one with credentials is replaced and not hidden.
 */
static void read_installation(struct reader *reader, struct settings_xml *document)
{
    AUTO(buffer_free) struct buffer text = { 0 };
    if (tool_open_settings(reader, "mvn", "conf/settings.xml", &document->file))
        parse_document(reader, document);
    if (!reader->allows || !document->root)
        return;
    xml_add(&text, document->root);
    if (text.failed || strstr(text.data, "<server>") || hosts_text_has_credentials(text.data))
        show_generated(reader->planner, document->file.path, "<settings/>\n");
}

static void write_settings(struct maven *maven)
{
    struct reader *reader = maven->reader;
    buffer_add_text(&maven->text, "<settings>\n");
    write_list(maven, "mirrors", write_repository);
    write_list(maven, "profiles", write_profile);
    write_list(maven, "activeProfiles", write_as_it_is);
    write_list(maven, "pluginGroups", write_as_it_is);
    if (reader->allows && !maven->replaces_default && !is_mirrored(maven, DEFAULT_ID, "https://example.com"))
        allow_default(reader);
    write_list(maven, "servers", write_server);
    buffer_add_text(&maven->text, "</settings>\n");
}

void maven_settings_pass(struct reader *reader)
{
    struct maven maven = { .reader = reader };
    if (reader_open(reader, reader->planner->host_home, ".m2/settings.xml", PLACE_USUAL, &maven.documents[0].file))
        parse_document(reader, &maven.documents[0]);
    read_installation(reader, &maven.documents[1]);
    if (reader->unreadable)
        buffer_add_text(&maven.text,
                        "<settings><mirrors><mirror><id>unknown</id><mirrorOf>*</mirrorOf><url>" URL_OF_UNREADABLE
                        "</url></mirror></mirrors></settings>\n");
    else
        write_settings(&maven);
    if (reader->unreadable || maven.names_repository || reader->allows)
        output_file(reader, ".m2/settings.xml", NULL, &maven.text);
    buffer_free(&maven.text);
    for (size_t i = 0; i < COUNT_OF(maven.documents); i++)
        xml_free(maven.documents[i].root);
}
