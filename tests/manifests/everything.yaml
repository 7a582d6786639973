# Valid objects that between them use every field that is read. The mutation tests start from these.
apiVersion: karpenter.sh/v1
kind: NodePool
metadata: {name: gpu}
spec:
  weight: 10
  limits: {cpu: 100, memory: 400Gi, nvidia.com/gpu: "8"}
  disruption:
    consolidationPolicy: WhenEmpty
    consolidateAfter: 5m
    budgets:
      - {nodes: 10%, reasons: [Empty]}
      - {nodes: "0", schedule: 0 9 * * mon, duration: 8h}
  template:
    metadata:
      labels: {team: vision}
      annotations: {owner: vision}
    spec:
      expireAfter: 720h
      terminationGracePeriod: 1h
      nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: gpu}
      requirements:
        - {key: karpenter.k8s.aws/instance-family, operator: In, values: [g5, g6], minValues: 2}
        - {key: karpenter.k8s.aws/instance-cpu, operator: Gte, values: ["4"]}
        - {key: karpenter.sh/capacity-type, operator: NotIn, values: [spot]}
        - {key: example.com/tier, operator: Exists}
      taints: [{key: nvidia.com/gpu, value: "true", effect: NoSchedule}]
      startupTaints: [{key: example.com/starting, effect: NoExecute}]
---
apiVersion: karpenter.sh/v1
kind: NodePool
metadata: {name: fixed}
spec:
  replicas: 2
  limits: {nodes: 3}
  template:
    spec:
      nodeClassRef: {group: eks.amazonaws.com, kind: NodeClass, name: auto}
      requirements: []
---
apiVersion: karpenter.k8s.aws/v1
kind: EC2NodeClass
metadata: {name: gpu}
spec:
  role: node
  amiFamily: AL2023
  amiSelectorTerms: [{alias: al2023@latest}]
  subnetSelectorTerms: [{tags: {cluster: demo}}, {id: subnet-0a1}]
  securityGroupSelectorTerms: [{name: nodes}]
  capacityReservationSelectorTerms: [{tags: {use: training}, ownerID: "111122223333", instanceMatchCriteria: open}]
  instanceStorePolicy: RAID0
  detailedMonitoring: true
  tags: {team: vision}
  userData: "#!/bin/sh"
  metadataOptions: {httpTokens: required, httpPutResponseHopLimit: 2}
  connectionTracking: {udpTimeout: 30}
  cpuOptions: {nestedVirtualization: disabled}
  placementGroupSelector: {name: close}
  networkInterfaces:
    - {networkCardIndex: 0, deviceIndex: 0, interfaceType: interface}
    - {networkCardIndex: 0, deviceIndex: 1, interfaceType: efa-only}
  blockDeviceMappings:
    - {deviceName: /dev/xvda, rootVolume: true, ebs: {volumeSize: 100Gi, volumeType: gp3, iops: 3000}}
    - {deviceName: /dev/xvdb, ebs: {snapshotID: snap-1, volumeInitializationRate: 200}}
  kubelet:
    maxPods: 60
    podsPerCore: 8
    kubeReserved: {cpu: 200m}
    systemReserved: {memory: 1Gi}
    evictionHard: {memory.available: 5%}
    evictionSoft: {nodefs.available: 2Gi}
    evictionSoftGracePeriod: {nodefs.available: 1m}
    imageGCHighThresholdPercent: 80
    imageGCLowThresholdPercent: 60
---
apiVersion: karpenter.k8s.aws/v1
kind: EC2NodeClass
metadata: {name: pinned}
spec:
  instanceProfile: node
  amiFamily: Custom
  amiSelectorTerms: [{id: ami-0a1}, {name: ours-*, owner: self}, {ssmParameter: /images/gpu}]
  subnetSelectorTerms: [{id: subnet-0a1}]
  securityGroupSelectorTerms: [{id: sg-0a1}]
---
apiVersion: karpenter.sh/v1alpha1
kind: NodeOverlay
metadata: {name: slices}
spec:
  weight: 5
  priceAdjustment: -10%
  requirements: [{key: karpenter.k8s.aws/instance-family, operator: In, values: [g6f]}]
  capacity: {nvidia.com/gpu: 1}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  labels: {app: web}
  annotations: {note: any text}
