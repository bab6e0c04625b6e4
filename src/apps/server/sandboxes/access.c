#include "apps/server/sandboxes/access.h"

#include "apps/server/core/signed_url.h"
#include "apps/server/sandboxes/e2b.h"
#include "apps/server/storage/volumes.h"

#include <string.h>
#include <strings.h>

static int unauthorized_unless(struct request *request, int status)
{
    if (status == -CORDON_ERROR_NOT_FOUND)
        request->status = MHD_HTTP_UNAUTHORIZED;
    return status;
}

const char *access_bearer_token(const struct request *request)
{
    static const char scheme[] = "Bearer ";
    const char *authorization = request_header(request, MHD_HTTP_HEADER_AUTHORIZATION);
    if (!authorization || strncasecmp(authorization, scheme, strlen(scheme)) != 0)
        return NULL;
    return authorization + strlen(scheme) + strspn(authorization + strlen(scheme), " ");
}

static int check_token(struct request *request)
{
    const char *secret = request_header(request, "X-API-Key");
    if (!secret && !(secret = access_bearer_token(request)))
        return refuse(request, MHD_HTTP_UNAUTHORIZED,
                      "a token from `cordon token create` is needed, as \"Authorization: Bearer\" or X-API-Key");
    if (request->dialect == DIALECT_VOLUME)
        return unauthorized_unless(request, volumes_check_pass(request, secret));
    return unauthorized_unless(request, tenant_find(secret, &request->tenant, &request->error));
}

/* What is run on this host by hand is not the server's, even for an operator. */
bool access_is_own(const struct request *request)
{
    if (json_is_true(json_object_get(request->record, "one_shot")))
        return false;
    return request->tenant.is_operator || text_equal(json_member_text(request->record, "owner"), request->tenant.owner);
}

/* Another's sandbox, an ambiguous prefix and no sandbox at all get the same answer. */
static int open_own_sandbox(struct request *request, const char *name)
{
    request->sandbox = cordon_sandbox_open(name, &request->error);
    if (request->sandbox)
        request->record = request_parse(request, cordon_sandbox_inspect(request->sandbox, &request->error));
    if (request->record && access_is_own(request))
        return cordon_sandbox_set_actor(request->sandbox, request->tenant.actor, &request->error);
    if (request->error.code == CORDON_ERROR_SYSTEM || request->error.code == CORDON_ERROR_UNAVAILABLE)
        return request_failed(request);
    return fail(&request->error, CORDON_ERROR_NOT_FOUND, "there is no sandbox '%s'", name);
}

int access_check_user(struct request *request)
{
    if (request->dialect >= DIALECT_ENVD)
        return e2b_user_choose(request);
    const char *name = request->dialect == DIALECT_NATIVE && request->sandbox ? request_query(request, "user") : NULL;
    return name ? cordon_sandbox_set_user(request->sandbox, name, 0, &request->error) : 0;
}

static int check_pass(struct request *request)
{
    const char *id = request->target.sandbox_id;
    const char *pass = request_header(request, "X-Access-Token");
    char signing_pass[TENANT_PASS_SIZE];
    if (signed_url_is_used(request)) {
        if (signed_url_check(request, signing_pass) < 0)
            return request_failed(request);
        pass = signing_pass;
    }
    if (!id[0] || !pass)
        return refuse(request, MHD_HTTP_UNAUTHORIZED,
                      "the headers E2b-Sandbox-Id and X-Access-Token are needed, or a signed URL");
    int status = unauthorized_unless(request, tenant_find_by_pass(pass, id, &request->tenant, &request->error));
    if (status < 0)
        return status;
    if ((request->sandbox = cordon_sandbox_open(id, &request->error)))
        return cordon_sandbox_set_actor(request->sandbox, request->tenant.actor, &request->error);
    if (request->error.code == CORDON_ERROR_NOT_FOUND)
        request->error.code = CORDON_ERROR_GONE;
    return request_failed(request);
}

int access_check(struct request *request)
{
    if (request->dialect == DIALECT_PUBLIC)
        return 0;
    int status = request->dialect >= DIALECT_ENVD ? check_pass(request) : check_token(request);
    if (status == 0 && request->dialect == DIALECT_ENVD)
        return access_check_user(request);
    bool names_sandbox = strstr(request->route->pattern, "sandboxes/*");
    if (status < 0 || !names_sandbox)
        return status;
    return (status = open_own_sandbox(request, request->parameters[0])) < 0 ? status : access_check_user(request);
}

json_t *access_query(struct request *request, char *(*query)(const char *const *, cordon_error *),
                     struct strings *filters)
{
    strings_add(filters, "one_shot=false");
    if (!request->tenant.is_operator)
        strings_add_format(filters, "owner=%s", request->tenant.owner);
    if (!filters->failed)
        return request_parse(request, query((const char *const *)filters->items, &request->error));
    error_set(&request->error, CORDON_ERROR_SYSTEM, "out of memory");
    return NULL;
}
