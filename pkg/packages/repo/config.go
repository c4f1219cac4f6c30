package repo

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"planwright.dev/planwright/internal/atomicfile"
)

const maxConfigBytes = 1 << 20

// Repository is a web folder that holds an index.yaml.
type Repository struct {
	Name string `json:"name"`
	URL  string `json:"url"`
}

// Locate returns the URL of a file that the repository refers to. The
// repository's credentials go along to its own server, and to no other.
func (r *Repository) Locate(ref string) string {
	base, baseErr := url.Parse(r.URL)
	target, targetErr := url.Parse(ref)
	if baseErr != nil || targetErr != nil {
		return ref // Download reports it.
	}
	base.Path, base.RawPath = strings.TrimSuffix(strings.TrimSuffix(base.Path, "/"+IndexFile), "/")+"/", ""
	target = base.ResolveReference(target)
	if target.Scheme == base.Scheme && target.Host == base.Host {
		target.User, target.RawQuery = cmp.Or(target.User, base.User), cmp.Or(target.RawQuery, base.RawQuery)
	}
	return target.String()
}

// Public is Locate without credentials, for an index that others will read.
func (r *Repository) Public(ref string) string {
	return Redact(r.Locate(ref))
}

// Config is the user's list of repositories, in KUDO's format.
type Config struct {
	RepoVersion string `json:"repoVersion"`
	// Context names the repository in use, if any.
	Context      string       `json:"context"`
	Repositories []Repository `json:"repositories"`
}

func configPath(home string) string {
	return filepath.Join(home, "repository", "repositories.yaml")
}

// LoadConfig reads the list in a home folder. Without a file, the list is empty.
func LoadConfig(home string) (*Config, error) {
	config := &Config{RepoVersion: formatVersion}
	content, err := os.ReadFile(configPath(home))
	if errors.Is(err, fs.ErrNotExist) {
		return config, nil
	}
	if err != nil {
		return nil, err
	}
	if err := decode(content, maxConfigBytes, config); err != nil {
		return nil, fmt.Errorf("%s: %w", configPath(home), err)
	}
	return config, nil
}

// Save writes the list to a home folder. Only the user may read it, since a URL may hold a password.
func (c *Config) Save(home string) error {
	content, err := yaml.Marshal(c)
	if err != nil {
		return err
	}
	return atomicfile.Write(configPath(home), content, 0o600)
}

// Get returns the named repository. For a blank name it returns the one in use, or nil if none is.
func (c *Config) Get(name string) (*Repository, error) {
	name = cmp.Or(name, c.Context)
	if at := c.index(name); at >= 0 {
		return &c.Repositories[at], nil
	}
	if name == "" {
		return nil, nil
	}
	return nil, fmt.Errorf("there is no repository %q; see `repo list`, or add it with `repo add %s URL`", name, name)
}

// Add lists a repository. The first one is put to use. Adding the same one again changes nothing.
func (c *Config) Add(repository Repository) error {
	if repository.Name == "" {
		return errors.New("a repository needs a name")
	}
	if err := CheckURL(repository.URL); err != nil {
		return err
	}
	switch at := c.index(repository.Name); {
	case at < 0:
		c.Repositories = append(c.Repositories, repository)
	case c.Repositories[at] != repository:
		return fmt.Errorf("repository %q already exists with another URL; remove it first", repository.Name)
	}
	c.Context = cmp.Or(c.Context, repository.Name)
	return nil
}

// Use makes a repository the one that names are looked up in.
func (c *Config) Use(name string) error {
	if _, err := c.Get(name); err != nil {
		return err
	}
	c.Context = name
	return nil
}

// Remove drops a repository. If it was in use, none is afterwards.
func (c *Config) Remove(name string) error {
	at := c.index(name)
	if at < 0 {
		return fmt.Errorf("there is no repository %q; see `repo list`", name)
	}
	c.Repositories = slices.Delete(c.Repositories, at, at+1)
	if c.Context == name {
		c.Context = ""
	}
	return nil
}

func (c *Config) index(name string) int {
	return slices.IndexFunc(c.Repositories, func(r Repository) bool { return r.Name == name })
}
