#include "fleet/ssh/settings.h"

#include "base/scope.h"
#include "base/text.h"
#include "client/host_index.h"
#include "os/file.h"
#include "os/places.h"
#include "store/state_folder.h"

#include <fcntl.h>
#include <sodium.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/un.h>

enum {
    KEY_BYTES = 6,
    SOCKET_DRAFT_BYTES = 17, /* ssh binds under a longer name first */
    CONFIG_MAX_BYTES = 64 * 1024,
    PERSIST_SECONDS = 60,
    ALIVE_PROBES = 3,
};

/* For each keyword, ssh takes the first value that it meets. */
static const char mandatory[] = "# Written by Cordon before each connection.\n"
                                "BatchMode yes\n"
                                "StrictHostKeyChecking yes\n"
                                "NoHostAuthenticationForLocalhost no\n"
                                "ForwardAgent no\n"
                                "ForwardX11 no\n"
                                "GSSAPIDelegateCredentials no\n"
                                "ClearAllForwardings yes\n"
                                "RemoteCommand none\n"
                                "RequestTTY no\n"
                                "PermitLocalCommand no\n"
                                "EscapeChar none\n";

static void make_key(const struct host *host, char key[2 * KEY_BYTES + 1])
{
    uint8_t digest[crypto_hash_sha256_BYTES];
    char identity[HOST_NAME_MAX_BYTES + HOST_TARGET_SIZE + PATH_MAX];
    text_print(identity, sizeof(identity), "%s %s %s", host->name, host->ssh, host->ssh_config ? host->ssh_config : "");
    crypto_hash_sha256(digest, (const uint8_t *)identity, strlen(identity));
    text_hex(digest, KEY_BYTES, key);
}

/* `special` holds the characters that the keyword would expand; each is escaped with `escape`. */
static void add_path(struct buffer *text, const char *keyword, const char *path, const char *special,
                     const char *escape)
{
    buffer_add_format(text, "%s \"", keyword);
    for (const char *at = path; *at; at++)
        buffer_add_format(text, "%s%c", strchr(special, *at) ? escape : strchr("\"\\", *at) ? "\\" : "", *at);
    buffer_add_text(text, "\"\n");
}

static void compose(const struct host *host, const struct ssh_settings *settings, struct buffer *text)
{
    char home[PATH_MAX];
    char path[PATH_MAX];
    char alias[HOST_TARGET_SIZE];
    unsigned long long timeout_s = (host->timeout_ms + 999) / 1000;
    buffer_add_text(text, mandatory);
    if (host->ssh_config)
        add_path(text, "Include", host->ssh_config, "*?[", "\\");
    else if (place_home(home, NULL) == 0 && !strchr(home, '\n') &&
             text_print(path, sizeof(path), "%s/.ssh/config", home))
        add_path(text, "Include", path, "*?[", "\\");
    buffer_add_format(text, "Include /etc/ssh/ssh_config\nConnectTimeout %llu\n", timeout_s);
    buffer_add_format(text, "ServerAliveInterval %llu\nServerAliveCountMax %d\n",
                      (timeout_s + ALIVE_PROBES - 1) / ALIVE_PROBES, ALIVE_PROBES);
    host_alias(host, alias);
    buffer_add_format(text, "Host %s\n", alias);
    if (host->cert_command.count)
        add_path(text, "CertificateFile", settings->certificate, "%", "%");
    if (strlen(settings->socket) + SOCKET_DRAFT_BYTES >= sizeof(((struct sockaddr_un *)NULL)->sun_path))
        return;
    buffer_add_format(text, "ControlMaster auto\nControlPersist %d\n", PERSIST_SECONDS);
    add_path(text, "ControlPath", settings->socket, "%", "%");
}

static int store_config(const char *path, const struct buffer *text, cordon_error *error)
{
    AUTO(buffer_free) struct buffer present = { 0 };
    if (file_read(AT_FDCWD, path, CONFIG_MAX_BYTES, &present) == 0 && text_equal(present.data, text->data))
        return 0;
    AUTO_CLOSE int state = state_folder_open(error);
    if (state < 0)
        return state;
    if ((mkdirat(state, SSH_FOLDER, 0700) < 0 && errno != EEXIST) ||
        file_replace(AT_FDCWD, path, text->data, text->size, 0600) < 0)
        return state_folder_fail(error, "write the settings for ssh");
    return 0;
}

int ssh_settings_write(const struct host *host, struct ssh_settings *settings, cordon_error *error)
{
    AUTO(buffer_free) struct buffer text = { 0 };
    char state[PATH_MAX];
    char key[2 * KEY_BYTES + 1];
    int status = place_state(state, error);
    if (status < 0)
        return status;
    if (strchr(state, '\n') || strstr(state, "${"))
        return fail(error, CORDON_ERROR_INVALID, "ssh cannot use a state folder with a newline or '${' in its path");
    if (host->ssh_config && access(host->ssh_config, R_OK) < 0)
        return fail_errno(error, "read the ssh_config '%s' of host '%s'", host->ssh_config, host->name);
    make_key(host, key);
    if (!text_print(settings->socket, PATH_MAX, "%s/" SSH_FOLDER "/%s", state, key) ||
        !text_print(settings->config, PATH_MAX, "%s.config", settings->socket) ||
        !text_print(settings->certificate, PATH_MAX, "%s-cert.pub", settings->socket))
        return fail_errno(error, "use the state folder");
    compose(host, settings, &text);
    return text.failed ? fail_memory(error) : store_config(settings->config, &text, error);
}
