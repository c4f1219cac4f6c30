package testenv

import (
	"context"
	"fmt"
	"os"
	"testing"

	"planwright.dev/planwright/internal/localcluster"
	"planwright.dev/planwright/internal/must"
	"planwright.dev/planwright/internal/simulator"
)

// Options says what an Env runs besides etcd and the API server.
type Options struct {
	// WithoutController starts no controller until a test calls Env.Controller.Start. The cluster is then empty.
	WithoutController bool
	// WithoutControllerManager starts faster, but has no garbage collection, workloads or edit role.
	WithoutControllerManager bool
}

// Env is a cluster with an audit log, a pod simulator and a controller. Its clients are the administrator's.
type Env struct {
	*Client
	Cluster    *localcluster.Cluster
	Controller *Controller

	simulator     *simulator.Simulator
	stopSimulator func()
}

// Main is a test package's TestMain: it starts an Env, stores it in env, runs the tests and exits.
func Main(m *testing.M, env **Env, options Options) {
	var err error
	code := 1
	if *env, err = start(context.Background(), options); err == nil {
		code = m.Run()
		err = (*env).stop()
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "FAIL:", err)
		code = 1
	}
	os.Exit(code)
}

// New starts an Env that ends with the test. It takes several seconds, so prefer the package's own.
func New(t testing.TB, options Options) *Env {
	t.Helper()
	env, err := start(t.Context(), options)
	must.Succeed(t, err)
	t.Cleanup(func() {
		if err := env.stop(); err != nil {
			t.Error(err)
		}
	})
	return env
}

func start(ctx context.Context, options Options) (*Env, error) {
	cluster, err := localcluster.Start(ctx, localcluster.Options{ControllerManager: !options.WithoutControllerManager, Audit: true})
	if err != nil {
		return nil, err
	}
	env, err := Attach(ctx, cluster, options)
	if err != nil {
		cluster.Stop()
	}
	return env, err
}

// Attach builds an Env on a running cluster.
func Attach(ctx context.Context, cluster *localcluster.Cluster, options Options) (_ *Env, err error) {
	e := &Env{Cluster: cluster}
	if e.Client, err = newClient(cluster.Config, cluster.Kubeconfig); err != nil {
		return nil, err
	}
	if e.Controller, err = newController(ctx, cluster, options); err != nil {
		return nil, err
	}
	e.simulator, e.stopSimulator, err = simulator.Start(cluster, false)
	return e, err
}

func (e *Env) stop() error {
	err := e.Controller.close()
	e.stopSimulator()
	e.Cluster.Stop()
	return err
}
