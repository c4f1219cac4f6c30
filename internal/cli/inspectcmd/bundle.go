package inspectcmd

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/yaml"

	"planwright.dev/planwright/internal/cli/cluster"
	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
	"planwright.dev/planwright/pkg/redact"
)

const (
	errorsFile = "errors.txt"
	// An object's name may be longer than a file's.
	longestFileName = 255
)

// bundle is a folder of diagnostics. What the cluster does not give is a gap and
// stops nothing, since a broken cluster is when it is needed. A failed write is an error.
type bundle struct {
	*cluster.Session
	folder       *os.Root
	masker       *redact.Masker
	sinceSeconds *int64

	gaps     []string
	writeErr error
}

// missed notes that something could not be read, if err says so, and reports whether it does.
func (b *bundle) missed(what string, err error) bool {
	if err != nil {
		b.gaps = append(b.gaps, fmt.Sprintf("cannot read %s: %v\n", what, err))
	}
	return err != nil
}

func (b *bundle) finish() error {
	if len(b.gaps) > 0 {
		b.write(errorsFile, strings.NewReader(strings.Join(b.gaps, "")))
	}
	return b.writeErr
}

// save saves what fill prints.
func (b *bundle) save(name string, fill func(io.Writer) error) {
	var text strings.Builder
	b.writeErr = cmp.Or(b.writeErr, fill(&text))
	b.write(name, strings.NewReader(text.String()))
}

func (b *bundle) saveObject(name string, object runtime.Object) {
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(object)
	if !b.missed(name, err) {
		b.saveYAML(name, b.masker.Object(fields))
	}
}

func (b *bundle) saveYAML(name string, value any) {
	text, err := yaml.Marshal(value)
	if !b.missed(name, err) {
		b.write(name, strings.NewReader(string(text)))
	}
}

func (b *bundle) saveLog(ctx context.Context, name string, pod *corev1.Pod, options corev1.PodLogOptions) {
	options.SinceSeconds, options.Timestamps = b.sinceSeconds, true
	stream, err := b.Kube.CoreV1().Pods(pod.Namespace).GetLogs(pod.Name, &options).Stream(ctx)
	if !b.missed(name, err) {
		b.write(name, stream)
		_ = stream.Close()
	}
}

// write is the one way into the folder, so that every line passes the masker.
func (b *bundle) write(name string, content io.Reader) {
	if b.writeErr != nil {
		return
	}
	dir, base := path.Split(name)
	if len(base) > longestFileName {
		name = dir + kudo.LabelValue(base) + path.Ext(base)
	}
	if b.writeErr = b.folder.MkdirAll(path.Clean(dir), 0o700); b.writeErr != nil {
		return
	}
	file, err := b.folder.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		b.writeErr = err
		return
	}
	in, out := bufio.NewReader(content), bufio.NewWriter(file)
	for err == nil {
		var line string
		line, err = in.ReadString('\n')
		_, _ = out.WriteString(b.masker.Text(line)) // Flush returns the error.
	}
	if !errors.Is(err, io.EOF) {
		b.missed("the end of "+name, err)
	}
	b.writeErr = errors.Join(out.Flush(), file.Close())
}
