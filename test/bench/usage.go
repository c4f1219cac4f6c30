package main

import (
	"context"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/prometheus/procfs"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
)

// cpuTime is the processor time that the subject has used, in milliseconds.
func (s *site) cpuTime() (float64, error) {
	if s.process == nil {
		return 0, nil
	}
	process, err := procfs.NewProc(s.process.PID())
	if err != nil {
		return 0, err
	}
	stat, err := process.Stat()
	return stat.CPUTime() * 1000, err
}

// clusterCPUTime is the processor time that etcd and the API server have used, in milliseconds.
func clusterCPUTime() (total float64, err error) {
	all, err := procfs.AllProcs()
	for _, process := range all {
		// Other processes come and go.
		if stat, err := process.Stat(); err == nil && stat.PPID == os.Getpid() && (stat.Comm == "etcd" || stat.Comm == "kube-apiserver") {
			total += stat.CPUTime() * 1000
		}
	}
	return total, err
}

// peakMemory is the most that the subject has had resident, in MiB.
func (s *site) peakMemory() (float64, error) {
	process, err := procfs.NewProc(s.process.PID())
	if err != nil {
		return 0, err
	}
	status, err := process.NewStatus()
	return float64(status.VmHWM) / (1 << 20), err
}

// settle waits until the subject has done what it left for later, such as writing Events.
func (s *site) settle(ctx context.Context) error {
	before := -1.0
	return wait.PollUntilContextCancel(ctx, 500*time.Millisecond, true, func(context.Context) (bool, error) {
		now, err := s.cpuTime()
		quiet := before >= 0 && now-before <= 10
		before = now
		return quiet, err
	})
}

// requests counts what the subject has asked of the API server since a time. The site must have an audit log.
func (s *site) requests(ctx context.Context, since time.Time) (reads, writes, events float64, err error) {
	all, err := s.Requests(ctx)
	for _, r := range all {
		switch {
		case r.User != subjectUser || r.Received.Before(since) || r.Verb == "watch" || r.Resource == "leases":
		case r.Resource == "events":
			events++
		case r.IsWrite():
			writes++
		default:
			reads++
		}
	}
	return reads, writes, events, err
}

// profile saves CPU profiles of the next seconds, and returns a function that waits for them.
func (s *site) profile(ctx context.Context, folder string) (wait func()) {
	const path = "/debug/pprof/profile?seconds=5"
	var wg sync.WaitGroup
	save := func(name, url string, client *http.Client) {
		if err := download(ctx, client, url+path, filepath.Join(folder, fmt.Sprint(s.subject.name, "-", name, ".pprof"))); err != nil {
			log.Printf("profiling the %s: %v", name, err)
		}
	}
	if client, err := rest.HTTPClientFor(s.Config); err == nil && folder != "" {
		wg.Go(func() { save("apiserver", s.Config.Host, client) })
	}
	if s.controller != nil && folder != "" {
		wg.Go(func() { save("controller", "http://"+s.controller.Options.HTTPAddress, http.DefaultClient) })
	}
	return wg.Wait
}

func download(ctx context.Context, client *http.Client, url, path string) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	response, err := client.Do(request)
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	content, err := io.ReadAll(response.Body)
	if err != nil {
		return err
	}
	return os.WriteFile(path, content, 0o644)
}
