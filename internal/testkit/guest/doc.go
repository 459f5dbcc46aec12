// Package guest gives tests a Kubernetes cluster of one node, on a machine that can run no container.
//
// The node is a QEMU guest under software emulation, built from Debian's and conda-forge's packages. kubelet and
// containerd run only there, and it can reach nothing but the API server. The control plane runs on this machine's
// loopback, where it costs no emulation. The package needs Linux on amd64, and the build tag cluster.
package guest
