# The guest image: Cordon's two static programs, which a pod's init container puts into any other image.
# The build context is the folder that holds them: libexec/cordon of an installation, or a build folder.
#
#   docker build -f Dockerfile -t registry.example.com/cordon-guest:0.1.0 /usr/local/libexec/cordon
FROM scratch
COPY cordon-guest /
# The helper picks its job by its name.
COPY cordon-helper-static /cordon-pod
USER 65532:65532
ENTRYPOINT ["/cordon-pod"]