spec:
  replicas: 2
  strategy: {type: Recreate}
  selector:
    matchLabels: {app: web}
    matchExpressions: [{key: tier, operator: In, values: [front]}]
  template:
    metadata:
      labels: {app: web, tier: front}
    spec:
      restartPolicy: Always
      priorityClassName: high
      runtimeClassName: sandbox
      schedulerName: default-scheduler
      nodeSelector: {team: vision}
      tolerations:
        - {key: dedicated, operator: Equal, value: gpu, effect: NoSchedule}
        - {key: flaky, operator: Exists, effect: NoExecute, tolerationSeconds: 30}
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
              - matchExpressions:
                  - {key: topology.kubernetes.io/zone, operator: In, values: [us-east-1a]}
                  - {key: karpenter.k8s.aws/instance-cpu, operator: Gt, values: ["2"]}
              - matchFields: [{key: metadata.name, operator: NotIn, values: [one]}]
          preferredDuringSchedulingIgnoredDuringExecution:
            - {weight: 5, preference: {matchExpressions: [{key: fast, operator: Exists}]}}
        podAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 1
              podAffinityTerm:
                topologyKey: topology.kubernetes.io/zone
                labelSelector: {matchLabels: {app: store}}
                namespaces: [data]
                namespaceSelector: {matchLabels: {team: data}}
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector: {matchExpressions: [{key: app, operator: Exists}]}
              matchLabelKeys: [pod-template-hash]
              mismatchLabelKeys: [tier]
      topologySpreadConstraints:
        - maxSkew: 1
          minDomains: 2
          topologyKey: topology.kubernetes.io/zone
          whenUnsatisfiable: DoNotSchedule
          nodeAffinityPolicy: Honor
          nodeTaintsPolicy: Honor
          labelSelector: {matchLabels: {app: web}}
          matchLabelKeys: [tier]
      resourceClaims: [{name: card, resourceClaimTemplateName: one-card}]
      initContainers:
        - {name: fetch, image: example/fetch:1, resources: {requests: {cpu: 2}}}
        - {name: proxy, image: example/proxy:1, restartPolicy: Always, ports: [{containerPort: 15000}]}
      containers:
        - name: main
          image: example/app:1
          command: [serve]
          env: [{name: MODE, value: fast}]
          ports: [{name: http, containerPort: 80, hostPort: 8080, protocol: TCP}]
          volumeMounts: [{name: models, mountPath: /models}]
          resources:
            requests: {cpu: 500m, memory: 1Gi, nvidia.com/gpu: 1}
            limits: {memory: 2Gi, nvidia.com/gpu: 1, hugepages-2Mi: 4Mi}
            claims: [{name: card}]
      volumes:
        - {name: models, persistentVolumeClaim: {claimName: models}}
        - name: scratch
          ephemeral:
            volumeClaimTemplate:
              spec: {accessModes: [ReadWriteOnce], storageClassName: gp3, resources: {requests: {storage: 1Gi}}}
---
apiVersion: v1
kind: Pod
metadata: {name: single}
spec:
  hostNetwork: true
  restartPolicy: Never
  schedulingGates: [{name: example.com/wait}]
  resources: {requests: {cpu: 2}, limits: {cpu: 4, memory: 4Gi}}
  containers:
    - {name: main, image: example/app:1, ports: [{containerPort: 53, hostPort: 53}], resources: {limits: {cpu: 1}}}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: store}
spec:
  replicas: 3
  serviceName: store
  podManagementPolicy: Parallel
  ordinals: {start: 1}
  selector: {matchLabels: {app: store}}
  template:
    metadata: {labels: {app: store}}
    spec:
      containers: [{name: main, image: example/store:1, volumeMounts: [{name: data, mountPath: /data}]}]
  volumeClaimTemplates:
    - metadata: {name: data}
      spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: agent}
spec:
  selector: {matchLabels: {app: agent}}
  template:
    metadata: {labels: {app: agent}}
    spec: {containers: [{name: main, image: example/agent:1}]}
---
apiVersion: batch/v1
kind: Job
metadata: {name: train}
spec:
  parallelism: 4
  completions: 2
  completionMode: Indexed
  suspend: false
  template:
    spec: {restartPolicy: Never, containers: [{name: main, image: example/train:1}]}
---
apiVersion: batch/v1
kind: CronJob
metadata: {name: nightly}
spec:
  schedule: 0 2 * * *
  jobTemplate:
    spec:
      template:
        spec: {restartPolicy: OnFailure, containers: [{name: main, image: example/train:1}]}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: web}
