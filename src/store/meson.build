core_sources += files('backup.c', 'change.c', 'courier.c', 'database.c', 'lease.c', 'outbox.c', 'query.c', 'reclaim.c',
                      'record.c', 'scratch_folder.c', 'state.c', 'tokens.c')
