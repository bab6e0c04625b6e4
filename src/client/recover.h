/* Restoring records, after the database was lost or a power cut took its last changes.
 *
 * A record comes back from its copy in the state folder. Where there is none, it is made from what the stage or the
 * keeper itself says, which has no owner and no metadata. */
#pragma once

/* Gives a record to each stage and live sandbox that has none. It writes nothing unless there is such a one. */
void recover_records(void);
