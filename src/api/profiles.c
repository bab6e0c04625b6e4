/* Listing, showing and validating profiles. */
#include "base/scope.h"
#include "plan/path_typos.h"
#include "policy/profile_json.h"
#include "policy/profile_use.h"

char *cordon_profiles(cordon_error *error)
{
    json_t *list = profiles_json(error);
    return list ? json_finish(list, error) : NULL;
}

char *cordon_profile_show(const char *reference, cordon_error *error)
{
    AUTO_PROFILE struct profile *profile = NULL;
    return profile_find(reference ? reference : "", &profile, error) < 0 ? NULL
                                                                         : json_finish(profile_json(profile), error);
}

char *cordon_profile_validate(const char *path, cordon_error *error)
{
    AUTO_PROFILE struct profile *profile = NULL;
    if (profile_load(path ? path : "", &profile, error) < 0 || profile_check_usable(profile, error) < 0 ||
        path_typos_check_profile(profile, error) < 0)
        return NULL;
    return json_finish(profile_json(profile), error);
}
