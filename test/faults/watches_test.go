package faults

import (
	"context"
	"encoding/json"
	"net/http"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/watch"
)

// watches decides what becomes of the controller's watches, each of which is known by its path and selectors.
type watches struct {
	mu sync.Mutex
	// lag, if set, says how long a watch's events are held back.
	lag     func(watch string) time.Duration
	open    map[string]context.CancelFunc
	expired map[string]bool
	// gone counts the answers of 410.
	gone int
}

func (ws *watches) setLag(lag func(watch string) time.Duration) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	ws.lag = lag
}

func (ws *watches) lagOf(watch string) time.Duration {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	if ws.lag == nil {
		return 0
	}
	return ws.lag(watch)
}

// expire ends every watch and the lag. The events that were held back are lost, and no watch can be resumed.
func (ws *watches) expire() {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	ws.expired = map[string]bool{}
	for watch, end := range ws.open {
		ws.expired[watch] = true
		end()
	}
	ws.lag = nil
}

func (ws *watches) expiries() int {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	return ws.gone
}

// begin reports whether a watch may start.
func (ws *watches) begin(watch string, resumes bool, end context.CancelFunc) bool {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	expired := ws.expired[watch]
	if delete(ws.expired, watch); expired && resumes {
		ws.gone++
		return false
	}
	if ws.open == nil {
		ws.open = map[string]context.CancelFunc{}
	}
	ws.open[watch] = end
	return true
}

func (p *proxy) serveWatch(w http.ResponseWriter, r *http.Request) error {
	ctx, end := context.WithCancel(r.Context())
	defer end()
	query := r.URL.Query()
	name := r.URL.Path + " " + query.Get("labelSelector") + " " + query.Get("fieldSelector")
	if !p.watches.begin(name, !query.Has("sendInitialEvents"), end) {
		w.Header().Set("Content-Type", "application/json")
		return json.NewEncoder(w).Encode(map[string]any{"type": watch.Error, "object": statusOf(apierrors.NewResourceExpired("too old resource version"))})
	}
	response, err := p.forward(ctx, r, nil)
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	copyHead(w, response)

	type chunk struct {
		data []byte
		due  time.Time
	}
	chunks := make(chan chunk, 1<<14)
	go func() {
		defer close(chunks)
		buffer := make([]byte, 32<<10)
		for err := error(nil); err == nil; {
			var n int
			n, err = response.Body.Read(buffer)
			select {
			case chunks <- chunk{append([]byte(nil), buffer[:n]...), time.Now().Add(p.watches.lagOf(name))}:
			case <-ctx.Done():
				return
			}
		}
	}()
	w.(http.Flusher).Flush()
	for c := range chunks {
		select {
		case <-time.After(time.Until(c.due)):
		case <-ctx.Done():
			return nil
		}
		if _, err := w.Write(c.data); err != nil {
			return err
		}
		w.(http.Flusher).Flush()
	}
	return nil
}
