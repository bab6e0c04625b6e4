guest_sources += files(
  'guest_identity.c',
  'root_namespace.c',
  'signals.c',
)

jobs += {'sudo': {'program': 'static', 'sources': files('sudo.c', 'sudo_options.c')}}
