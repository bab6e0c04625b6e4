#include "providers/container/helper/engine_api.h"

#include "base/path.h"
#include "base/scope.h"
#include "base/text.h"
#include "os/places.h"
#include "os/wait.h"
#include "providers/container/engine.h"

#include <poll.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

enum {
    OLDEST_MINOR_VERSION = 40, /* brought mounts that are not recursive */
    NEWEST_MINOR_VERSION = 47,
    MAX_ANSWER_BYTES = 16 << 20,
    MAX_HEAD_BYTES = 8192,
};

struct transfer {
    struct engine_api *api;
    struct engine_call *call;
    struct buffer received;
    int status;
    cordon_error *error;
};

static bool uses_tls(const struct engine_api *api)
{
    const char *verify = getenv("DOCKER_TLS_VERIFY");
    return text_after(api->address, "tcp://") && verify && verify[0];
}

static void set_certificates(CURL *curl)
{
    static const struct {
        CURLoption option;
        const char *name;
    } files[] = { { CURLOPT_CAINFO, "ca.pem" }, { CURLOPT_SSLCERT, "cert.pem" }, { CURLOPT_SSLKEY, "key.pem" } };
    const char *stated = getenv("DOCKER_CERT_PATH");
    char folder[PATH_MAX] = "";
    char path[PATH_MAX];
    if (stated && stated[0])
        text_print(folder, sizeof(folder), "%s", stated);
    else if (place_home(path, NULL) == 0)
        path_join(folder, path, ".docker");
    libcurl.easy_setopt(curl, CURLOPT_CAPATH, NULL);
    for (size_t i = 0; i < COUNT_OF(files); i++)
        if (path_join(path, folder, files[i].name))
            libcurl.easy_setopt(curl, files[i].option, path);
}

static int set_url(const struct engine_api *api, CURL *curl, const char *path, cordon_error *error)
{
    const char *socket_path = text_after(api->address, "unix://");
    const char *host = socket_path ? "localhost" : text_after(api->address, "tcp://");
    int length = (int)strcspn(host, "/");
    const char *usual_port = uses_tls(api) ? ":2376" : ":2375";
    bool has_port = socket_path || (host[length - 1] != ']' && memchr(host, ':', (size_t)length));
    AUTO_FREE char *url =
        text_format("%s://%.*s%s%s", uses_tls(api) ? "https" : "http", length, host, has_port ? "" : usual_port, path);
    if (!curl || !url)
        return fail_memory(error);
    libcurl.easy_reset(curl);
    libcurl.easy_setopt(curl, CURLOPT_URL, url);
    libcurl.easy_setopt(curl, CURLOPT_UNIX_SOCKET_PATH, socket_path);
    libcurl.easy_setopt(curl, CURLOPT_PROXY, "");
    libcurl.easy_setopt(curl, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
    libcurl.easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, (long)ENGINE_PING_TIMEOUT_S);
    libcurl.easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    if (uses_tls(api))
        set_certificates(curl);
    return 0;
}

static int fail_transfer(const struct engine_api *api, CURLcode code, long timeout_s, cordon_error *error)
{
    if (code == CURLE_OPERATION_TIMEDOUT)
        return fail(error, CORDON_ERROR_UNAVAILABLE, "the engine at %s did not answer within %ld s", api->address,
                    timeout_s);
    return fail(error, CORDON_ERROR_UNAVAILABLE, "no answer from the engine at %s: %s", api->address,
                libcurl.easy_strerror(code));
}

static int pass_lines(struct transfer *transfer)
{
    struct buffer *received = &transfer->received;
    for (char *end; (end = memchr(received->data, '\n', received->size));) {
        size_t size = (size_t)(end - received->data) + 1;
        AUTO_JSON json_t *value = json_loadb(received->data, size, 0, NULL);
        int status = value ? transfer->call->line(transfer->call->owner, value, transfer->error) : 0;
        if (status < 0)
            return status;
        buffer_drop_front(received, size);
    }
    return 0;
}

static size_t on_body(char *bytes, size_t one, size_t size, void *owner)
{
    struct transfer *transfer = owner;
    (void)one;
    buffer_add(&transfer->received, bytes, size);
    libcurl.easy_getinfo(transfer->api->curl, CURLINFO_RESPONSE_CODE, &transfer->call->status);
    if (transfer->received.failed || transfer->received.size > MAX_ANSWER_BYTES)
        transfer->status = fail(transfer->error, CORDON_ERROR_UNAVAILABLE, "the engine's answer is over 16 MiB");
    else if (transfer->call->line && transfer->call->status < 400)
        transfer->status = pass_lines(transfer);
    return transfer->status < 0 ? 0 : size;
}

