package repo

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"
)

const (
	// AnswerTimeout is how long a server may take to start its answer.
	AnswerTimeout = 20 * time.Second
	// DownloadTimeout is how long one whole download may take.
	DownloadTimeout = 2 * time.Minute

	maxRedirects = 10
)

// Client downloads indexes and archives. It fetches each index once, so it
// suits one command, and is not for concurrent use.
type Client struct {
	// HTTP makes the requests.
	HTTP      *http.Client
	userAgent string
	indexes   map[string]*Index
}

// NewClient returns a client that honours the proxy variables of the environment.
func NewClient(userAgent string) *Client {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.ResponseHeaderTimeout = AnswerTimeout
	// Some servers label a .tgz as gzip-encoded. Decoding it would break its digest.
	transport.DisableCompression = true
	return &Client{
		HTTP:      &http.Client{Transport: transport, Timeout: DownloadTimeout, CheckRedirect: checkRedirect},
		userAgent: userAgent,
		indexes:   map[string]*Index{},
	}
}

func checkRedirect(next *http.Request, earlier []*http.Request) error {
	if len(earlier) >= maxRedirects {
		return fmt.Errorf("stopped after %d redirects", maxRedirects)
	}
	if earlier[len(earlier)-1].URL.Scheme == "https" && next.URL.Scheme != "https" {
		return errors.New("refused a redirect from https to plain http")
	}
	return nil
}

// Index returns a repository's index.
func (c *Client) Index(ctx context.Context, repository *Repository) (*Index, error) {
	address := repository.Locate(IndexFile)
	if index, ok := c.indexes[address]; ok {
		return index, nil
	}
	content, err := c.Download(ctx, address, "", MaxIndexBytes)
	if err != nil {
		return nil, fmt.Errorf("repository %q: %w", repository.Name, err)
	}
	index, err := ParseIndex(content)
	if err != nil {
		return nil, fmt.Errorf("repository %q: %s: %w", repository.Name, Redact(address), err)
	}
	c.indexes[address] = index
	return index, nil
}

// Download fetches at most maxBytes, and checks them against a digest unless that is blank.
func (c *Client) Download(ctx context.Context, address, digest string, maxBytes int64) ([]byte, error) {
	content, err := c.get(ctx, address, maxBytes)
	if err != nil {
		// This wrapper would repeat the URL, with any token in it.
		if wrapper, ok := errors.AsType[*url.Error](err); ok {
			err = wrapper.Err
		}
		return nil, fmt.Errorf("downloading %s: %w", Redact(address), err)
	}
	if actual := Digest(content); digest != "" && !strings.EqualFold(strings.TrimPrefix(digest, "sha256:"), actual) {
		return nil, fmt.Errorf("%s has the SHA-256 digest %s, not the expected %s; it was damaged or replaced, so ask its publisher", Redact(address), actual, digest)
	}
	return content, nil
}

func (c *Client) get(ctx context.Context, address string, maxBytes int64) ([]byte, error) {
	if err := CheckURL(address); err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, http.NoBody)
	if err != nil {
		return nil, err
	}
	request.Header.Set("User-Agent", c.userAgent)
	response, err := c.HTTP.Do(request)
	if err != nil {
		return nil, err
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("the server answered %d %s", response.StatusCode, http.StatusText(response.StatusCode))
	}
	tooLarge := fmt.Errorf("the file is larger than the limit of %d MiB", maxBytes>>20)
	if response.ContentLength > maxBytes {
		return nil, tooLarge
	}
	content, err := io.ReadAll(io.LimitReader(response.Body, maxBytes+1))
	if int64(len(content)) > maxBytes {
		return nil, tooLarge
	}
	return content, err
}

// Digest is an archive's digest as an index gives it.
func Digest(archive []byte) string {
	sum := sha256.Sum256(archive)
	return hex.EncodeToString(sum[:])
}

// CheckURL returns an error unless a client could download from the address.
func CheckURL(address string) error {
	if parsed, err := url.Parse(address); err != nil || parsed.Host == "" || parsed.Scheme != "http" && parsed.Scheme != "https" {
		return errors.New("the URL must have the form https://HOST/PATH or http://HOST/PATH")
	}
	return nil
}

// Redact returns a URL without its credentials and its query, either of which may be a secret.
func Redact(address string) string {
	parsed, err := url.Parse(address)
	if err != nil {
		return "(malformed URL)"
	}
	parsed.User, parsed.RawQuery = nil, ""
	return parsed.String()
}
