apiVersion: kubeadm.k8s.io/v1beta4
kind: ClusterConfiguration
controlPlaneEndpoint: api.example.test:6443
networking: {serviceSubnet: "10.96.0.0/12,fd00::/108", dnsDomain: cluster.local}
apiServer: {certSANs: [api.example.test, 10.0.0.1]}
etcd: {local: {serverCertSANs: [etcd.example.test], peerCertSANs: [10.0.0.2]}}
---
kind: InitConfiguration
nodeRegistration: {name: master-0}
localAPIEndpoint: {advertiseAddress: 10.0.0.2}
spec:
  containers:
    - command: [kube-apiserver, --advertise-address=10.0.0.2, --etcd-servers=https://127.0.0.1:2379, --service-cluster-ip-range=10.96.0.0/12]
