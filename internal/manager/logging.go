package manager

import (
	"context"
	"flag"
	"fmt"
	"log/slog"
	"os"
	"strconv"
	"sync"

	"k8s.io/klog/v2"
	"k8s.io/utils/lru"
)

// maxVerbosity stays below the levels at which client-go logs headers (7) and bodies (8),
// which would hold the values of Secrets.
const maxVerbosity = 6

// SetUpLogging configures the process's log. format is "text" or "json".
func SetUpLogging(format string, verbosity int) error {
	level := min(max(verbosity, 0), maxVerbosity)
	flags := flag.NewFlagSet("klog", flag.ContinueOnError)
	klog.InitFlags(flags)
	if err := flags.Set("v", strconv.Itoa(level)); err != nil {
		return err
	}
	switch format {
	case "text":
	case "json":
		klog.SetSlogLogger(slog.New(slog.NewJSONHandler(os.Stderr, &slog.HandlerOptions{Level: slog.Level(-level)})))
	default:
		return fmt.Errorf("--log-format must be text or json, not %q", format)
	}
	if verbosity > level {
		klog.InfoS("Limiting verbosity, since higher levels would log the contents of Secrets", "v", level)
	}
	return nil
}

// warningLog logs each of the API server's warnings once, not on every request.
type warningLog struct {
	mu   sync.Mutex
	seen *lru.Cache
}

func newWarningLog() *warningLog { return &warningLog{seen: lru.New(1024)} }

func (w *warningLog) HandleWarningHeaderWithContext(ctx context.Context, _ int, _, text string) {
	w.mu.Lock()
	_, repeated := w.seen.Get(text)
	w.seen.Add(text, nil)
	w.mu.Unlock()
	if !repeated {
		klog.FromContext(ctx).Info("The API server sent a warning", "warning", text)
	}
}
