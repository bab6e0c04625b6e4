# Makes a disk for `cordon run --tier vm` from a cloud image of Debian or Ubuntu. See docs/guides/containers.md.

packer {
  required_plugins {
    qemu = {
      source  = "github.com/hashicorp/qemu"
      version = "~> 1.1"
    }
  }
}

variable "base_image" {
  type        = string
  description = "The path or URL of a cloud image that has cloud-init and an ext4 root."
}

variable "base_checksum" {
  type        = string
  description = "Its checksum, such as sha512:..."
}

variable "packages" {
  type    = list(string)
  default = ["build-essential", "ca-certificates", "curl", "git", "python3"]
}

locals {
  # For this build only. The account is locked before the machine is switched off.
  password = uuidv4()
}

source "qemu" "cordon" {
  iso_url          = var.base_image
  iso_checksum     = var.base_checksum
  disk_image       = true
  disk_size        = "8G"
  format           = "qcow2"
  use_backing_file = false # Cordon refuses a disk that refers to another file.
  memory           = 2048
  headless         = true
  output_directory = "output"
  vm_name          = "cordon.qcow2"

  cd_label = "cidata"
  cd_content = {
    "meta-data" = ""
    "user-data" = "#cloud-config\n${yamlencode({
      ssh_pwauth = true
      users = [{
        name              = "packer"
        plain_text_passwd = local.password
        lock_passwd       = false
        sudo              = "ALL=(ALL) NOPASSWD:ALL"
      }]
    })}"
  }

  ssh_username = "packer"
  ssh_password = local.password
  ssh_timeout  = "20m"
  # Cordon mounts the disk read-only and cannot replay a journal, so the shutdown must be a clean one.
  shutdown_command = "sudo sh -c 'passwd --lock packer; rm -f /etc/ssh/ssh_host_*; poweroff'"
}

build {
  sources = ["source.qemu.cordon"]

  provisioner "shell" {
    inline = [
      "cloud-init status --wait || true",
      "sudo apt-get update",
      "sudo DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends ${join(" ", var.packages)}",
      "sudo apt-get clean",
    ]
  }
}