static size_t on_header(char *bytes, size_t one, size_t size, void *owner)
{
    struct engine_api *api = owner;
    char line[128];
    (void)one;
    text_print(line, sizeof(line), "%.*s", (int)size, bytes);
    char *value = strchr(line, ':');
    if (!value)
        return size;
    *value++ = '\0';
    value += strspn(value, " ");
    value[strcspn(value, " \r\n")] = '\0';
    if (strcasecmp(line, "Api-Version") == 0 && text_after(value, "1."))
        api->minor_version = (unsigned)strtoul(value + 2, NULL, 10);
    if (strcasecmp(line, "Server") == 0 && text_after(value, "Docker/") && !api->is_podman)
        text_print(api->product, sizeof(api->product), "Docker %s", text_after(value, "Docker/"));
    if (strcasecmp(line, "Libpod-Api-Version") == 0) {
        api->is_podman = true;
        text_print(api->product, sizeof(api->product), "Podman %s", value);
    }
    return size;
}

static int keeper_has_gone(void *owner, curl_off_t to_get, curl_off_t got, curl_off_t to_send, curl_off_t sent)
{
    (void)owner, (void)to_get, (void)got, (void)to_send, (void)sent;
    return wait_ready(HELPER_SOCKET_FD, POLLHUP, 0);
}

static CURLcode perform(struct transfer *transfer, const char *body)
{
    CURL *curl = transfer->api->curl;
    const struct engine_call *call = transfer->call;
    struct curl_slist no_wait = { .data = "Expect:" };
    struct curl_slist headers = { .data = "Content-Type: application/json", .next = &no_wait };
    libcurl.easy_setopt(curl, CURLOPT_CUSTOMREQUEST, call->method);
    if (text_equal(call->method, "POST")) {
        libcurl.easy_setopt(curl, CURLOPT_POSTFIELDS, body ? body : "");
        libcurl.easy_setopt(curl, CURLOPT_HTTPHEADER, &headers);
    }
    libcurl.easy_setopt(curl, CURLOPT_WRITEFUNCTION, on_body);
    libcurl.easy_setopt(curl, CURLOPT_WRITEDATA, transfer);
    if (!transfer->api->minor_version) {
        libcurl.easy_setopt(curl, CURLOPT_HEADERFUNCTION, on_header);
        libcurl.easy_setopt(curl, CURLOPT_HEADERDATA, transfer->api);
    }
    if (call->line) {
        libcurl.easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 1L);
        libcurl.easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, call->timeout_s);
        libcurl.easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, keeper_has_gone);
        libcurl.easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
    } else {
        libcurl.easy_setopt(curl, CURLOPT_TIMEOUT, call->timeout_s);
    }
    return libcurl.easy_perform(curl);
}

static int exchange(struct engine_api *api, struct engine_call *call, const char *path, cordon_error *error)
{
    struct transfer transfer = { .api = api, .call = call, .error = error };
    AUTO_FREE char *body = call->body ? json_dumps(call->body, JSON_COMPACT) : NULL;
    int status = call->body && !body ? fail_memory(error) : set_url(api, api->curl, path, error);
    if (status < 0)
        return status;
    if (!call->timeout_s)
        call->timeout_s = ENGINE_REQUEST_TIMEOUT_S;
    CURLcode code = perform(&transfer, body);
    AUTO(buffer_free) struct buffer received = transfer.received;
    if (transfer.status < 0)
        return transfer.status;
    if (code != CURLE_OK)
        return fail_transfer(api, code, call->timeout_s, error);
    libcurl.easy_getinfo(api->curl, CURLINFO_RESPONSE_CODE, &call->status);
    call->answer = received.size ? json_loadb(received.data, received.size, JSON_ALLOW_NUL, NULL) : NULL;
    if (call->status < 400)
        return 0;
    const char *message = json_member_text(call->answer, "message");
    return message ? fail(error, CORDON_ERROR_UNAVAILABLE, "%s", message)
                   : fail(error, CORDON_ERROR_UNAVAILABLE, "%s answered with the HTTP status %ld", api->address,
                          call->status);
}

int engine_api_call(struct engine_api *api, struct engine_call *call, cordon_error *error, const char *path_format, ...)
{
    char rest[2048];
    va_list arguments;
    va_start(arguments, path_format);
    int length = vsnprintf(rest, sizeof(rest), path_format, arguments);
    va_end(arguments);
    if (length < 0 || (size_t)length >= sizeof(rest))
        return fail(error, CORDON_ERROR_LIMIT, "a request to the engine is too long");
    AUTO_FREE char *path = text_format("/v1.%u%s", api->minor_version, rest);
    return path ? exchange(api, call, path, error) : fail_memory(error);
}

