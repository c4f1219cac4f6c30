package integration

import (
	"testing"
)

// The example's other operations need a real server, and are in test/e2e, whose volumes cannot grow.
func TestPostgresExampleGrowsItsVolume(t *testing.T) {
	t.Parallel()
	ns := env.Namespace(t).Simulate()
	ns.Apply(`{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: $NAMESPACE}, provisioner: example.com/simulated, allowVolumeExpansion: true}`)
	ns.CLI("install", "postgres", "--instance=db", "-p", "storageClass="+ns.Name, "--wait")
	ns.Kubectl("wait", "pvc/data-db-0", "--for=jsonpath={.status.phase}=Bound", "--timeout=90s")
	pod := ns.Get("v1", "Pod", "db-0").GetUID()

	instance := ns.WaitComplete(ns.Patch("db", `{"spec": {"parameters": {"size": "20Gi"}}}`))
	if size := ns.Kubectl("get", "pvc/data-db-0", "-o=jsonpath={.spec.resources.requests.storage}"); size != "20Gi" {
		t.Errorf("the claim asks for %s", size)
	}
	if ns.Get("v1", "Pod", "db-0").GetUID() != pod {
		t.Error("the server restarted")
	}
	if got, want := instance.Status.ConnectionString, "postgresql://postgres@db."+ns.Name+".svc:5432/app"; got != want {
		t.Errorf("connectionString = %q, want %q", got, want)
	}
}