spec: {minReplicas: 2, maxReplicas: 6, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}}
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata: {name: high}
value: 1000
globalDefault: false
preemptionPolicy: Never
---
apiVersion: node.k8s.io/v1
kind: RuntimeClass
metadata: {name: sandbox}
handler: runsc
overhead: {podFixed: {cpu: 100m}}
scheduling: {nodeSelector: {sandbox: "true"}, tolerations: [{key: sandbox, operator: Exists}]}
---
apiVersion: v1
kind: LimitRange
metadata: {name: bounds}
spec:
  limits:
    - {type: Container, min: {cpu: 10m}, defaultRequest: {cpu: 100m}, default: {cpu: 2}, max: {cpu: 8}}
    - {type: Pod, max: {cpu: 32}, maxLimitRequestRatio: {cpu: 100}}
---
apiVersion: v1
kind: ResourceQuota
metadata: {name: share}
spec: {hard: {requests.cpu: 64, requests.nvidia.com/gpu: 4, pods: 100}}
---
apiVersion: v1
kind: Namespace
metadata: {name: data, labels: {team: data}}
---
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: {name: gp3, annotations: {storageclass.kubernetes.io/is-default-class: "true"}}
provisioner: ebs.csi.aws.com
volumeBindingMode: WaitForFirstConsumer
allowedTopologies: [{matchLabelExpressions: [{key: topology.kubernetes.io/zone, values: [us-east-1a]}]}]
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: models}
spec: {accessModes: [ReadWriteOnce], volumeName: models, resources: {requests: {storage: 1Gi}}}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: models}
spec:
  accessModes: [ReadWriteOnce]
  capacity: {storage: 1Gi}
  claimRef: {namespace: default, name: models}
  csi: {driver: ebs.csi.aws.com, volumeHandle: vol-1}
  nodeAffinity:
    required:
      nodeSelectorTerms: [{matchExpressions: [{key: topology.kubernetes.io/zone, operator: In, values: [us-east-1a]}]}]
---
apiVersion: v1
kind: Node
metadata: {name: one, labels: {kubernetes.io/os: linux}}
spec:
  providerID: aws:///us-east-1a/i-1
  unschedulable: true
  taints: [{key: dedicated, value: gpu, effect: NoSchedule}]
status:
  capacity: {cpu: 8, pods: 110}
  allocatable: {cpu: 7, pods: 110}
  conditions: [{type: Ready, status: "True"}]
  nodeInfo: {kubeletVersion: v1.34.2-eks-1}
---
# From here on, objects that a plain API server cannot judge.
apiVersion: eks.amazonaws.com/v1
kind: NodeClass
metadata: {name: auto, uid: a}
spec: {role: node, ephemeralStorage: {size: 100Gi}, subnetSelectorTerms: [{tags: {cluster: demo}}]}
status:
  subnets: [{id: subnet-1, zone: us-east-1a, zoneID: use1-az2}]
  amis: [{id: ami-1, name: gpu, requirements: [{key: kubernetes.io/arch, operator: In, values: [amd64]}]}]
  capacityReservations: [{id: cr-1, instanceType: p5.48xlarge, availabilityZone: us-east-1a, state: active}]
  conditions: [{type: Ready, status: "False", message: no subnets}]
---
apiVersion: karpenter.sh/v1
kind: NodeClaim
metadata: {name: gpu-abcde, uid: b, labels: {karpenter.sh/nodepool: gpu}}
spec: {taints: [{key: nvidia.com/gpu, effect: NoSchedule}]}
status:
  providerID: aws:///us-east-1a/i-2
  capacity: {cpu: 4}
  allocatable: {cpu: 3}
  conditions: [{type: Launched, status: Unknown, reason: VCPULimitExceeded, message: over the quota}]
---
apiVersion: storage.k8s.io/v1
kind: CSINode
metadata: {name: one, uid: c}
spec: {drivers: [{name: ebs.csi.aws.com, allocatable: {count: 26}}]}
---
apiVersion: v1
kind: Event
metadata: {name: web.1, uid: d}
type: Warning
reason: FailedScheduling
message: no room
source: {component: karpenter}
involvedObject: {kind: Pod, namespace: default, name: web-1-b}
---
apiVersion: v1
kind: Pod
metadata:
  name: web-1-a
  namespace: default
  uid: e
  labels: {app: web, pod-template-hash: "1"}
  ownerReferences: [{kind: ReplicaSet, name: web-1, controller: true}]
