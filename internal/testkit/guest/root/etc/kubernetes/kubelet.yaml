apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
# The API server dials the node's name at this port, which QEMU forwards.
port: 16250
tlsCertFile: /etc/kubernetes/cluster.crt
tlsPrivateKeyFile: /etc/kubernetes/cluster.key
authentication:
  anonymous: {enabled: false}
  webhook: {enabled: false}
  x509: {clientCAFile: /etc/kubernetes/cluster.crt}
authorization: {mode: AlwaysAllow}
containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
runtimeRequestTimeout: 10m
cgroupDriver: cgroupfs
clusterDNS: [10.0.2.15]
clusterDomain: cluster.local
resolvConf: ""
# No image could be pulled again.
imageGCHighThresholdPercent: 100
# These cost emulated CPU.
localStorageCapacityIsolation: false
volumeStatsAggPeriod: -1s
cpuCFSQuota: false
