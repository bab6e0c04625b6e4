#include "store/hub_helper/hub_client.h"

#include "base/scope.h"
#include "base/text.h"
#include "build_config.h"
#include "policy/config.h"

#include <string.h>

enum { EXCERPT_BYTES = 200, HTTP_CONFLICT = 409 };

struct response {
    long status;
    char excerpt[EXCERPT_BYTES + 1];
    size_t size;
};

int hub_client_open(struct hub_client *client, cordon_error *error)
{
    AUTO(config_free) struct config config = { 0 };
    int status = config_load(&config, error);
    if (status < 0)
        return status;
    if (!config.hub)
        return fail(error, CORDON_ERROR_NOT_FOUND, "the config names no hub: add `hub: URL` to it");
    if ((status = libcurl_load(error)) < 0)
        return status;
    *client = (struct hub_client){ .hub = take_pointer(&config.hub), .curl = libcurl.easy_init() };
    return client->curl ? 0 : fail_memory(error);
}

void hub_client_close(struct hub_client *client)
{
    if (client->curl)
        libcurl.easy_cleanup(client->curl);
    free(client->hub);
    *client = (struct hub_client){ 0 };
}

// NOLINTNEXTLINE(readability-non-const-parameter): libcurl sets the type
static size_t keep_excerpt(char *bytes, size_t one, size_t size, void *owner)
{
    struct response *response = owner;
    (void)one;
    for (size_t i = 0; i < size && response->size < EXCERPT_BYTES; i++)
        response->excerpt[response->size++] = (char)((unsigned char)bytes[i] < ' ' ? ' ' : bytes[i]);
    return size;
}

static void set_options(CURL *curl)
{
    const char *authorities = getenv("SSL_CERT_FILE");
    libcurl.easy_setopt(curl, CURLOPT_USERAGENT, "cordon/" CORDON_VERSION);
    libcurl.easy_setopt(curl, CURLOPT_TIMEOUT, (long)POST_TIMEOUT_S);
    libcurl.easy_setopt(curl, CURLOPT_NETRC, (long)CURL_NETRC_OPTIONAL);
    libcurl.easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    libcurl.easy_setopt(curl, CURLOPT_WRITEFUNCTION, keep_excerpt);
    if (authorities && authorities[0])
        libcurl.easy_setopt(curl, CURLOPT_CAINFO, authorities);
}

static int check_response(CURL *curl, enum hub_route route, const char *url, const struct response *response,
                          cordon_error *error)
{
    char *elsewhere = NULL;
    if (response->status / 100 == 2 || (route == ROUTE_CATALOGUE && response->status == HTTP_CONFLICT))
        return 0;
    libcurl.easy_getinfo(curl, CURLINFO_REDIRECT_URL, &elsewhere);
    if (elsewhere)
        return fail(error, CORDON_ERROR_UNAVAILABLE, "%s redirects to %.200s, which is not followed: correct `hub`",
                    url, elsewhere);
    return fail(error, CORDON_ERROR_UNAVAILABLE, "%s answered with the HTTP status %ld%s%s", url, response->status,
                response->size ? ": " : "", response->excerpt);
}

int hub_client_post(struct hub_client *client, enum hub_route route, const char *body, cordon_error *error)
{
    struct curl_slist no_wait = { .data = "Expect:" };
    struct curl_slist headers = { .data = "Content-Type: application/json", .next = &no_wait };
    struct response response = { 0 };
    char cause[CURL_ERROR_SIZE] = "";
    CURL *curl = client->curl;
    AUTO_FREE char *url = text_format("%s%s", client->hub, hub_route_paths[route]);
    if (!url)
        return fail_memory(error);
    set_options(curl);
    libcurl.easy_setopt(curl, CURLOPT_URL, url);
    libcurl.easy_setopt(curl, CURLOPT_POSTFIELDS, body);
    libcurl.easy_setopt(curl, CURLOPT_HTTPHEADER, &headers);
    libcurl.easy_setopt(curl, CURLOPT_WRITEDATA, &response);
    libcurl.easy_setopt(curl, CURLOPT_ERRORBUFFER, cause);
    CURLcode code = libcurl.easy_perform(curl);
    libcurl.easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &response.status);
    /* The status says whether the hub took it, whatever became of the rest of its answer. */
    int status = response.status >= 200 ? check_response(curl, route, url, &response, error)
                                        : fail(error, CORDON_ERROR_UNAVAILABLE, "no answer from %s: %s", url,
                                               cause[0] ? cause : libcurl.easy_strerror(code));
    libcurl.easy_reset(curl); /* it points into this frame */
    return status;
}
