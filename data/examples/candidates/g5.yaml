# A candidate NodePool for ../training.yaml.
apiVersion: karpenter.sh/v1
kind: NodePool
metadata:
  name: training-g5
spec:
  template:
    spec:
      nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: default}
      requirements:
        - {key: karpenter.k8s.aws/instance-family, operator: In, values: [g5]}
        - {key: karpenter.sh/capacity-type, operator: In, values: [on-demand]}
      taints:
        - {key: nvidia.com/gpu, effect: NoSchedule}
