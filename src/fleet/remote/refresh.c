#include "fleet/remote/remote.h"

#include "base/path.h"
#include "base/scope.h"
#include "base/text.h"
#include "fleet/remote/mirror.h"
#include "os/clock.h"
#include "os/places.h"
#include "policy/config.h"

#include <string.h>

bool remote_in_use(void)
{
    char state[PATH_MAX];
    char path[PATH_MAX];
    return place_state(state, NULL) == 0 && path_join(path, state, "ssh") && access(path, F_OK) == 0;
}

static bool short_cut(const char *state, const char *id, char out[PATH_MAX])
{
    return sandbox_id_valid(id) && text_print(out, PATH_MAX, "%s/ssh/%s.host", state, id);
}

void remote_link_host(const char *id, const char *host)
{
    char state[PATH_MAX];
    char path[PATH_MAX];
    if (place_state(state, NULL) < 0 || !short_cut(state, id, path))
        return;
    if (!host || symlink(host, path) < 0)
        unlink(path);
}

bool remote_lookup(cordon_sandbox *sandbox, const char *id)
{
    char path[PATH_MAX];
    ssize_t length = short_cut(sandbox->state_path, id, path) ? readlink(path, sandbox->host, HOST_NAME_MAX_BYTES) : -1;
    if (length <= 0)
        return false;
    sandbox->host[length] = '\0';
    memcpy(sandbox->id, id, SANDBOX_ID_SIZE);
    return true;
}

/* Returns 1 for a sandbox that is on another host, and has not ended. */
static int find_open(const char *id_or_name, struct record *record, cordon_error *error)
{
    AUTO_STORE struct store *store = remote_in_use() ? store_open(NULL) : NULL;
    return store && store_find(store, id_or_name, record, error) == 0 && record_is_remote(record) &&
           !record->ended_at_ms;
}

static void note_failure(const struct record *record, const cordon_error *cause)
{
    mirror_note(record->id, "unreachable", json_text(cause->message), NULL);
}

static int sync_alone(const struct record *record, bool with_stage, const struct listener *listener,
                      cordon_error *error)
{
    AUTO_FILES_LINK link = NO_FILES_LINK;
    cordon_error cause;
    int status = clerk_open(record->host, &link, &cause);
    if (status < 0 || (status = mirror_sync(&link, record->id, with_stage, listener, &cause)) < 0) {
        note_failure(record, &cause);
        if (error)
            *error = cause;
    }
    return status;
}

/* A failure may leave the link in the middle of an answer. Unless the host is lost, the next record gets a new one. */
static void sync_host(struct files_link *link, const struct record *records, size_t count)
{
    cordon_error cause = { 0 };
    for (size_t i = 0; i < count; i++) {
        if (!link_was_lost(&cause) && (link->socket >= 0 || clerk_open(records[i].host, link, &cause) == 0) &&
            mirror_sync(link, records[i].id, false, NULL, &cause) == 0)
            continue;
        note_failure(&records[i], &cause);
        files_link_close(link);
        *link = NO_FILES_LINK;
    }
}

static size_t count_on_host(const struct record *records, size_t count)
{
    size_t same = 1;
    while (same < count && text_equal(records[same].host, records[0].host))
        same++;
    return same;
}

/* Each link is a process, so all of them connect, or time out, while the first is being used. */
static void sync_all(void)
{
    AUTO_FREE struct record *records = NULL;
    size_t count = 0;
    bool listed = mirrors_list(&records, &count, NULL) == 0;
    AUTO_FREE struct files_link *links = listed && count ? calloc(count, sizeof(*links)) : NULL;
    for (size_t i = 0; links && i < count; i += count_on_host(records + i, count - i))
        clerk_open(records[i].host, &links[i], NULL);
    for (size_t i = 0; links && i < count; i += count_on_host(records + i, count - i)) {
        sync_host(&links[i], records + i, count_on_host(records + i, count - i));
        files_link_close(&links[i]);
    }
    for (size_t i = 0; i < count; i++)
        record_free(&records[i]);
}

int remote_refresh(const char *id_or_name, cordon_error *error)
{
    AUTO(record_free) struct record record = { 0 };
    if (id_or_name)
        return find_open(id_or_name, &record, NULL) ? sync_alone(&record, false, NULL, error) : 0;
    if (remote_in_use())
        sync_all();
    return 0;
}

int remote_refresh_stage(const char *id_or_name, cordon_error *error)
{
    AUTO(record_free) struct record record = { 0 };
    return find_open(id_or_name, &record, NULL) ? sync_alone(&record, true, NULL, error) : 0;
}

/* The way to be rid of the records of a machine that will never answer again. */
static bool may_be_forgotten(const struct record *record)
{
    AUTO(config_free) struct config config = { 0 };
    return record->expires_at_ms < clock_wall_ms() && config_load(&config, NULL) == 0 &&
           !host_table_lookup(&config.hosts, record->host);
}

static void tell_owner(void *sandbox, const char *text)
{
    if (((cordon_sandbox *)sandbox)->notice)
        ((cordon_sandbox *)sandbox)->notice(text);
}

static int forget(const struct record *record, const char *actor, cordon_error *error)
{
    remote_link_host(record->id, NULL);
    if (record->staged)
        mirror_abandon_stage(record->id);
    const struct fate fate = { STATE_FAILED, actor, "its TTL has passed, and its host is no longer registered" };
    return mirror_end(record->id, &fate, error);
}

int remote_destroy(cordon_sandbox *sandbox, cordon_error *error)
{
    AUTO(record_free) struct record record = { 0 };
    AUTO(record_free) struct record after = { 0 };
    cordon_error cause;
    if (!find_open(sandbox->id, &record, NULL))
        return 0;
    if (may_be_forgotten(&record))
        return forget(&record, sandbox->actor, error) < 0 ? -CORDON_ERROR_SYSTEM : 1;
    int status = mirror_note(record.id, "destroy_requested_by", json_string(sandbox->actor), error);
    if (status < 0)
        return status;
    status = sync_alone(&record, false, &(struct listener){ tell_owner, sandbox }, &cause);
    if (status == 0 && !find_open(sandbox->id, &after, NULL))
        return 1;
    return fail(error, status < 0 && !link_was_lost(&cause) ? cause.code : CORDON_ERROR_UNAVAILABLE,
                "sandbox %s may still exist: %s. It is destroyed when its host is next asked, or at the end of its TTL",
                record.id, status < 0 ? cause.message : "it is still being made");
}
