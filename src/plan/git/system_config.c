#include "plan/git/system_config.h"

#include "plan/git/config_reader.h"
#include "plan/git/output.h"
#include "plan/git/user_files.h"
#include "plan/show.h"

#define SYSTEM_CONFIG "/etc/gitconfig"

struct filter {
    struct planner *planner;
    struct git_signing *signing;
    struct git_output output;
    bool found_setting, found_secret;
};

static void keep_unless_secret(void *context, const char *key, const char *value)
{
    struct filter *filter = context;
    enum git_key_kind kind = git_key_kind(key);
    filter->found_setting = true;
    git_user_files_note_setting(filter->planner, SYSTEM_CONFIG, key, value);
    git_signing_note_unchanged(filter->signing, filter->planner, key, value);
    if (text_ends_with(key, ".extraheader") || git_key_holds_secret(kind, key, value)) {
        filter->found_secret = true;
        git_output_add_failure(&filter->output, kind, key);
    } else {
        git_output_add(&filter->output, key, value);
    }
}

void git_system_config_cover(struct planner *planner, struct git_signing *signing)
{
    struct filter filter = { .planner = planner, .signing = signing };
    struct buffer *copy = &filter.output.text;
    struct stat status;
    gitconfig_read_file(SYSTEM_CONFIG, keep_unless_secret, &filter);
    if (filter.found_setting || planner_can_write(planner, SYSTEM_CONFIG)) {
        AUTO_RESOLUTION found;
        resolve(SYSTEM_CONFIG, &found);
        git_user_files_note_config(planner, &found);
    }
    if (filter.found_secret)
        show_generated(planner, SYSTEM_CONFIG,
                       copy->size && stat(SYSTEM_CONFIG, &status) == 0 && status.st_mode & S_IROTH ? copy->data : "");
    planner->plan->view.failed |= copy->failed;
    buffer_free(copy);
}
