package localcluster

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"runtime"
	"strings"
)

// download saves one program of an official Kubernetes release, and fails unless it matches the published checksum.
func download(ctx context.Context, releaseURL, version, name, path string) error {
	tag := "v" + version
	if strings.Count(version, ".") == 1 {
		var err error
		if tag, err = fetchText(ctx, releaseURL+"/stable-"+version+".txt"); err != nil {
			return err
		}
	}
	url := strings.Join([]string{releaseURL, tag, "bin", runtime.GOOS, runtime.GOARCH, name}, "/")
	want, err := fetchText(ctx, url+".sha256")
	if err != nil {
		return fmt.Errorf("%w (Kubernetes releases its servers for Linux only; elsewhere, install micromamba)", err)
	}
	file, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o755)
	if err != nil {
		return err
	}
	sum := sha256.New()
	if err := errors.Join(fetch(ctx, url, io.MultiWriter(file, sum)), file.Close()); err != nil {
		return err
	}
	if got := hex.EncodeToString(sum.Sum(nil)); got != want {
		return fmt.Errorf("%s has SHA-256 %s, but the release lists %.64s", url, got, want)
	}
	return nil
}

func fetchText(ctx context.Context, url string) (string, error) {
	var text strings.Builder
	err := fetch(ctx, url, &text)
	return strings.TrimSpace(text.String()), err
}

func fetch(ctx context.Context, url string, to io.Writer) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("GET %s: %s", url, response.Status)
	}
	_, err = io.Copy(to, response.Body)
	return err
}
