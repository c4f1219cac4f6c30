package localcluster

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync"
	"time"
)

const auditFile = "audit.log"

// The control plane's own requests would outnumber everybody else's.
const auditPolicy = `apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
rules:
  - level: None
    users: [system:apiserver, ` + ControllerManagerUser + `]
  - level: Metadata
    verbs: [watch]
    omitStages: [ResponseComplete]
  - level: Metadata
`

// Request is one entry of the audit log.
type Request struct {
	// User is who authenticated, and As whom they impersonated, if anyone.
	User, As string
	Verb     string
	// Resource is a plural, with the subresource after a slash: "instances/status". It is empty for discovery.
	Resource               string
	Group, Namespace, Name string
	URI, UserAgent         string
	Code                   int
	Received               time.Time
}

// IsWrite reports whether the request tried to change a stored object. Access reviews and dry runs do not.
func (r Request) IsWrite() bool {
	return slices.Contains([]string{"create", "update", "patch", "delete", "deletecollection"}, r.Verb) &&
		!strings.HasSuffix(r.Resource, "reviews") && !strings.Contains(r.URI, "dryRun=")
}

func (r Request) String() string {
	user := r.User
	if r.As != "" {
		user += " as " + r.As
	}
	return fmt.Sprintf("%s %s by %s: %d", r.Verb, r.URI, user, r.Code)
}

// Requests returns the audit log so far, oldest first, without the control plane's own requests.
func (c *Cluster) Requests(ctx context.Context) ([]Request, error) {
	if !c.options.Audit {
		return nil, errors.New("this cluster keeps no audit log: start it with Options.Audit")
	}
	// A request is logged just after it is answered. Waiting for one of our own gives earlier ones time to arrive.
	mark := rand.Text()
	if err := c.client.CoreV1().RESTClient().Get().AbsPath("/version").Param("mark", mark).Do(ctx).Error(); err != nil {
		return nil, err
	}
	var requests []Request
	err := c.apiServer.Await(ctx, func(context.Context) (err error) {
		if requests, err = c.audit.read(c.path(auditFile)); err != nil {
			return err
		}
		for _, request := range slices.Backward(requests) {
			if strings.Contains(request.URI, mark) {
				return nil
			}
		}
		return errors.New("the audit log lags")
	})
	return requests, err
}

// auditLog parses each line of the log once.
type auditLog struct {
	mu       sync.Mutex
	offset   int64
	requests []Request
}

func (l *auditLog) read(path string) ([]Request, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	if _, err := file.Seek(l.offset, io.SeekStart); err != nil {
		return nil, err
	}
	fresh, err := io.ReadAll(file)
	if err != nil {
		return nil, err
	}
	for line := range bytes.Lines(fresh[:bytes.LastIndexByte(fresh, '\n')+1]) {
		request, err := parseRequest(line)
		if err != nil {
			return nil, err
		}
		l.requests = append(l.requests, request)
		l.offset += int64(len(line))
	}
	return slices.Clone(l.requests), nil
}

func parseRequest(line []byte) (Request, error) {
	var event struct {
		Verb, RequestURI, UserAgent string
		User, ImpersonatedUser      struct{ Username string }
		ObjectRef                   struct{ APIGroup, Resource, Subresource, Namespace, Name string }
		ResponseStatus              struct{ Code int }
		RequestReceivedTimestamp    time.Time
	}
	if err := json.Unmarshal(line, &event); err != nil {
		return Request{}, fmt.Errorf("parse the audit log: %w", err)
	}
	object := event.ObjectRef
	return Request{
		User: event.User.Username, As: event.ImpersonatedUser.Username, Verb: event.Verb,
		Resource: strings.TrimSuffix(object.Resource+"/"+object.Subresource, "/"),
		Group:    object.APIGroup, Namespace: object.Namespace, Name: object.Name,
		URI: event.RequestURI, UserAgent: event.UserAgent,
		Code: event.ResponseStatus.Code, Received: event.RequestReceivedTimestamp,
	}, nil
}
