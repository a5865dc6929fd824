# What runs in a real cluster, as far as certificates go. The bed's image is empty, so pods run their node's programs.
# `kubectl proxy` reads its root once, as kube-proxy and most operators do, and then answers on its port for as long as
# that root still works.
apiVersion: v1
kind: List
items:
  - apiVersion: apps/v1
    kind: DaemonSet
    metadata: {name: kube-proxy, namespace: kube-system}
    spec:
      selector: {matchLabels: {app: kube-proxy}}
      template:
        metadata: {labels: {app: kube-proxy}}
        spec:
          hostNetwork: true
          automountServiceAccountToken: false
          terminationGracePeriodSeconds: 1
          containers:
            - name: main
              image: bed.test/pause:1
              command: [/mnt/kubectl, proxy, --kubeconfig=/var/lib/kubelet/kubeconfig, --port=8001]
              volumeMounts:
                - {name: programs, mountPath: /mnt, readOnly: true}
                - {name: usr, mountPath: /usr, readOnly: true}
                - {name: lib, mountPath: /lib, readOnly: true}
                - {name: lib64, mountPath: /lib64, readOnly: true}
                - {name: kubernetes, mountPath: /etc/kubernetes, readOnly: true}
                - {name: kubeconfig, mountPath: /var/lib/kubelet/kubeconfig, readOnly: true}
          volumes:
            - {name: programs, hostPath: {path: /mnt}}
            - {name: usr, hostPath: {path: /usr}}
            - {name: lib, hostPath: {path: /lib}}
            - {name: lib64, hostPath: {path: /lib64}}
            - {name: kubernetes, hostPath: {path: /etc/kubernetes}}
            - {name: kubeconfig, hostPath: {path: /var/lib/kubelet/kubeconfig}}
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: shop, namespace: default}
    spec:
      strategy: {type: Recreate}
      selector: {matchLabels: {app: shop}}
      template:
        metadata: {labels: {app: shop}}
        spec:
          nodeSelector: {kubernetes.io/hostname: k8s-pool1-12345678-vmss000000}
          hostNetwork: true
          terminationGracePeriodSeconds: 1
          containers:
            - name: main
              image: bed.test/pause:1
              command: [/mnt/kubectl, proxy, --port=8002]
              env: [{name: KUBERNETES_SERVICE_HOST, value: 10.255.255.5}, {name: KUBERNETES_SERVICE_PORT, value: "443"}]
              volumeMounts:
                - {name: programs, mountPath: /mnt, readOnly: true}
                - {name: usr, mountPath: /usr, readOnly: true}
                - {name: lib, mountPath: /lib, readOnly: true}
                - {name: lib64, mountPath: /lib64, readOnly: true}
          volumes:
            - {name: programs, hostPath: {path: /mnt}}
            - {name: usr, hostPath: {path: /usr}}
            - {name: lib, hostPath: {path: /lib}}
            - {name: lib64, hostPath: {path: /lib64}}
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: dns, namespace: kube-system}
    spec:
      selector: {matchLabels: {app: dns}}
      template:
        metadata: {labels: {app: dns}}
        spec: {hostNetwork: true, terminationGracePeriodSeconds: 1, containers: [{name: main, image: "bed.test/pause:1"}]}
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: cluster-autoscaler, namespace: kube-system}
    spec:
      replicas: 2
      selector: {matchLabels: {app: cluster-autoscaler}}
      template:
        metadata: {labels: {app: cluster-autoscaler}}
        spec: {hostNetwork: true, terminationGracePeriodSeconds: 1, containers: [{name: main, image: "bed.test/pause:1"}]}
  - {apiVersion: v1, kind: ServiceAccount, metadata: {name: robot, namespace: default}}
  - apiVersion: v1
    kind: Secret
    type: kubernetes.io/service-account-token
    metadata: {name: robot, namespace: default, annotations: {kubernetes.io/service-account.name: robot}}
  - apiVersion: rbac.authorization.k8s.io/v1
    kind: ClusterRoleBinding
    metadata: {name: robot}
    roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: edit}
    subjects: [{kind: ServiceAccount, name: robot, namespace: default}]
