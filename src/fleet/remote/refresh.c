/* Asking hosts about their sandboxes, whenever the caller's records are about to be read. */
#include "fleet/remote/remote.h"

#include "base/scope.h"
#include "base/text.h"
#include "client/host_index.h"
#include "fleet/remote/mirror_sync.h"
#include "store/record_table.h"

/* A failure may leave the link in the middle of an answer. Unless the host is lost, the next record gets a new one. */
static void sync_host(struct files_link *link, const struct record *records, size_t count)
{
    cordon_error cause = { 0 };
    for (size_t i = 0; i < count; i++) {
        if (!host_link_was_lost(&cause) &&
            (link->socket >= 0 || worker_link_open(records[i].host, link, &cause) == 0) &&
            mirror_sync(link, records[i].id, false, NULL, &cause) == 0)
            continue;
        mirror_note(records[i].id, "unreachable", json_text(cause.message), NULL);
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

static bool list_remote(struct record **records, size_t *count)
{
    AUTO_STORE struct store *store = store_open(NULL);
    return store && record_table_list_remote(store, records, count, NULL) == 0;
}

/* Each link is a process, so all of them connect, or time out, while the first is being used. */
static void sync_all(void)
{
    AUTO_FREE struct record *records = NULL;
    size_t count = 0;
    bool listed = list_remote(&records, &count);
    AUTO_FREE struct files_link *links = listed && count ? calloc(count, sizeof(*links)) : NULL;
    for (size_t i = 0; links && i < count; i += count_on_host(records + i, count - i))
        worker_link_open(records[i].host, &links[i], NULL);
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
        return mirror_find_open(id_or_name, &record) ? mirror_sync_alone(&record, false, NULL, error) : 0;
    if (host_index_in_use())
        sync_all();
    return 0;
}

int remote_refresh_stage(const char *id_or_name, cordon_error *error)
{
    AUTO(record_free) struct record record = { 0 };
    return mirror_find_open(id_or_name, &record) ? mirror_sync_alone(&record, true, NULL, error) : 0;
}
