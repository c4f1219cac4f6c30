// Package testenv runs tests against a real control plane and the real controller, as a process.
//
// A test package starts one Env in TestMain. Each test takes a Namespace of its own, whose methods
// fail the test instead of returning errors:
//
//	t.Parallel()
//	ns := env.Namespace(t).Simulate() // without Simulate, pods stay pending
//	version := ns.CreateVersion(testenv.Version("web", "1.0.0").
//		Param("GREETING", "hello").
//		Apply("config", testenv.ConfigMap("config", "{{ .Params.GREETING }}")).
//		Apply("app", testenv.Deployment("app")).
//		Plan("deploy", "config", "app"))
//	ns.WaitComplete(ns.CreateInstance("web", version))
//	ns.WaitComplete(ns.Patch("web", `{"spec": {"parameters": {"GREETING": "hi"}}}`))
//
// A test that stops or reconfigures the shared controller must not call t.Parallel: it then runs alone,
// and the controller is put back when it ends. New starts another cluster for one test.
//
// A data race or a panic in a controller's log fails the run. The programs under test are not inputs
// that go test knows about, so pass -count=1.
package testenv
