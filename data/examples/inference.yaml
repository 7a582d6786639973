# A small fleet in Tokyo: a large model that must stay beside its data, and a small one that can go anywhere.
apiVersion: karpenter.sh/v1
kind: NodePool
metadata:
  name: inference
spec:
  template:
    spec:
      nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: default}
      requirements:
        - {key: karpenter.k8s.aws/instance-gpu-name, operator: In, values: [l4, l40s]}
        - {key: karpenter.sh/capacity-type, operator: In, values: [on-demand]}
        - {key: topology.kubernetes.io/zone, operator: In, values: [ap-northeast-1a, ap-northeast-1c]}
      taints:
        - {key: nvidia.com/gpu, effect: NoSchedule}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: chat
  namespace: ml
spec:
  replicas: 6
  selector:
    matchLabels: {app: chat}
  template:
    metadata:
      labels: {app: chat}
    spec:
      nodeSelector:
        karpenter.k8s.aws/instance-gpu-name: l40s
        topology.kubernetes.io/zone: ap-northeast-1c
      containers:
        - name: server
          image: example.com/chat:1
          resources:
            requests: {cpu: "3", memory: 24Gi}
            limits: {nvidia.com/gpu: 1}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: embedder
  namespace: ml
spec:
  replicas: 2
  selector:
    matchLabels: {app: embedder}
  template:
    metadata:
      labels: {app: embedder}
    spec:
      nodeSelector:
        karpenter.k8s.aws/instance-gpu-name: l4
      containers:
        - name: server
          image: example.com/embedder:1
          resources:
            requests: {cpu: "2", memory: 8Gi}
            limits: {nvidia.com/gpu: 1}
