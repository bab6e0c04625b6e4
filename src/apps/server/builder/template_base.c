#include "apps/server/builder/template_base.h"

#include "apps/server/builder/template_launch.h"
#include "apps/server/templates/template.h"

#include <ctype.h>
#include <string.h>

#define BASE_IMAGE "e2bdev/base"

bool template_base_is_profile(const struct tenant *tenant, const char *name)
{
    AUTO_FREE char *shown = tenant_may_use(tenant, name) && !strchr(name, '/') ? cordon_profile_show(name, NULL) : NULL;
    return shown;
}

static json_t *from_profile(struct request *request, const char *name)
{
    /* This words the failures for a tenant. */
    cordon_policy *policy = tenant_policy(&request->tenant, name, &request->error);
    if (!policy)
        return NULL;
    cordon_policy_free(policy);
    json_t *definition = request_parse(request, cordon_profile_show(name, &request->error));
    return definition ? json_pack("{ss so s{s{}}}", "profile", name, "definition", definition, "settings", "env")
                      : NULL;
}

static json_t *from_template(struct request *request, const char *reference)
{
    json_t *base = from_profile(request, reference);
    cordon_error cause = request->error;
    if (!base && (base = template_launch_find(request, reference, &cause)))
        request_forget_failure(request);
    return base;
}

static bool is_same_image(const char *a, const char *b)
{
    size_t length = strlen(a) - (text_ends_with(a, ":latest") ? strlen(":latest") : 0);
    return strncmp(a, b, length) == 0 && (!b[length] || text_equal(b + length, ":latest"));
}

/* "python:3.12" gives "python-3-12". */
static void name_profile(const char *image, char name[TEMPLATE_NAME_SIZE])
{
    text_print(name, TEMPLATE_NAME_SIZE, "%s", image);
    for (char *at = name; *at; at++)
        *at = isalnum((unsigned char)*at) ? (char)tolower((unsigned char)*at) : '-';
}

/* A tenant never has an image pulled: it gets the profile that the operator has provided for that image. */
static json_t *from_image(struct request *request, const char *image)
{
    char name[TEMPLATE_NAME_SIZE];
    size_t index;
    json_t *profile;
    if (is_same_image(image, BASE_IMAGE))
        return from_profile(request, "base");
    AUTO_JSON json_t *profiles = request_parse(request, cordon_profiles(&request->error));
    if (!profiles)
        return NULL;
    json_array_foreach (profiles, index, profile) {
        const char *id = json_member_text(profile, "id");
        const char *offered = json_member_text(json_object_get(profile, "policy"), "image");
        if (!id || !offered || !is_same_image(image, offered) || !tenant_may_use(&request->tenant, id))
            continue;
        AUTO_FREE char *reference = text_format("%s@%s", id, json_member_text(profile, "version"));
        return reference ? from_profile(request, reference) : NULL;
    }
    name_profile(image, name);
    if (strchr(image, ':') && template_base_is_profile(&request->tenant, name))
        return from_profile(request, name);
    error_set(&request->error, CORDON_ERROR_REFUSED,
              "no profile of this token's offers the image '%.200s': start from the base image, or have the server's "
              "operator write a profile with that `image`%s%s",
              image, strchr(image, ':') ? ", or with the id " : "", strchr(image, ':') ? name : "");
    return NULL;
}

json_t *template_base_find(struct request *request, const json_t *recipe)
{
    const char *template = json_member_text(recipe, "fromTemplate");
    const char *image = json_member_text(recipe, "fromImage");
    json_t *base = template ? from_template(request, template) : from_image(request, image ? image : BASE_IMAGE);
    if (!base && !request->error.code)
        error_set(&request->error, CORDON_ERROR_SYSTEM, "out of memory");
    return base;
}
