# A head and up to 8 GPU workers on Kubernetes, for KubeRay 1.6 or later. See docs/cluster.md.
#
#   kubectl create secret generic casa-storage --from-env-file=s3.env
#   kubectl apply --filename kuberay.yaml
#   kubectl port-forward service/casa-head-svc 8265 &
#   export RAY_AUTH_TOKEN=$(kubectl get secret casa -o jsonpath='{.data.auth_token}' | base64 -d)
#   casa submit SPEC --address http://127.0.0.1:8265 --storage s3://YOUR-BUCKET/casa
#
# Everything of value is in the bucket, so any pod, the head included, can be lost.
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: casa
spec:
  rayVersion: "@RAY@"
  authOptions:
    mode: token  # KubeRay makes one, and keeps it in the secret `casa`
  enableInTreeAutoscaling: true
  autoscalerOptions:
    version: v2
    idleTimeoutSeconds: 300

  headGroupSpec:
    serviceType: ClusterIP
    rayStartParams:
      num-cpus: "0"  # it drives the sweep, and trains nothing
      dashboard-host: 127.0.0.1  # only `kubectl port-forward` reaches it
    template:
      spec:
        containers:
          - name: head
            # Built from `casa cluster template --dockerfile`.
            image: &image YOUR-REGISTRY/casa-node:@RAY@
            resources:
              requests: &head {cpu: "2", memory: 8Gi}
              limits: *head
            env: &no-reports
              - {name: RAY_USAGE_STATS_ENABLED, value: "0"}
              - {name: RAY_USAGE_STATS_REPORT_URL, value: ""}
            # AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and, outside AWS, AWS_ENDPOINT_URL. Pods
            # that get a role from the cloud need no such secret.
            envFrom: &storage
              - secretRef: {name: casa-storage, optional: true}

  workerGroupSpecs:
    - groupName: gpu
      replicas: 0
      minReplicas: 0
      maxReplicas: 8
      rayStartParams: {}
      template:
        spec:
          automountServiceAccountToken: false
          tolerations:
            - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
          containers:
            - name: worker
              image: *image
              resources:
                # With 7 cores and 24 GiB, a pod fits on a machine of 8 cores and 32 GiB.
                requests: &worker {cpu: "7", memory: 24Gi, nvidia.com/gpu: "1"}
                limits: *worker
              env: *no-reports
              envFrom: *storage
---
# Only this cluster's own pods may connect to it. `kubectl port-forward` is not affected.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: casa
spec:
  podSelector:
    matchLabels: {ray.io/cluster: casa}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels: {ray.io/cluster: casa}
