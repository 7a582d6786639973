# A workload with no NodePool yet: 12 workers, each with one GPU of at least 40 GB.
apiVersion: batch/v1
kind: Job
metadata:
  name: fine-tune
  namespace: ml
spec:
  parallelism: 12
  completions: 12
  template:
    spec:
      restartPolicy: Never
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
              - matchExpressions:
                  - {key: karpenter.k8s.aws/instance-gpu-memory, operator: Gt, values: ["40000"]}
      containers:
        - name: worker
          image: example.com/fine-tune:1
          resources:
            requests: {cpu: "6", memory: 48Gi}
            limits: {nvidia.com/gpu: 1}
