package integration

import (
	"testing"

	"planwright.dev/planwright/internal/simulator"
	"planwright.dev/planwright/internal/testenv"
)

func TestSimulatorStandsInForNodesAndStorage(t *testing.T) {
	t.Parallel()
	plain, ns := env.Namespace(t), env.Namespace(t).Simulate().Tenant("alice")
	plain.Apply(testenv.Deployment("web"))
	ns.Pods("held", simulator.Hold)
	ns.Pods("doomed", simulator.Fail)
	for _, manifest := range []string{testenv.Deployment("web"), testenv.Job("quick"), testenv.Job("held"), testenv.Job("doomed")} {
		ns.Apply(manifest)
	}
	ns.Apply(`
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: data}
spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
---
apiVersion: v1
kind: Service
metadata: {name: web}
spec: {type: LoadBalancer, ports: [{port: 80}]}
`)
	wait := func(condition string, objects ...string) {
		t.Helper()
		ns.Kubectl(append([]string{"wait", "--timeout", testenv.Timeout.String(), "--for", condition}, objects...)...)
	}
	wait("condition=Available", "deployment/web")
	wait("condition=Complete", "job/quick")
	wait("condition=Failed", "job/doomed")
	wait("jsonpath={.status.phase}=Bound", "pvc/data")
	wait("jsonpath={.status.loadBalancer.ingress[0].ip}=192.0.2.1", "service/web")
	wait("jsonpath={.status.active}=1", "job/held")
	ns.Pods("held", simulator.Succeed)
	wait("condition=Complete", "job/held")

	if writes := env.Requests(t, testenv.Filter{User: simulator.User, Namespace: ns.Name, Writes: true}); len(writes) == 0 {
		t.Error("the audit log shows no write by the simulator")
	}
	if writes := env.Requests(t, testenv.Filter{User: simulator.User, Namespace: plain.Name}); len(writes) > 0 {
		t.Errorf("the simulator acted in a namespace that did not opt in: %v", writes)
	}
}
