providers += [['kubernetes', 'container']]

common_sources += files(
  'resumable_stream.c',
)

library_sources += files(
  'controller_link.c',
  'inventory.c',
  'kubectl.c',
  'manifest.c',
  'network_gap.c',
  'pod_requests.c',
  'provider.c',
  'volume_mounts.c',
)

jobs += {'cordon-kube': {'program': 'dynamic', 'sources': files(
  'helper/attach.c',
  'helper/controller.c',
  'helper/main.c',
  'helper/network_check.c',
  'helper/pod_status.c',
  'helper/pod_wait.c',
  'helper/pods.c',
)}}

jobs += {'cordon-pod': {'program': 'static', 'sources': files(
  'pod/connect_check.c',
  'pod/loader.c',
  'pod/local_socket.c',
  'pod/main.c',
  'pod/own_cgroup.c',
  'pod/pod_server.c',
  'pod/sidecar.c',
)}}
