package repo

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"
	"sigs.k8s.io/yaml"

	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
	"planwright.dev/planwright/pkg/yamldoc"
)

const (
	// IndexFile is the name of a repository's index.
	IndexFile = "index.yaml"
	// MaxIndexBytes is the size of the largest index.
	MaxIndexBytes = 8 << 20

	formatVersion = "v1"
)

// ErrNotFound means that no version of a package is known.
var ErrNotFound = errors.New("not found")

// Index lists the packages of a repository.
type Index struct {
	APIVersion string `json:"apiVersion"`
	// Entries holds each package's versions, newest first.
	Entries map[string][]Entry `json:"entries"`
	// Generated is an RFC 3339 time.
	Generated string `json:"generated,omitempty"`
}

// Entry is one version of a package.
type Entry struct {
	Name            string            `json:"name"`
	OperatorVersion string            `json:"operatorVersion"`
	AppVersion      string            `json:"appVersion,omitempty"`
	Description     string            `json:"description,omitempty"`
	Maintainers     []kudo.Maintainer `json:"maintainers,omitempty"`
	// URLs are tried in order. A relative one starts from the repository.
	URLs []string `json:"urls,omitempty"`
	// Digest is the archive's SHA-256, in hexadecimal.
	Digest string `json:"digest,omitempty"`
	// Removed withdraws the version.
	Removed bool `json:"removed,omitempty"`
}

func (e Entry) String() string {
	text := strings.TrimSpace(e.Name + " " + e.OperatorVersion)
	if e.AppVersion != "" {
		text += " (app " + e.AppVersion + ")"
	}
	return text
}

// Matches reports whether the entry has exactly these versions. A blank one matches any.
func (e Entry) Matches(appVersion, operatorVersion string) bool {
	return (appVersion == "" || appVersion == e.AppVersion) && (operatorVersion == "" || operatorVersion == e.OperatorVersion)
}

// NewIndex returns an empty index.
func NewIndex() *Index {
	return &Index{APIVersion: formatVersion, Entries: map[string][]Entry{}}
}

// ParseIndex reads an index.yaml.
func ParseIndex(content []byte) (*Index, error) {
	index := &Index{Entries: map[string][]Entry{}}
	if err := decode(content, MaxIndexBytes, index); err != nil {
		return nil, err
	}
	if index.APIVersion != formatVersion {
		return nil, fmt.Errorf("not a repository index: it lacks `apiVersion: %s`", formatVersion)
	}
	for name, versions := range index.Entries {
		for i := range versions {
			versions[i].Name = name
			if versions[i].OperatorVersion == "" {
				return nil, fmt.Errorf("an entry of package %q has no operatorVersion", name)
			}
		}
		slices.SortStableFunc(versions, newestFirst)
	}
	return index, nil
}

func decode(content []byte, maxBytes int, out any) error {
	document, err := yamldoc.Parse(content, maxBytes)
	if err != nil {
		return err
	}
	if problems := document.Decode(out); len(problems) > 0 {
		return problems[0]
	}
	return nil
}

// Marshal returns the index as YAML.
func (x *Index) Marshal() ([]byte, error) {
	return yaml.Marshal(x)
}

// Add lists a version, unless the index has it already. It returns the entry that the index now holds.
func (x *Index) Add(entry Entry) Entry {
	versions := x.Entries[entry.Name]
	at, listed := slices.BinarySearchFunc(versions, entry, newestFirst)
	if listed {
		return versions[at]
	}
	x.Entries[entry.Name] = slices.Insert(versions, at, entry)
	return entry
}

// Find returns the newest version of a package that matches. The error is
// ErrNotFound only if the index has no such name.
func (x *Index) Find(name, appVersion, operatorVersion string) (Entry, error) {
	if len(x.Entries[name]) == 0 {
		return Entry{}, fmt.Errorf("package %q %w", name, ErrNotFound)
	}
	problem := "is not listed"
	for _, entry := range x.Entries[name] {
		if entry.Matches(appVersion, operatorVersion) {
			if !entry.Removed {
				return entry, nil
			}
			problem = "was removed"
		}
	}
	asked := Entry{Name: name, AppVersion: appVersion, OperatorVersion: operatorVersion}
	return Entry{}, fmt.Errorf("%s %s; `search %s --all-versions` shows what there is", asked, problem, name)
}

// Search returns the packages whose name contains the text, in any case, ordered by name.
func (x *Index) Search(text string, allVersions bool) []Entry {
	var found []Entry
	for _, name := range slices.Sorted(maps.Keys(x.Entries)) {
		if !strings.Contains(strings.ToLower(name), strings.ToLower(text)) {
			continue
		}
		for _, entry := range x.Entries[name] {
			if entry.Removed {
				continue
			}
			if found = append(found, entry); !allVersions {
				break
			}
		}
	}
	return found
}

func newestFirst(a, b Entry) int {
	return cmp.Or(
		CompareVersions(b.AppVersion, a.AppVersion),
		CompareVersions(b.OperatorVersion, a.OperatorVersion),
		cmp.Compare(b.AppVersion, a.AppVersion),
		cmp.Compare(b.OperatorVersion, a.OperatorVersion))
}

// CompareVersions orders semantic versions, and puts any other text before them all.
func CompareVersions(a, b string) int {
	first, firstErr := semver.NewVersion(a)
	second, secondErr := semver.NewVersion(b)
	switch {
	case firstErr == nil && secondErr == nil:
		return first.Compare(second)
	case firstErr == nil:
		return 1
	case secondErr == nil:
		return -1
	}
	return 0
}