spec:
  nodeName: one
  priority: 1000
  overhead: {cpu: 100m}
  initContainers: [{name: fetch, image: example/fetch:1, resources: {requests: {cpu: 2}}}]
  containers: [{name: main, image: example/app:1, ports: [{containerPort: 80}], resources: {requests: {cpu: 1}}}]
  volumes: [{name: models, persistentVolumeClaim: {claimName: models}}]
  affinity:
    podAntiAffinity:
      requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: rack, labelSelector: {matchLabels: {app: web}}}]
status: {phase: Running}
---
apiVersion: v1
kind: Pod
metadata: {name: web-1-b, uid: f, ownerReferences: [{kind: ReplicaSet, name: web-1, controller: true}]}
spec: {containers: [{name: main, image: example/app:1}]}
status: {phase: Pending, conditions: [{type: PodScheduled, status: "False", message: 0/1 nodes are available}]}
---
apiVersion: ray.io/v1
kind: RayJob
metadata: {name: tune}
spec:
  submitterPodTemplate: &plain {spec: {containers: [{name: main, image: example/app:1}]}}
  rayClusterSpec:
    enableInTreeAutoscaling: true
    autoscalerOptions: {resources: {requests: {cpu: 1}}}
    headGroupSpec: {template: *plain}
    workerGroupSpecs: [{groupName: gpu, replicas: 1, minReplicas: 1, maxReplicas: 4, numOfHosts: 2, template: *plain}]
---
apiVersion: kubeflow.org/v1
kind: PyTorchJob
metadata: {name: ddp}
spec:
  runPolicy: {suspend: false}
  elasticPolicy: {minReplicas: 1, maxReplicas: 4}
  pytorchReplicaSpecs:
    Worker: {replicas: 2, template: {spec: {containers: [{name: pytorch, image: example/app:1}]}}}
---
apiVersion: trainer.kubeflow.org/v1alpha1
kind: TrainJob
metadata: {name: sft}
spec:
  runtimeRef: {name: torch, kind: ClusterTrainingRuntime}
  trainer: {numNodes: 2, resourcesPerNode: {limits: {nvidia.com/gpu: 1}}}
---
apiVersion: trainer.kubeflow.org/v1alpha1
kind: ClusterTrainingRuntime
metadata: {name: torch}
spec:
  mlPolicy: {numNodes: 1}
  template:
    spec:
      replicatedJobs: [{name: node, template: {spec: {template: {spec: {containers: [{name: node}]}}}}}]
---
apiVersion: leaderworkerset.x-k8s.io/v1
kind: LeaderWorkerSet
metadata: {name: llm}
spec:
  replicas: 2
  leaderWorkerTemplate: {size: 3, workerTemplate: {spec: {containers: [{name: main, image: example/app:1}]}}}
---
apiVersion: jobset.x-k8s.io/v1alpha2
kind: JobSet
metadata: {name: shards}
spec:
  replicatedJobs:
    - name: work
      replicas: 2
      template: {spec: {parallelism: 2, template: {spec: {containers: [{name: main, image: example/app:1}]}}}}
---
apiVersion: serving.kserve.io/v1beta1
kind: InferenceService
metadata: {name: chat}
spec:
  predictor:
    minReplicas: 1
    maxReplicas: 3
    nodeSelector: {team: vision}
    model: {modelFormat: {name: onnx}, resources: {limits: {nvidia.com/gpu: 1}}}
---
apiVersion: serving.kserve.io/v1alpha1
kind: ClusterServingRuntime
metadata: {name: triton}
spec:
  supportedModelFormats: [{name: onnx, autoSelect: true, priority: 1}]
  containers: [{name: kserve-container, resources: {requests: {cpu: 4}}}]
---
apiVersion: argoproj.io/v1alpha1
kind: Rollout
metadata: {name: canary}
spec: {replicas: 2, workloadRef: {kind: Deployment, name: web}}
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata: {name: store}
spec: {minReplicaCount: 1, maxReplicaCount: 5, scaleTargetRef: {kind: StatefulSet, name: store}}
---
apiVersion: keda.sh/v1alpha1
kind: ScaledJob
metadata: {name: queue}
spec:
  maxReplicaCount: 5
  jobTargetRef: {template: {spec: {containers: [{name: main, image: example/app:1}]}}}
---
apiVersion: example.com/v1
kind: ModelServer
metadata: {name: other}
spec: {resources: {limits: {nvidia.com/gpu: 1}}}
