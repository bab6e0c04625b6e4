providers += [['kubernetes', 'container']]

common_sources += files(
  'resumable_stream.c',
)

library_sources += files(
  'helper_link.c',
  'inventory.c',
  'kubectl.c',
  'manifest.c',
  'pod_requests.c',
  'provider.c',
  'volume_mounts.c',
)

jobs += {'cordon-kube': {'program': 'dynamic', 'sources': files(
  'helper/attach.c',
  'helper/main.c',
  'helper/network_check.c',
  'helper/pods.c',
)}}

jobs += {'cordon-pod': {'program': 'static', 'sources': files(
  'pod/connect_check.c',
  'pod/loader.c',
  'pod/main.c',
  'pod/requests.c',
  'pod/sidecar.c',
  'pod/usage.c',
)}}
