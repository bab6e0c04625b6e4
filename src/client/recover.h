#pragma once

/* Gives a record to each stage and live sandbox that has none, as after the database was lost or a power cut took its
 * last changes. It writes nothing unless there is one. */
void records_recover(void);
