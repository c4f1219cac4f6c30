package render

import (
	"fmt"

	"planwright.dev/planwright/pkg/sandbox"
)

// The limits of one render, in addition to those of a sandbox.Session.
const (
	// MaxObjects bounds the objects of a plan.
	MaxObjects = 10_000
	// MaxTasks bounds the tasks that a plan's steps name, the templates that those name, and their documents.
	MaxTasks = 50_000
	// MaxDocumentBytes is the largest request that an API server accepts.
	MaxDocumentBytes = 3 << 20
	// MaxDocumentItems bounds a document's lines and list items. The parser needs
	// a few hundred bytes for each, so they are counted before it runs.
	MaxDocumentItems = 300_000
	// MaxValues bounds the values in all documents once aliases are expanded. A map counts as mapValues.
	MaxValues = 2_500_000
	// MaxNesting bounds how deeply a document's maps and lists nest.
	MaxNesting = 200
	// MaxConnectionStringBytes keeps an Instance's status small.
	MaxConnectionStringBytes = 4096
	// MaxDuration backs the other limits up. It includes the work between templates.
	MaxDuration = 2 * sandbox.MaxDuration

	mapValues = 8
)

var (
	errObjects       = fmt.Errorf("%w: more than %d objects", sandbox.ErrLimit, MaxObjects)
	errTasks         = fmt.Errorf("%w: more than %d uses of tasks, templates and documents", sandbox.ErrLimit, MaxTasks)
	errDocumentBytes = fmt.Errorf("%w: a document is larger than %d MiB", sandbox.ErrLimit, MaxDocumentBytes>>20)
	errDocumentItems = fmt.Errorf("%w: a document has more than %d lines and list items", sandbox.ErrLimit, MaxDocumentItems)
	errValues        = fmt.Errorf("%w: the documents hold more than %d values or %d MiB", sandbox.ErrLimit, MaxValues, sandbox.MaxOutputBytes>>20)
	errNesting       = fmt.Errorf("%w: a document nests more than %d deep", sandbox.ErrLimit, MaxNesting)
	errDuration      = fmt.Errorf("%w: rendering the plan took more than %s", sandbox.ErrLimit, MaxDuration)
	errAliases       = fmt.Errorf("%w: YAML aliases expand too far, or contain themselves", sandbox.ErrLimit)
)
