//go:build e2e

package e2e

import (
	"strings"
	"testing"
)

// The other tests rely on this much from the node.
func TestNodeHasVolumesAndServices(t *testing.T) {
	t.Parallel()
	ns := env.Namespace(t)
	ns.Apply(`
apiVersion: v1
kind: Service
metadata: {name: peers}
spec: {clusterIP: None, selector: {app: store}}
---
apiVersion: v1
kind: Service
metadata: {name: store}
spec: {selector: {app: store}, ports: [{port: 80, targetPort: 8080}]}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: store}
spec:
  serviceName: peers
  selector: {matchLabels: {app: store}}
  template:
    metadata: {labels: {app: store}}
    spec:
      terminationGracePeriodSeconds: 1
      securityContext: {runAsUser: 1000, fsGroup: 1000}
      containers:
        - name: main
          image: busybox
          command: [sh, -c, "echo started >>/data/log && httpd -f -p 8080 -h /data"]
          volumeMounts: [{name: data, mountPath: /data}]
  volumeClaimTemplates:
    - metadata: {name: data}
      spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
`)
	ns.Kubectl("rollout", "status", "statefulset/store")
	ns.Kubectl("delete", "pod/store-0")
	ns.Kubectl("run", "client", "--image=busybox", "--restart=Never", "--", "sh", "-c",
		"for host in store store-0.peers:8080; do until timeout 2 wget -q -O - $host/log; do sleep 1; done; done")
	ns.Kubectl("wait", "pod/client", "--for=jsonpath={.status.phase}=Succeeded", "--timeout=5m")
	if log := ns.Kubectl("logs", "client"); strings.Count(log, "started") != 4 {
		t.Errorf("the client read %q, want both starts of the pod through both Services", log)
	}
}
