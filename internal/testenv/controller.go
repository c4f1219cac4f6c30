package testenv

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"testing"

	"planwright.dev/planwright/internal/localcluster"
	"planwright.dev/planwright/internal/must"
)

// ControllerUser is the controller's name in the audit log, whomever it impersonates.
const ControllerUser = "controller"

// crash matches the race detector's report and the stack trace of a panic, recovered or not.
var crash = regexp.MustCompile(`WARNING: DATA RACE|goroutine \d+ [^\n\[]*\[running`)

// Launch changes how the controller is started. Its zero value changes nothing.
type Launch struct {
	Binary, Kubeconfig string
	Flags              []string
	WithoutWebhook     bool
}

// Controller manages an Env's controller process. A test that kills, stops or starts it leaves it as it found it.
type Controller struct {
	// Process is the running controller, or nil. It gives the PID, and serves /metrics through Get.
	Process *localcluster.Controller

	defaults localcluster.ControllerOptions
	usual    bool // whether the controller runs between tests
	changed  bool // whether the running process differs from the defaults
}

func newController(ctx context.Context, cluster *localcluster.Cluster, options Options) (*Controller, error) {
	_, kubeconfig, err := cluster.Login(localcluster.Superuser(ControllerUser))
	if err != nil {
		return nil, err
	}
	c := &Controller{usual: !options.WithoutController, defaults: localcluster.ControllerOptions{
		Kubeconfig: kubeconfig, LogFile: filepath.Join(cluster.Dir, "controller.log"),
	}}
	return c, c.restore(ctx)
}

// Start starts the controller, after stopping one that runs, and waits until it is ready.
// It keeps its ports and its log file.
func (c *Controller) Start(t testing.TB, launch Launch) {
	t.Helper()
	c.Stop(t)
	must.Succeed(t, c.start(t.Context(), launch))
}

// Stop ends the controller with SIGTERM, and fails the test unless it exits with status 0.
// A controller that stops removes its webhook.
func (c *Controller) Stop(t testing.TB) {
	t.Helper()
	c.restoreAfter(t)
	must.Succeed(t, c.stop())
}

// Kill ends the controller with SIGKILL. Its webhook stays registered.
func (c *Controller) Kill(t testing.TB) {
	c.restoreAfter(t)
	if c.Process != nil {
		c.Process.Kill()
		c.Process = nil
	}
}

// StartReplica starts one more controller, on ports of its own, without waiting for it. It ends with the test.
func (c *Controller) StartReplica(t testing.TB, launch Launch) *localcluster.Controller {
	t.Helper()
	options, err := c.options(launch)
	must.Succeed(t, err)
	options.WebhookAddress, options.HTTPAddress = "", ""
	options.LogFile = filepath.Join(t.TempDir(), "controller.log")
	replica, err := localcluster.StartController(options)
	must.Succeed(t, err)
	t.Cleanup(func() {
		replica.Kill()
		if err := checkLog(options.LogFile); err != nil {
			t.Error(err)
		}
	})
	return replica
}

// Log returns everything that the controller has logged, over all its starts.
func (c *Controller) Log(t testing.TB) string {
	t.Helper()
	log, err := readLog(c.defaults.LogFile)
	must.Succeed(t, err)
	return log
}

func (c *Controller) options(launch Launch) (options localcluster.ControllerOptions, err error) {
	options = c.defaults
	options.Kubeconfig = cmp.Or(launch.Kubeconfig, options.Kubeconfig)
	options.Flags = slices.Concat(options.Flags, launch.Flags)
	options.WithoutWebhook = launch.WithoutWebhook
	if options.Binary = launch.Binary; options.Binary == "" {
		options.Binary, err = controllerBinary()
	}
	return options, err
}

func (c *Controller) start(ctx context.Context, launch Launch) error {
	options, err := c.options(launch)
	if err != nil {
		return err
	}
	if c.Process, err = localcluster.StartController(options); err != nil {
		return err
	}
	c.defaults.WebhookAddress, c.defaults.HTTPAddress = c.Process.Options.WebhookAddress, c.Process.Options.HTTPAddress
	c.changed = launch.Binary != "" || launch.Kubeconfig != "" || len(launch.Flags) > 0 || launch.WithoutWebhook
	return c.Process.AwaitReady(ctx)
}

func (c *Controller) stop() error {
	if c.Process == nil {
		return nil
	}
	process := c.Process
	c.Process = nil
	return process.Stop()
}

func (c *Controller) restoreAfter(t testing.TB) {
	t.Cleanup(func() {
		if err := c.restore(context.Background()); err != nil {
			t.Errorf("restore the controller: %v", err)
		}
	})
}

// restore puts the controller into the state that tests expect to find.
func (c *Controller) restore(ctx context.Context) (err error) {
	if c.changed || !c.usual {
		err = c.stop()
	}
	if c.usual && c.Process == nil {
		err = errors.Join(err, c.start(ctx, Launch{}))
	}
	return err
}

func (c *Controller) close() error {
	return errors.Join(c.stop(), checkLog(c.defaults.LogFile))
}

func readLog(path string) (string, error) {
	log, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	return string(log), err
}

func checkLog(path string) error {
	log, err := readLog(path)
	if at := crash.FindStringIndex(log); at != nil {
		return fmt.Errorf("the controller logged a data race or a panic:\n%.8000s", log[max(0, at[0]-1000):])
	}
	return err
}
