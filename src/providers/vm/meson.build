providers += [['qemu', 'vm']]

library_sources += files(
  'disk_layers.c',
  'image.c',
  'init_files.c',
  'init_requests.c',
  'initramfs.c',
  'machine.c',
  'provider.c',
  'qemu.c',
  'qemu_control.c',
  'qemu_stream.c',
  'qmp.c',
  'saved_machine.c',
  'saved_memory.c',
)

command_sources += files(
  'image_build/build.c',
  'image_build/builder.c',
  'image_build/kernel.c',
  'image_build/packages.c',
  'image_build/root_disk.c',
)

jobs += {'cordon-vm-init': {'program': 'static', 'sources': files(
  'init/boot.c',
  'init/main.c',
  'init/rootfs.c',
  'init/workload.c',
)}}
