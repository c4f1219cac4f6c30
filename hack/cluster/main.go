// Command cluster runs a throwaway control plane, with the controller and the pod simulator on request.
//
//	cluster [flags]              run until interrupted
//	cluster [flags] COMMAND...   run the command with KUBECONFIG set, then stop
//	cluster -dir DIR -detach     return once everything is ready, and leave it running
//	cluster -dir DIR -stop       stop the cluster that runs in DIR
//	cluster -which PROGRAM       print the path of etcd, kubectl or a Kubernetes server, installing it if need be
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"syscall"

	"planwright.dev/planwright/internal/localcluster"
	"planwright.dev/planwright/internal/simulator"
)

var (
	dir        = flag.String("dir", "", "keep the kubeconfig and logs in this `folder` (default: a temporary one)")
	controller = flag.String("controller", "", "also run this controller `binary`, with its webhook")
	simulate   = flag.Bool("simulate", false, "simulate pods, volumes and load balancers in every namespace")
	audit      = flag.Bool("audit", false, "write audit.log")
	detach     = flag.Bool("detach", false, "leave the cluster running in the background")
	stop       = flag.Bool("stop", false, "stop the cluster that runs in -dir")
	which      = flag.String("which", "", "print the path of this `program`, installing it if need be")
)

func main() {
	flag.Parse()
	ctx, cancel := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	err := run(ctx)
	cancel()
	if err != nil {
		fmt.Fprintln(os.Stderr, "cluster:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context) error {
	switch {
	case *which != "":
		path, err := localcluster.Program(ctx, *which)
		fmt.Println(path)
		return err
	case (*stop || *detach) && (*dir == "" || flag.NArg() > 0):
		return errors.New("-stop and -detach need -dir, and take no command")
	case *stop:
		return stopOwner(*dir)
	case *detach:
		return startDetached(ctx)
	case *dir != "":
		release, err := own(*dir)
		if err != nil {
			return err
		}
		defer release()
	}
	return serve(ctx)
}

func serve(ctx context.Context) (err error) {
	cluster, err := localcluster.Start(ctx, localcluster.Options{Dir: *dir, ControllerManager: true, Audit: *audit})
	if err != nil {
		return err
	}
	defer cluster.Stop()
	if *simulate {
		_, stopSimulator, err := simulator.Start(cluster, true)
		if err != nil {
			return err
		}
		defer stopSimulator()
	}
	if *controller != "" {
		process, startErr := localcluster.StartController(localcluster.ControllerOptions{
			Binary: *controller, Kubeconfig: cluster.Kubeconfig, LogFile: filepath.Join(cluster.Dir, "controller.log"),
		})
		if startErr != nil {
			return startErr
		}
		if err := process.AwaitReady(ctx); err != nil {
			process.Kill()
			return err
		}
		defer func() { err = errors.Join(err, process.Stop()) }()
	}
	if flag.NArg() > 0 {
		return runCommand(ctx, cluster.Kubeconfig)
	}
	fmt.Printf("export KUBECONFIG=%s\n", cluster.Kubeconfig)
	<-ctx.Done()
	return nil
}

func runCommand(ctx context.Context, kubeconfig string) error {
	if err := localcluster.PutKubectlOnPath(ctx); err != nil {
		return err
	}
	cmd := exec.CommandContext(ctx, flag.Arg(0), flag.Args()[1:]...)
	cmd.Env = append(os.Environ(), "KUBECONFIG="+kubeconfig)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	return cmd.Run()
}
