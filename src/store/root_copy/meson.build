library_sources += files('root_copy.c')

jobs += {'cordon-root-copy': {'program': 'dynamic', 'sources': files('first_names.c', 'main.c')}}
