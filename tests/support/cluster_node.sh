#!/bin/sh
# The first process of the test cluster's namespaces, started by cluster.py in the folder that it has prepared.
set -eu
folder=$PWD

# Each hierarchy is mounted afresh, so that its root is the cluster's own cgroup.
awk '$3 ~ /^cgroup2?$/ { print $2, $3, $4 }' /proc/mounts | while read -r point kind options; do
    umount -l "$point"
    mount -t "$kind" -o "$options" "$kind" "$point"
done
mkdir node
for private in /run /var/lib /var/log node; do mount -t tmpfs -o mode=755 tmpfs "$private"; done
mount --make-rshared /

# The kubelet would change these for the whole host. It gets copies that already say what it wants, and no others.
for group in kernel vm; do mount --bind -o ro "/proc/sys/$group" "/proc/sys/$group"; done
pretend() {
    echo "$2" >"node/${1#*/}"
    mount --bind "node/${1#*/}" "/proc/sys/$1"
}
pretend vm/overcommit_memory 1
pretend kernel/panic 10
pretend kernel/panic_on_oops 1

# No route leads anywhere else.
hostname node
ip link set lo up
ip address add "$NODE_ADDRESS/32" dev lo

etcd --data-dir node/etcd >etcd.log 2>&1 &
containerd --config containerd.toml >containerd.log 2>&1 &
kube-apiserver --etcd-servers http://127.0.0.1:2379 --advertise-address "$NODE_ADDRESS" \
    --tls-cert-file server.pem --tls-private-key-file server.key --token-auth-file users.csv \
    --authorization-mode RBAC --service-account-issuer tests --service-account-key-file server.key \
    --service-account-signing-key-file server.key --service-cluster-ip-range 10.201.0.0/24 \
    --disable-admission-plugins TaintNodesByCondition --kubelet-preferred-address-types InternalIP \
    >apiserver.log 2>&1 &

builder() { podman --storage-driver vfs --cgroup-manager cgroupfs --events-backend none "$@"; }
builder build --quiet --file guest/Dockerfile --tag "$GUEST_IMAGE" guest
builder save --quiet --output images/guest.tar "$GUEST_IMAGE"
until [ -S /run/containerd/containerd.sock ]; do sleep 0.2; done
for image in images/*.tar; do ctr --namespace k8s.io images import "$image"; done

until kubectl --kubeconfig node.json get --raw /readyz >/dev/null 2>&1; do sleep 0.5; done
kube-scheduler --kubeconfig node.json --leader-elect=false --secure-port 0 >scheduler.log 2>&1 &
kubelet --config kubelet.json --kubeconfig node.json --node-ip "$NODE_ADDRESS" \
    --root-dir "$folder/node/kubelet" --cert-dir node/certificates >kubelet.log 2>&1 &
wait
