library_sources += files(
  'backup.c',
  'change.c',
  'database.c',
  'hub.c',
  'lease.c',
  'outbox.c',
  'outbox_delivery.c',
  'query.c',
  'receipt/digest.c',
  'receipt/envelope.c',
  'receipt/key.c',
  'receipt/pem.c',
  'receipt/statement.c',
  'receipt/verify.c',
  'reclaim.c',
  'record.c',
  'scratch_folder.c',
  'state.c',
  'tokens.c',
)

jobs += {'cordon-hub': {'program': 'dynamic', 'sources': files(
  'hub_helper/main.c',
  'hub_helper/post.c',
)}}
