library_sources += files(
  'cache_credentials.c',
  'cache_omissions.c',
  'database.c',
  'event_log.c',
  'homes.c',
  'hub.c',
  'lease.c',
  'outbox.c',
  'outbox_delivery.c',
  'receipt/digest.c',
  'receipt/envelope.c',
  'receipt/key.c',
  'receipt/pem.c',
  'receipt/statement.c',
  'receipt/verify.c',
  'reclaim.c',
  'record.c',
  'record_backup.c',
  'record_restore.c',
  'record_table.c',
  'sandbox_folder.c',
  'sandbox_id.c',
  'schema.c',
  'scratch_folder.c',
  'state_folder.c',
  'store.c',
  'store_add.c',
  'store_query.c',
  'store_update.c',
  'tokens.c',
  'transaction.c',
)

jobs += {'cordon-hub': {'program': 'dynamic', 'sources': files(
  'hub_helper/hub_client.c',
  'hub_helper/main.c',
)}}

subdir('snapshot')
subdir('root_copy')
