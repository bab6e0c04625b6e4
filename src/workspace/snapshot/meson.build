library_sources += files(
  'layer_checksum.c',
  'layer_copy.c',
  'layer_stack.c',
  'layer_task.c',
  'other_owners.c',
  'verification.c',
)

# The helper's own, which the unit tests link too.
layer_writer_sources = files(
  'layer_entry.c',
  'layer_writer.c',
  'stamps.c',
)

jobs += {'cordon-layers': {'program': 'dynamic', 'sources': layer_writer_sources + files('main.c')}}
