#include "apps/server/templates/retention.h"

#include "apps/common/report.h"
#include "apps/server/templates/build_log.h"
#include "base/scope.h"
#include "base/text.h"

#include <sodium.h>
#include <string.h>

#define SNAPSHOT_PREFIX "template."

enum { UNTAGGED_BUILDS_KEPT = 5, WAITING_BUILDS_KEPT = 32, HASH_BYTES = 16 };

static void snapshot_prefix(const char *template_name, char prefix[RETENTION_SNAPSHOT_NAME_SIZE])
{
    unsigned char hash[HASH_BYTES];
    char digits[2 * HASH_BYTES + 1];
    crypto_generichash(hash, sizeof(hash), (const unsigned char *)template_name, strlen(template_name), NULL, 0);
    text_hex(hash, sizeof(hash), digits);
    text_print(prefix, RETENTION_SNAPSHOT_NAME_SIZE, SNAPSHOT_PREFIX "%s.", digits);
}

int retention_name_snapshot(const char *template_name, char name[RETENTION_SNAPSHOT_NAME_SIZE], cordon_error *error)
{
    snapshot_prefix(template_name, name);
    return text_random(name + strlen(name), HASH_BYTES + 1, error);
}

bool retention_owns_snapshot(const json_t *snapshot)
{
    const char *name = json_member_text(snapshot, "name");
    const char *rest = name ? text_after(name, SNAPSHOT_PREFIX) : NULL;
    return rest && strspn(rest, "0123456789abcdef") == (size_t)2 * HASH_BYTES;
}

/* `entries` is an array or an object. */
static bool any_has(json_t *entries, const char *member, const char *value)
{
    const char *key;
    size_t index;
    json_t *entry;
    json_array_foreach (entries, index, entry)
        if (text_equal(json_member_text(entry, member), value))
            return true;
    json_object_foreach (entries, key, entry)
        if (text_equal(json_member_text(entry, member), value))
            return true;
    return false;
}

static void drop_old_builds(struct template *template, size_t untagged_kept)
{
    json_t *builds = json_object_get(template->document, "builds");
    size_t untagged = 0;
    size_t waiting = 0;
    for (size_t i = json_array_size(builds); i-- > 0;) {
        const json_t *build = json_array_get(builds, i);
        const char *id = json_member_text(build, "id");
        if (template_build_is(build, "building") || any_has(json_object_get(template->document, "tags"), "build", id))
            continue;
        if (template_build_is(build, "waiting") ? ++waiting > WAITING_BUILDS_KEPT : ++untagged > untagged_kept) {
            build_log_remove(template->folder, id);
            json_array_remove(builds, i);
        }
    }
}

void retention_drop_untagged(struct template *template)
{
    drop_old_builds(template, 0);
}

/* A build that is under way has snapshots that the document does not name yet. The last to end tidies up. */
static void find_unused_snapshots(const struct template *template, struct strings *ids)
{
    char prefix[RETENTION_SNAPSHOT_NAME_SIZE];
    cordon_error ignored;
    json_t *builds = json_object_get(template->document, "builds");
    AUTO_FREE char *owner = text_format("owner=%s", template->tenant->owner);
    if (!owner || any_has(builds, "status", "building"))
        return;
    AUTO_JSON json_t *snapshots = report_parse(cordon_snapshots((const char *[]){ owner, NULL }, &ignored), &ignored);
    size_t index;
    json_t *snapshot;
    snapshot_prefix(template->name, prefix);
    json_array_foreach (snapshots, index, snapshot) {
        const char *name = json_member_text(snapshot, "name");
        const char *id = json_member_text(snapshot, "id");
        if (name && text_after(name, prefix) && !any_has(builds, "snapshot", id) &&
            !any_has(json_object_get(template->document, "layers"), "snapshot", id))
            strings_add(ids, id);
    }
}

/* Removing may take long, so it is done without the lock. What cannot be removed now is tried again next time. */
static void close_and_remove_snapshots(struct template *template)
{
    AUTO(strings_free) struct strings ids = { 0 };
    find_unused_snapshots(template, &ids);
    template_close(template);
    for (size_t i = 0; i < ids.count; i++)
        cordon_snapshot_remove(ids.items[i], NULL);
}

int retention_save(struct template *template, cordon_error *error)
{
    drop_old_builds(template, UNTAGGED_BUILDS_KEPT);
    int status = template->document ? template_save(template, error) : 0;
    if (status == 0)
        close_and_remove_snapshots(template);
    template_close(template);
    return status;
}

int retention_remove(struct template *template, cordon_error *error)
{
    size_t index;
    json_t *build;
    int status = tenant_store_remove(template->folder, template->name, error);
    if (status < 0)
        return status;
    json_array_foreach (json_object_get(template->document, "builds"), index, build)
        build_log_remove(template->folder, json_member_text(build, "id"));
    json_decref(take_pointer(&template->document));
    close_and_remove_snapshots(template);
    return 0;
}
