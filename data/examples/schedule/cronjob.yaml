# A weekly audit inside an EKS cluster. It needs no rights in the cluster: only the IAM policy of docs/catalog.md.
apiVersion: v1
kind: Namespace
metadata:
  name: auditor
  labels:
    pod-security.kubernetes.io/enforce: restricted
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: auditor
  namespace: auditor
  annotations:
    # For IRSA. With Pod Identity, remove this and create an association for auditor/auditor.
    eks.amazonaws.com/role-arn: arn:aws:iam::111122223333:role/auditor
# Both ways of getting AWS credentials mount a token of their own.
automountServiceAccountToken: false
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: auditor
  namespace: auditor
spec:
  # Name a storageClassName if the cluster has no default one.
  accessModes: [ReadWriteOnce]
  resources:
    requests:
      storage: 1Gi
---
apiVersion: batch/v1
kind: CronJob
metadata:
  name: auditor
  namespace: auditor
spec:
  schedule: "17 6 * * 1"
  timeZone: Etc/UTC
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      # News fails the Job. A second try would find nothing new, and pass.
      backoffLimit: 0
      activeDeadlineSeconds: 1800
      template:
        metadata:
          annotations:
            karpenter.sh/do-not-disrupt: "true"
        spec:
          serviceAccountName: auditor
          restartPolicy: Never
          securityContext:
            runAsNonRoot: true
            runAsUser: 65532
            runAsGroup: 65532
            fsGroup: 65532
            seccompProfile: {type: RuntimeDefault}
          containers:
            - name: auditor
              # Build it from the Containerfile beside this file, and push it to your own registry.
              image: registry.example.com/auditor:0.1.0
              workingDir: /data
              command:
                - sh
                - -ec
                - |
                  # Exit 3 means that some regions are missing. The report names them, and fails on them.
                  auditor collect --all-regions --include prices,quotas --output new.json.gz || [ $? -eq 3 ] || exit 2
                  set --
                  if [ -f snapshot.json.gz ]; then set -- --previous snapshot.json.gz --fail-on warning; fi
                  if [ -n "$(ls "$MANIFESTS")" ]; then set -- "$@" --manifests "$MANIFESTS"; fi
                  rm -f report/report.md
                  status=0
                  auditor report --catalog new.json.gz --output-dir report "$@" || status=$?
                  # Without a report, the old snapshot stays for the next run.
                  cat report/report.md || exit 2
                  mv new.json.gz snapshot.json.gz
                  exit "$status"
              env:
                - {name: AWS_REGION, value: us-east-1}
                # Never fall back to the node's role.
                - {name: AWS_EC2_METADATA_DISABLED, value: "true"}
                - {name: MANIFESTS, value: /manifests}
              resources:
                requests: {cpu: 500m, memory: 512Mi}
                limits: {memory: 1Gi}
              securityContext:
                readOnlyRootFilesystem: true
                allowPrivilegeEscalation: false
                capabilities: {drop: [ALL]}
              volumeMounts:
                - {name: data, mountPath: /data}
                - {name: manifests, mountPath: /manifests, readOnly: true}
          volumes:
            - name: data
              persistentVolumeClaim: {claimName: auditor}
            # Your NodePools and workloads, if you want what touches them to come first.
            - name: manifests
              configMap: {name: auditor-manifests, optional: true}
