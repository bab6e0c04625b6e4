#include "store/event_log.h"

#include "os/clock.h"
#include "store/database.h"
#include "store/outbox.h"
#include "store/record_backup.h"

int event_log_add(struct store *store, const char *id, const char *event, const char *actor, const char *detail,
                  cordon_error *error)
{
    const char *sql = "INSERT INTO events (sandbox, time, event, state, actor, detail) "
                      "SELECT id, ?2, ?3, state, coalesce(?4, actor), ?5 FROM sandboxes WHERE id = ?1";
    int status = database_change(
        store, database_query(store, error, sql, "tittt", id, clock_wall_ms(), event, actor, detail), error);
    if (status > 0 && (status = outbox_add_event(store, id, error)) >= 0)
        record_backup_update(store, id);
    return status;
}
