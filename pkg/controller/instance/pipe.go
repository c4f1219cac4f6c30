package instance

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"net/http"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/remotecommand"
	"k8s.io/streaming/pkg/httpstream"

	"planwright.dev/planwright/pkg/record"
	"planwright.dev/planwright/pkg/render"
)

const execTimeout = 30 * time.Second

// pipe runs a Pipe task. The files go into the record before any artifact is applied,
// so that a run makes them once however often it is interrupted.
func (p *pass) pipe(ctx context.Context, task taskRun) (waits []string, err error) {
	pod := nameOf(task.Objects[0], p.key.Namespace)
	if _, read := p.record.Objects[task.id.Object(1)]; !read {
		if waits, err := p.applyObjects(ctx, task, task.Objects, 0); err != nil || len(waits) > 0 {
			return waits, err
		}
		if err := p.readArtifacts(ctx, task, pod); err != nil {
			return nil, err
		}
	}
	artifacts := make([]render.Object, len(task.Artifacts))
	for i := range artifacts {
		artifacts[i] = p.record.Objects[task.id.Object(1+i)]
	}
	if waits, err := p.applyObjects(ctx, task, artifacts, 1); err != nil || len(waits) > 0 {
		return waits, err
	}
	if entry := p.entry(pod); entry.Name != "" {
		return nil, p.drop(ctx, entry)
	}
	return nil, nil
}

func (p *pass) readArtifacts(ctx context.Context, task taskRun, pod objectKey) error {
	objects := map[string]render.Object{}
	maps.Copy(objects, p.record.Objects)
	for i, artifact := range task.Artifacts {
		content, err := p.readFile(p.asTenant(ctx), pod.namespace, pod.name, artifact.Path)
		if err != nil {
			return fmt.Errorf("reading %s from %s: %w", artifact.Path, pod.describe(), err)
		}
		manifest, err := artifact.Fill(content)
		if err != nil {
			return fatalError{reasonPipe, err}
		}
		objects[task.id.Object(1+i)] = render.Object{Template: artifact.Object.Template, Manifest: manifest}
	}
	return p.amend(ctx, func(r *record.Record) { r.Objects = objects })
}

// fileReader reads a file from a Pipe task's pod, up to one byte more than an artifact can hold.
type fileReader func(ctx context.Context, namespace, pod, path string) ([]byte, error)

func execReader(client kubernetes.Interface, config *rest.Config) fileReader {
	return func(ctx context.Context, namespace, pod, path string) ([]byte, error) {
		url := client.CoreV1().RESTClient().Post().Namespace(namespace).Resource("pods").Name(pod).SubResource("exec").
			VersionedParams(&corev1.PodExecOptions{
				Container: render.PipeContainer, Stdout: true, Stderr: true,
				Command: []string{"head", "-c", strconv.Itoa(render.MaxPipeFileBytes + 1), "--", path},
			}, scheme.ParameterCodec).URL()
		websocket, err := remotecommand.NewWebSocketExecutor(config, http.MethodGet, url.String())
		if err != nil {
			return nil, err
		}
		spdy, err := remotecommand.NewSPDYExecutor(config, http.MethodPost, url)
		if err != nil {
			return nil, err
		}
		executor, err := remotecommand.NewFallbackExecutor(websocket, spdy, httpstream.IsUpgradeFailure)
		if err != nil {
			return nil, err
		}
		ctx, cancel := context.WithTimeout(ctx, execTimeout)
		defer cancel()
		var stdout, stderr boundedBuffer
		err = executor.StreamWithContext(ctx, remotecommand.StreamOptions{Stdout: &stdout, Stderr: &stderr})
		// After a timeout the streams may still be writing.
		if err != nil && ctx.Err() == nil && stderr.content.Len() > 0 {
			return nil, fmt.Errorf("%w: %s", err, strings.TrimSpace(stderr.content.String()))
		}
		if err != nil {
			return nil, err
		}
		return stdout.content.Bytes(), nil
	}
}

// boundedBuffer drops what no artifact could hold. The pod's `head` may be any program.
type boundedBuffer struct{ content bytes.Buffer }

func (b *boundedBuffer) Write(data []byte) (int, error) {
	b.content.Write(data[:min(len(data), render.MaxPipeFileBytes+1-b.content.Len())])
	return len(data), nil
}
