# An autoscaling cluster for the KubeRay operator, 1.6 or later. Replace REGISTRY and ACCOUNT, then:
#
#   kubectl apply -f deploy/kuberay.yaml
#   kubectl port-forward service/loopcast-head-svc 8265 &
#   export RAY_AUTH_TOKEN=$(kubectl get secret loopcast -o jsonpath='{.data.auth_token}' | base64 -d)
#   loopcast submit JOB.yaml --store s3://BUCKET/store
apiVersion: v1
kind: ServiceAccount
metadata:
  name: loopcast
  annotations:
    # On EKS, pods get this role in place of keys. Elsewhere, see `loopcast-s3` below.
    eks.amazonaws.com/role-arn: arn:aws:iam::ACCOUNT:role/loopcast-worker
---
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: loopcast
spec:
  rayVersion: "2.61.0"
  authOptions: {mode: token}
  enableInTreeAutoscaling: true
  autoscalerOptions: {version: v2, idleTimeoutSeconds: 120}
  headGroupSpec:
    serviceType: ClusterIP
    rayStartParams: {num-cpus: "0"}  # the head holds drivers, and gets none of the work
    template:
      spec:
        serviceAccountName: loopcast
        restartPolicy: Never
        containers:
          - name: ray-head
            resources:
              requests: {cpu: "2", memory: 16Gi}
              limits: {cpu: "2", memory: 16Gi}
            <<: &container
              # A fixed tag, so that a worker never pulls another build than the head's.
              image: REGISTRY/loopcast:0.3.3
              envFrom:
                # For another S3 server: AWS_ENDPOINT_URL, AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.
                - secretRef: {name: loopcast-s3, optional: true}
              securityContext: {runAsNonRoot: true, allowPrivilegeEscalation: false}
  workerGroupSpecs:
    - groupName: cpu
      replicas: 0
      minReplicas: 0
      maxReplicas: 20
      rayStartParams: {}
      template:
        spec:
          serviceAccountName: loopcast
          restartPolicy: Never
          containers:
            - name: ray-worker
              resources:
                requests: {cpu: "8", memory: 24Gi}
                limits: {cpu: "8", memory: 24Gi}
              <<: *container