int engine_api_open(struct engine_api *api, const char *address, cordon_error *error)
{
    *api = (struct engine_api){ .address = address, .product = "Docker" };
    int status = libcurl_load(error);
    if (status < 0)
        return status;
    api->curl = libcurl.easy_init();
    AUTO_ENGINE_CALL ping = { .timeout_s = ENGINE_PING_TIMEOUT_S };
    if ((status = exchange(api, &ping, "/_ping", error)) < 0)
        return status;
    if (!api->minor_version)
        return fail(error, CORDON_ERROR_UNAVAILABLE, "what answers at %s is not a container engine", address);
    if (api->minor_version < OLDEST_MINOR_VERSION)
        return fail(error, CORDON_ERROR_UNAVAILABLE,
                    "the engine at %s has the API 1.%u, and 1.%d (Docker 19.03) is the oldest that will do", address,
                    api->minor_version, OLDEST_MINOR_VERSION);
    if (api->minor_version > NEWEST_MINOR_VERSION)
        api->minor_version = NEWEST_MINOR_VERSION;
    return 0;
}

void engine_api_close(struct engine_api *api)
{
    if (api->curl)
        libcurl.easy_cleanup(take_pointer(&api->curl));
}

/* Byte by byte, so that none of the stream behind it is taken. */
static CURLcode read_until(CURL *curl, const char *end, struct buffer *text)
{
    curl_socket_t fd = CURL_SOCKET_BAD;
    libcurl.easy_getinfo(curl, CURLINFO_ACTIVESOCKET, &fd);
    while (!text->size || !text_ends_with(text->data, end)) {
        char byte;
        size_t got = 0;
        CURLcode code = libcurl.easy_recv(curl, &byte, 1, &got);
        if (code == CURLE_AGAIN) {
            if (poll(&(struct pollfd){ .fd = fd, .events = POLLIN }, 1, ENGINE_REQUEST_TIMEOUT_S * 1000) == 0)
                return CURLE_OPERATION_TIMEDOUT;
            continue;
        }
        buffer_add(text, &byte, got);
        if (code != CURLE_OK || got == 0 || text->failed || text->size > MAX_HEAD_BYTES)
            return code == CURLE_OK ? CURLE_GOT_NOTHING : code;
    }
    return CURLE_OK;
}

/* Podman sets the container up when it is first attached to, so this is where it tells of a failure to. */
static int fail_attach(CURL *curl, const char *head, cordon_error *error)
{
    AUTO(buffer_free) struct buffer body = { 0 };
    if (strcasestr(head, "application/json"))
        read_until(curl, "}\n", &body);
    const char *start = body.data ? strchr(body.data, '{') : NULL;
    AUTO_JSON json_t *answer = start ? json_loads(start, 0, NULL) : NULL;
    const char *message = json_member_text(answer, "message") ? json_member_text(answer, "message") : head;
    return fail(error, CORDON_ERROR_UNAVAILABLE, "cannot attach to the container: %.*s", (int)strcspn(message, "\r"),
                message);
}

/* libcurl cannot hand over a connection after an upgrade, so this one request is written out. */
static int upgrade(const struct engine_api *api, CURL *curl, const char *path, const char *body, cordon_error *error)
{
    AUTO(buffer_free) struct buffer head = { 0 };
    AUTO_FREE char *request =
        text_format("POST /v1.%u%s HTTP/1.1\r\nHost: localhost\r\nConnection: Upgrade\r\nUpgrade: tcp\r\n"
                    "%sContent-Length: %zu\r\n\r\n%s",
                    api->minor_version, path, body[0] ? "Content-Type: application/json\r\n" : "", strlen(body), body);
    int status = request ? set_url(api, curl, "/", error) : fail_memory(error);
    if (status < 0)
        return status;
    size_t sent = 0;
    libcurl.easy_setopt(curl, CURLOPT_CONNECT_ONLY, 1L);
    CURLcode code = libcurl.easy_perform(curl);
    if (code == CURLE_OK)
        code = libcurl.easy_send(curl, request, strlen(request), &sent);
    if (code == CURLE_OK)
        code = sent == strlen(request) ? read_until(curl, "\r\n\r\n", &head) : CURLE_SEND_ERROR;
    if (code != CURLE_OK)
        return fail_transfer(api, code, ENGINE_REQUEST_TIMEOUT_S, error);
    if (!text_after(head.data, "HTTP/1.1 101") && !text_after(head.data, "HTTP/1.1 200"))
        return fail_attach(curl, head.data, error);
    return 0;
}

CURL *engine_api_hijack(const struct engine_api *api, const char *path, const char *json_body, cordon_error *error)
{
    CURL *curl = libcurl.easy_init();
    if (upgrade(api, curl, path, json_body ? json_body : "", error) == 0)
        return curl;
    libcurl.easy_cleanup(curl);
    return NULL;
}

/* Podman looks for its detach keys even in binary input, unless they are set to none. */
CURL *engine_api_attach(const struct engine_api *api, const char *name, cordon_error *error)
{
    char path[256];
    text_print(path, sizeof(path), "/containers/%s/attach?stream=1&stdin=1&stdout=1&stderr=1&detachKeys=", name);
    return engine_api_hijack(api, path, NULL, error);
}
